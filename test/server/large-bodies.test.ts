import { describe, expect, test } from "vitest";
import { BodyService } from "../../src/gen/hopmq/v1/large_pb.js";
import { emptyBody, withChunk, writeLargeBody, writePiece } from "../../src/model/large-body.js";
import { MAX_UPLOADS } from "../../src/model/limits.js";
import { KiB } from "../../src/model/units.js";
import { startSites } from "../support/memory-sites.js";
import type { MemorySites } from "../support/memory-sites.js";
import { failure } from "../support/messages.js";
import { blockOf, parcelOf, rawNeighbour, rawSender } from "./raw-client.js";

const CHUNK = Buffer.alloc(KiB, "a");
const BODY = withChunk(emptyBody(0, KiB), CHUNK);
const OTHER = withChunk(emptyBody(0, KiB), Buffer.alloc(KiB, "b"));
const STAND_IN = blockOf({ bodies: [Buffer.alloc(0)], largeBytes: BigInt(KiB) });

function rawUpload(sites: MemorySites, token = "t") {
  const call = sites.dial("mq1", BodyService.method.upload);
  call.stream.send({ open: { token, chunkBytes: KiB } });
  return call;
}

describe("a client without the library", () => {
  test.each([
    ["checksum", [{ bytes: CHUNK, checksum: 1 }]],
    ["too long", [writePiece(Buffer.alloc(KiB + 1))]],
    ["follows a short one", [writePiece(Buffer.alloc(1)), writePiece(CHUNK)]],
    ["window", Array.from({ length: 9 }, () => writePiece(CHUNK))],
  ])("loses its upload's stream for a bad chunk: %s", async (words, chunks) => {
    const sites = await startSites();
    sites.disk("mq1").syncLatencyMs = () => 100;
    const { stream, closed } = rawUpload(sites);
    for (const chunk of chunks) stream.send({ chunk });
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", words));
  });

  test("is refused one upload too many", async () => {
    const sites = await startSites();
    const calls = Array.from({ length: MAX_UPLOADS + 1 }, (_, index) => rawUpload(sites, `t${index}`));
    expect(await Promise.race(calls.map(({ closed }) => closed))).toEqual(failure("LIMIT_REACHED", "64"));
  });

  test("can neither send nor read a body by its id alone", async () => {
    const sites = await startSites();
    const upload = rawUpload(sites);
    upload.stream.send({ chunk: writePiece(CHUNK) });
    await sites.until(() => upload.heard.at(-1)?.stagedBytes);
    const [wrong, right] = [OTHER, BODY].map((body) =>
      writeLargeBody({ ...body, id: Number(upload.heard[0]?.id) }),
    );

    const download = sites.dial("mq1", BodyService.method.download);
    download.stream.send({ open: { body: wrong }, credit: 1 });
    expect(await download.closed).toEqual(failure("NOT_FOUND"));

    const { stream, heard } = rawSender(sites);
    const submissions = [wrong, right, right].map((large, index) => ({
      ...STAND_IN,
      sequence: BigInt(index + 1),
      address: "q",
      large,
    }));
    stream.send({ submissions });
    const refusals = () =>
      heard.flatMap(({ outcomes }) => outcomes.map(({ verdicts }) => verdicts[0]?.refusal?.code));
    await sites.until(() => refusals().length === 3);
    expect(refusals()).toEqual(["UNREACHABLE", undefined, "UNREACHABLE"]);
  });
});

describe("a neighbour", () => {
  const start = async () => {
    const sites = await startSites({ mq0: {}, mq1: {} });
    sites.crash("mq0");
    return { sites, ...(await rawNeighbour(sites)) };
  };
  const ask = { haul: { id: 1n, ask: writeLargeBody(BODY) } };
  const pieceOf = (bytes: Buffer) => ({ haul: { id: 1n, piece: writePiece(bytes) } });
  const sizes = { checksum: STAND_IN.checksum, blockBytes: STAND_IN.block.length, bodyBytes: 0 };
  const message = { ...parcelOf(1, { ...sizes, large: writeLargeBody(BODY) }), slice: STAND_IN.block };

  test.each([
    ["no body that was granted", [pieceOf(CHUNK)]],
    ["repeated", [ask, ask]],
    ["beyond its chunk", [ask, pieceOf(Buffer.alloc(KiB + 1))]],
    ["without its body", [ask, pieceOf(CHUNK.subarray(1)), message]],
  ])("loses its session for a bad haul: %s", async (words, parcels) => {
    const { stream, closed } = await start();
    stream.send({ cargo: { parcels } });
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", words));
  });

  test("is told to keep a message whose body does not match its digest", async () => {
    const { sites, stream, heard } = await start();
    stream.send({ cargo: { parcels: [ask, pieceOf(Buffer.alloc(KiB, "b"))] } });
    const grants = () => heard.flatMap((frame) => frame.grants);
    await sites.until(() => grants().length === 2);
    expect(grants()[1]).toMatchObject({ whole: false, refusal: { code: "STORE_DAMAGED" } });
  });
});
