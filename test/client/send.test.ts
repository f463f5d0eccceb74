import { Readable } from "node:stream";
import { fromBinary } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { MessagingService, SendRequestSchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { MAX_UNANSWERED_BYTES } from "../../src/model/limits.js";
import { KiB, MiB } from "../../src/model/units.js";
import { startSites } from "../support/memory-sites.js";
import { failure, numbered, outcomesOf, sendAll, take, takeTexts } from "../support/messages.js";

describe("a body", () => {
  const bytes = Uint8Array.of(9, 0, 255, 128, 9);
  const json = "application/json";

  test.each([
    ["a string", "東京 🙂", Buffer.from("東京 🙂"), undefined],
    ["an empty string", "", Buffer.alloc(0), undefined],
    ["a Buffer", Buffer.from(bytes), Buffer.from(bytes), undefined],
    ["part of an array", bytes.subarray(1, 4), Buffer.of(0, 255, 128), undefined],
    ["a DataView", new DataView(bytes.buffer, 2, 2), Buffer.of(255, 128), undefined],
    ["an ArrayBuffer", bytes.buffer, Buffer.from(bytes), undefined],
    ["an object", { total: [1, "é"] }, Buffer.from('{"total":[1,"é"]}'), json],
    ["zero", 0, Buffer.from("0"), json],
    ["null", null, Buffer.from("null"), json],
  ])("may be %s", async (_, body, arrives, contentType) => {
    const mq = await (await startSites()).connect();
    await mq.send("orders", body);
    const [message] = await take(mq, "orders", 1);
    expect([message!.body, message!.contentType]).toEqual([arrives, contentType]);
    expect(Buffer.concat(await message!.stream().toArray())).toEqual(arrives);
  });

  test("that would not arrive as it was meant is refused", async () => {
    const mq = await (await startSites()).connect();
    const loop: unknown[] = [];
    loop.push(loop);
    const unfit = [undefined, () => 1, 1n, loop, new Map([[1, 2]]), Promise.resolve(1), Readable.from([{}])];
    for (const body of [...unfit, new Error("no"), NaN]) {
      await expect(mq.send("orders", body)).rejects.toEqual(failure("BAD_ARGUMENT"));
    }
  });

  test("is copied, so its buffer may be used again at once", async () => {
    const mq = await (await startSites()).connect();
    const buffer = Buffer.alloc(1);
    await Promise.all(["a", "b"].map((letter) => mq.send("orders", buffer.fill(letter))));
    expect(await takeTexts(mq, "orders", 2)).toEqual(["a", "b"]);
  });

  test("that is not JSON says so when it is read as JSON", async () => {
    const mq = await (await startSites()).connect();
    await sendAll(mq, "orders", ["\ufeff[1]", "\u001b[2J"]);
    const [good, bad] = await take(mq, "orders", 2);
    expect(good!.json()).toEqual([1]);
    expect(() => bad!.json()).toThrow(failure("BAD_ARGUMENT", /^The body of mq1\S+ is not JSON \P{Cc}*$/u));
  });
});

describe("options", () => {
  test("arrive with the message, across a link", async () => {
    const sites = await startSites({ mq1: {}, mq2: {} });
    const options = {
      headers: { région: "île", empty: "", ["__proto__"]: "x", marked: "\ufeffx" },
      priority: 7,
      type: "order.paid",
      contentType: "text/csv",
      correlationId: "c-1",
      replyTo: "answers@mq1",
    };
    const sent = await (await sites.connect("mq1", { name: "till" })).send("orders@mq2", "a,b", options);
    expect(sent).toEqual({ id: expect.stringMatching(/^mq1\./), duplicate: false, recipients: 1 });
    const [message] = await take(await sites.connect("mq2"), "orders", 1);
    expect(message!.toJSON()).toEqual({
      ...options,
      id: sent.id,
      origin: "mq1",
      sender: "till",
      address: "orders@mq2",
      path: ["mq1", "mq2"],
      createdAt: expect.stringMatching(/Z$/),
      attempt: 1,
      redelivered: false,
      body: "a,b",
    });
  });

  test("stay with their own message in a shared bundle, even if the caller reuses the object", async () => {
    const mq = await (await startSites()).connect();
    const headers = { n: "" };
    const sends = ["a", "a", "", "b"].map((n) =>
      mq.send("q", n, n ? { headers: Object.assign(headers, { n }) } : {}),
    );
    await Promise.all(sends);
    const messages = await take(mq, "q", 4);
    expect(messages.map((message) => message.headers)).toEqual([{ n: "a" }, { n: "a" }, {}, { n: "b" }]);
  });

  test("put a higher priority first", async () => {
    const mq = await (await startSites()).connect();
    await Promise.all([0, undefined, 9, 5].map((priority) => mq.send("q", `${priority}`, { priority })));
    expect(await takeTexts(mq, "q", 4)).toEqual(["9", "5", "undefined", "0"]);
  });

  test.each([
    [{ priority: 10 }, "BAD_ARGUMENT", "from 0 to 9, not 10"],
    [{ priority: "4" }, "BAD_ARGUMENT", 'not "4"'],
    [{ header: {} }, "BAD_ARGUMENT", "Did you mean headers?"],
    [{ headers: { count: 1 } }, "BAD_ARGUMENT", 'header "count" must be a string'],
    [{ headers: new Map() }, "BAD_ARGUMENT", "plain object"],
    [{ headers: { "": "x" } }, "BAD_ARGUMENT", "empty name"],
    [{ type: 1 }, "BAD_ARGUMENT", "type must be a string"],
    [{ replyTo: "a b" }, "BAD_ADDRESS", '"a b"'],
    [null, "BAD_ARGUMENT", "must be an object"],
  ])("%j are refused, and cost no other send", async (options, code, message) => {
    const mq = await (await startSites()).connect();
    const sends = [mq.send("q", "a"), mq.send("q", "b", options as never), mq.send("q", "c")];
    await expect(sends[1]).rejects.toEqual(failure(code, message));
    expect(await takeTexts(mq, "q", 2)).toEqual(["a", "c"]);
  });
});

test("an address that leads nowhere is refused at once", async () => {
  const mq = await (await startSites({ mq1: {}, hq: {} })).connect();
  await expect(mq.send("sales@hqq", "")).rejects.toEqual(failure("UNKNOWN_NODE", "Did you mean hq?"));
  await expect(mq.send("dead-letters", "")).rejects.toEqual(failure("BAD_ADDRESS", "reserved"));
  await expect(mq.send(undefined as never, "")).rejects.toEqual(failure("BAD_ARGUMENT", "address"));
});

test("sends of one tick share a bundle for each address", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  const bundles: string[] = [];
  sites.network.inspect = ({ method, fromDialler, frame }) => {
    if (method !== MessagingService.method.send || !fromDialler) return;
    bundles.push(...fromBinary(SendRequestSchema, frame).submissions.map(({ address }) => address));
  };
  const sent = await Promise.all(numbered(1000).map((body, n) => mq.send(n % 2 ? "odd" : "even", body)));
  expect(bundles).toEqual(["even", "odd"]);
  expect(new Set(sent.map(({ id }) => id)).size).toBe(1000);
});

