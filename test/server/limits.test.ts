import { describe, expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import * as limits from "../../src/model/limits.js";
import { KiB } from "../../src/model/units.js";
import { startSites } from "../support/memory-sites.js";
import { failure, numbered, outcomesOf } from "../support/messages.js";
import { blockOf, parcelOf, rawNeighbour, rawReceiver, rawSender } from "./raw-client.js";

const { peekQueue } = AdminService.method;

describe("the library takes what is at a limit, and refuses one more:", () => {
  const headers = (count: number) => Object.fromEntries(numbered(count).map((name) => [name, ""]));

  test.each([
    ["max_message", KiB, (n: number) => ["q", "x".repeat(n)], failure("TOO_LARGE", "max_message")],
    [
      "headers",
      limits.MAX_HEADERS,
      (n: number) => ["q", "", { headers: headers(n) }],
      failure("TOO_LARGE", "256"),
    ],
    [
      "the bytes of its fields",
      limits.MAX_PROPERTIES_BYTES,
      (n: number) => ["q", "", { type: "x".repeat(n) }],
      failure("TOO_LARGE", "64 KiB"),
    ],
    [
      "a name",
      limits.MAX_NAME_LENGTH,
      (n: number) => ["𝒜".repeat(n), ""],
      failure("BAD_ADDRESS", "1 to 128"),
    ],
  ])("%s", async (_, limit, argumentsFor, refusal) => {
    const mq = await (await startSites({ mq1: { max_message: "1KiB" } })).connect();
    const send = (size: number) => mq.send(...(argumentsFor(size) as [string, string]));
    await send(limit);
    await expect(send(limit + 1)).rejects.toEqual(refusal);
  });

  test("prefetch", async () => {
    const mq = await (await startSites()).connect();
    await mq.send("q", "x");
    expect((await mq.receive("q", { prefetch: limits.MAX_PREFETCH }).next()).done).toBe(false);
    expect(() => mq.receive("q", { prefetch: limits.MAX_PREFETCH + 1 })).toThrow(
      failure("BAD_ARGUMENT", "65,536"),
    );
  });
});

describe("a client without the library", () => {
  const body = Buffer.from("x");
  const labelled = (properties: object) => blockOf({ bodies: [body], properties: [properties] });
  const headers = (count: number) => Array.from({ length: count }, () => ({ name: "n" }));

  test.each([
    ["a body beyond max_message", blockOf({ bodies: [Buffer.alloc(KiB + 1)] }), "TOO_LARGE"],
    ["too many headers", labelled({ headers: headers(limits.MAX_HEADERS + 1) }), "TOO_LARGE"],
    [
      "fields that are too long",
      labelled({ type: "x".repeat(limits.MAX_PROPERTIES_BYTES + 1) }),
      "TOO_LARGE",
    ],
    ["a long address", { ...blockOf(), address: "x".repeat(limits.MAX_ADDRESS_LENGTH + 1) }, "BAD_ADDRESS"],
    ["a priority of 10", { ...blockOf(), priority: 10 }, "BAD_ARGUMENT"],
  ])("is refused %s, and may go on", async (_, submission, code) => {
    const sites = await startSites({ mq1: { max_message: "1KiB" } });
    const { stream, heard } = rawSender(sites);
    const submissions = [submission, blockOf()].map((part, n) => ({
      address: "q",
      sequence: BigInt(n + 1),
      ...part,
    }));
    stream.send({ submissions });
    await sites.until(() => heard.flatMap(({ outcomes }) => outcomes).length === 2);
    expect(heard.flatMap(({ outcomes }) => outcomes)).toMatchObject([
      { verdicts: [{ count: 1, recipients: 0, refusal: { code } }] },
      { verdicts: [{ count: 1, recipients: 1 }] },
    ]);
  });

  test.each([
    ["too many messages", 1, { bodies: Array(limits.MAX_BUNDLE_MESSAGES + 1).fill(body) }, "too many"],
    ["too many bundles unanswered", limits.MAX_UNANSWERED_BUNDLES + 1, undefined, "window"],
    ["too many bytes unanswered", 2, { bodies: [Buffer.alloc(limits.MAX_UNANSWERED_BYTES)] }, "window"],
  ])("loses its stream for %s", async (_, count, messages, words) => {
    const { stream, closed } = rawSender(await startSites());
    const submission = { address: "q", ...blockOf(messages) };
    stream.send({ submissions: numbered(count).map((n) => ({ ...submission, sequence: BigInt(n) + 1n })) });
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", words));
  });

  test("loses its stream for a frame of too many fields", async () => {
    const { pipe, closed } = rawSender(await startSites());
    pipe.write(Buffer.alloc(2 * (limits.MAX_FIELDS + 1), Buffer.of(0x12, 0)));
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", `over ${limits.MAX_FIELDS} fields`));
  });

  test("loses its stream for a long name, or for credit beyond the largest prefetch", async () => {
    const sites = await startSites();
    expect(await rawSender(sites, "x".repeat(129)).closed).toEqual(failure("BAD_ADDRESS", "client name"));
    const { stream, closed } = rawReceiver(sites);
    for (const credit of [limits.MAX_PREFETCH, 1]) stream.send({ credit });
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", "more than 65536 messages"));
  });
});

test("an operator is refused too long a peek, and too many calls at once", async () => {
  const sites = await startSites();
  await (await sites.connect()).send("q", "x");
  const peek = (count = 1) => sites.ask("mq1", peekQueue, { queue: "q", count });
  await expect(peek(limits.MAX_PEEK + 1)).rejects.toEqual(failure("BAD_ARGUMENT", "10000"));
  sites.disk("mq1").readLatencyMs = () => 100;
  const outcomes = await outcomesOf(numbered(limits.MAX_ADMIN_CALLS + 1).map(() => peek()));
  expect(outcomes.filter((outcome) => outcome !== "sent")).toEqual(["LIMIT_REACHED"]);
  expect((await peek(limits.MAX_PEEK)).deliveries).toHaveLength(1);
});

describe("a neighbour", () => {
  const start = async () => {
    const sites = await startSites({ mq0: {}, mq1: {} });
    sites.crash("mq0");
    return { sites, ...(await rawNeighbour(sites)) };
  };
  const leg = { node: "mq1", queue: "q", first: 1n };
  const ranges = numbered(limits.MAX_VOID_RANGES + 1).map((n) => ({
    start: 2n * BigInt(n),
    end: 2n * BigInt(n) + 1n,
  }));

  test.each([
    ["a path with no room for this node", parcelOf(1, { path: Array(255).fill("mq0") }), "path is too long"],
    ["ids that end beyond the largest number", parcelOf(1, { firstId: 2n ** 52n }), "too large"],
    ["a flow that does", parcelOf(1, { legs: [{ ...leg, first: 2n ** 52n }] }), "too large"],
    ["too many legs", parcelOf(1, { legs: Array(limits.MAX_RECIPIENTS + 1).fill(leg) }), "too many"],
    ["too large a block", parcelOf(1, { blockBytes: limits.MAX_BLOCK_BYTES + 1 }), "size is impossible"],
    ["a void of too many ranges", { void: { numbers: ranges } }, "too many ranges"],
  ])("loses its session for %s", async (_, parcel, words) => {
    const { stream, closed } = await start();
    stream.send({ cargo: { parcels: [parcel] } });
    expect(await closed).toEqual(failure("PROTOCOL_ERROR", words));
  });
});