test("the two spellings of a local queue keep their order", async () => {
  const mq = await (await startSites()).connect();
  await Promise.all(numbered(6).map((body, n) => mq.send(n % 2 ? "q@mq1" : "q", body)));
  expect(await takeTexts(mq, "q", 6)).toEqual(numbered(6));
});

test("a queue that fills takes the first of a bundle and refuses the rest", async () => {
  const sites = await startSites({ mq1: { queues: { small: { max_depth: 3 } } } });
  const mq = await sites.connect();
  const outcomes = await outcomesOf(numbered(5).map((body) => mq.send("small", body)));
  expect(outcomes).toEqual(["sent", "sent", "sent", "QUEUE_FULL", "QUEUE_FULL"]);
  expect(await takeTexts(mq, "small", 3)).toEqual(numbered(3));
  await mq.send("small", "room again");
  expect(await sites.queue("small@mq1")).toMatchObject({ depth: 1 });
});

describe("a sender that is faster than the disk", () => {
  const body = Buffer.alloc(64 * KiB);

  test("is held back by ready(), and puts no more than a window on the line", async () => {
    const sites = await startSites();
    const mq = await sites.connect();
    sites.disk("mq1").syncLatencyMs = () => 1000;
    const sends: Promise<unknown>[] = [];
    const sending = (async () => {
      while (sends.length < 200) await mq.ready().then(() => void sends.push(mq.send("q", body)));
    })();
    await sites.pass(900);
    expect(sends.length * body.length).toBeLessThanOrEqual(8 * MiB);
    expect(sites.network.sentBytes("app", "mq1")).toBeLessThan(MAX_UNANSWERED_BYTES + 300 * KiB);
    await sending;
    expect(new Set(await outcomesOf(sends))).toEqual(new Set(["sent"]));
  });

  test("and never waits is refused beyond maxBuffer, in one unbroken run", async () => {
    const sites = await startSites();
    const mq = await sites.connect("mq1", { maxBuffer: "1MiB" });
    const outcomes = await outcomesOf(numbered(40).map(() => mq.send("q", body)));
    expect(outcomes).toEqual([...Array(16).fill("sent"), ...Array(24).fill("BUFFER_FULL")]);
    await mq.send("q", body);
    expect(await sites.queue("q@mq1")).toMatchObject({ depth: 17 });
  });
});
