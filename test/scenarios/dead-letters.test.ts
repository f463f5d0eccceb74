import { expect } from "vitest";
import type { Message } from "../../src/client/index.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { MINUTE, padded, story, topologyFor } from "./story.js";
import type { Story } from "./story.js";

const { moveMessages, removeMessages } = CleaningService.method;

const TYPED = { accept: { content_type: "application/json", where: "has(body.total)" } };

async function retry(net: Story, node: string, request: { selection?: object; ignoreTtl?: boolean } = {}) {
  const { cleaning } = await net.ask(node, moveMessages, { queue: "dead-letters", ...request });
  const staying = cleaning?.staying.map(({ messages, reason }) => `${messages} ${reason?.code}`);
  return { retried: Number(cleaning?.messages), staying };
}

/** Has a consumer give up the next `count` messages. */
async function giveUp(net: Story, node: string, queue: string, count: number): Promise<Message[]> {
  const messages = [];
  for await (const message of (await net.client(node)).receive(queue, { limit: count })) {
    await message.deadLetter("no");
    messages.push(message);
  }
  return messages;
}

story(
  "with auto_create off, a message for an unknown queue is refused here and waits as a dead letter there",
  ["s1 - hq", { nodes: { hq: { auto_create: false } } }],
  async (net) => {
    await expect(net.send("hq", "orders", ["here"])).rejects.toMatchObject({ code: "NOT_FOUND" });
    const consuming = (await net.client("hq")).receive("orders").next();
    await expect(consuming).rejects.toMatchObject({ code: "NOT_FOUND" });
    await net.send("s1", "orders@hq", ["a", "b"]);
    await net.settle();
    const [letter] = await net.peek("dead-letters@hq");
    expect(letter?.toJSON()).toMatchObject({
      reason: "NOT_FOUND",
      intendedQueue: "orders@hq",
      path: ["s1", "hq"],
    });
    expect(await retry(net, "hq")).toEqual({ retried: 0, staying: ["2 NOT_FOUND"] });

    await net.ask("hq", AdminService.method.createQueue, { queue: "orders" });
    expect(await retry(net, "hq")).toEqual({ retried: 2, staying: [] });
    expect((await net.drain("orders@hq")).texts).toEqual(["a", "b"]);
  },
);

story(
  "a typed queue sets aside what it does not accept, however it came",
  [
    "s1 - hq",
    { nodes: { hq: { queues: { q: { ...TYPED, subscribe: "t", provide: "s" }, all: { subscribe: "t" } } } } },
  ],
  async (net) => {
    const ways = [
      ["s1", "q@hq"],
      ["hq", "q"],
      ["s1", "topic:t"],
      ["hq", "topic:t"],
      ["s1", "service:s"],
      ["hq", "service:s"],
    ] as const;
    for (const [node, address] of ways) await net.send(node, address, [{ total: 1 }, { other: 2 }, "text"]);
    await net.send("hq", "q", ['{"total":2}'], { contentType: "Application/JSON; charset=utf-8" });
    await net.settle();
    expect((await net.waiting("q@hq")).sort()).toEqual([...ways.map(() => '{"total":1}'), '{"total":2}']);
    expect(await net.waiting("all@hq")).toHaveLength(6);
    const invalid = await net.peek("invalid-messages@hq");
    expect(invalid.map(({ reason, intendedQueue }) => `${reason} ${intendedQueue}`)).toEqual(
      Array(12).fill("INVALID q@hq"),
    );
    expect(invalid[0]?.reasonText).toContain("has(body.total)");
    expect(invalid[1]?.reasonText).toContain("no content type");
    const { cleaning } = await net.ask("hq", moveMessages, { queue: "invalid-messages" });
    expect(cleaning).toMatchObject({ messages: 0n, staying: [{ messages: 6n }, { messages: 6n }] });
  },
);

story(
  "a typed queue checks what has waited for its name",
  ["hq", { nodes: { hq: { queues: { q: TYPED } } } }],
  async (net) => {
    await net.send("hq", "user:alice", [{ total: 1 }, { other: 2 }]);
    await net.ask("hq", AdminService.method.bind, { binding: { address: "user:alice", queue: "q" } });
    await net.until(async () => (await net.waiting("q@hq")).length > 0);
    expect(await net.waiting("q@hq")).toEqual(['{"total":1}']);
    expect(await net.waiting("invalid-messages@hq")).toEqual(['{"other":2}']);
  },
);

story(
  "a retry reaches only the subscriber that failed, with the same id and fresh attempts",
  ["s1 - hq", { nodes: { hq: { queues: { a: { subscribe: "t" }, b: { subscribe: "t" } } } } }],
  async (net) => {
    await net.send("s1", "topic:t", ["x", "y", "z"]);
    const [, second] = await giveUp(net, "hq", "a", 3);
    expect(await retry(net, "hq", { selection: { ids: [second?.id] } })).toEqual({ retried: 1, staying: [] });
    const { messages } = await net.drain("a@hq");
    expect(messages.map((message) => message.toJSON())).toMatchObject([
      { id: second?.id, attempt: 1, topic: "t", body: "y" },
    ]);
    expect(messages[0]?.reason).toBeUndefined();
    expect(await net.waiting("b@hq")).toEqual(["x", "y", "z"]);
    expect(await net.waiting("dead-letters@hq")).toEqual(["x", "z"]);
  },
);

story(
  "a letter that died on its way goes on with its numbers, and arrives once",
  ["s1 - r1 - hq", { links: { "r1 - hq": { max_lane_bytes: "100B", when_full: "dead-letter" } } }],
  async (net) => {
    net.network.cut("r1", "hq");
    const bodies = padded(4, 80);
    await net.send("s1", "q@hq", bodies.slice(0, 1));
    await net.send("s1", "q@hq", bodies.slice(1));
    await net.until(async () => (await net.queue("dead-letters@r1")).depth === 3);
    const backup = net.site("r1").disk.snapshot();
    expect(await retry(net, "r1")).toEqual({ retried: 0, staying: ["3 QUEUE_FULL"] });

    const retryAll = async (): Promise<void> => {
      while ((await net.queue("dead-letters@r1")).depth > 0) await net.settle().then(() => retry(net, "r1"));
      await net.settle();
    };
    net.network.heal("r1", "hq");
    await retryAll();
    await net.restart("r1", () => net.site("r1").disk.restore(backup));
    await retryAll();
    expect(await net.waiting("q@hq")).toEqual(bodies);
  },
);

story(
  "a retried letter that comes back to a node is a dead letter there again",
  "s1 - r1 - r2 - hq",
  async (net) => {
    const loop = topologyFor("s1 - r1 - r2 - hq");
    const r2 = loop.nodes.get("r2");
    if (r2)
      net.site("r2").topology = {
        ...loop,
        nodes: new Map(loop.nodes).set("r2", { ...r2, routes: new Map([["hq", ["r1"]]]) }),
      };
    await net.restart("r2");
    await net.send("s1", "q@hq", ["round and round"]);
    const holder = async (): Promise<string | undefined> => {
      for (const node of ["r1", "r2"]) if ((await net.queue(`dead-letters@${node}`)).depth > 0) return node;
      return undefined;
    };
    for (let round = 0; round < 3; round++) {
      await net.until(async () => (await holder()) !== undefined, MINUTE);
      if (round === 2) await net.restart("r2", () => (net.site("r2").topology = loop));
      expect(await retry(net, (await holder()) ?? "")).toMatchObject({ retried: 1 });
    }
    expect((await net.drain("q@hq")).texts).toEqual(["round and round"]);
  },
);

story("a retry keeps a message's deadline, and passes it only when told to", "hq", async (net) => {
  await net.send("hq", "q", ["short"], { ttl: "1m" });
  await net.send("hq", "q", ["long"], { ttl: "10m" });
  await giveUp(net, "hq", "q", 2);
  await net.restart("hq", () => net.pass(2 * MINUTE));
  expect(await retry(net, "hq")).toEqual({ retried: 1, staying: ["1 EXPIRED"] });
  expect(await retry(net, "hq", { ignoreTtl: true })).toEqual({ retried: 1, staying: [] });
  await net.pass(9 * MINUTE);
  expect(await net.waiting("q@hq")).toEqual(["short"]);
});

story(
  "what has expired is retried only by name",
  ["hq", { nodes: { hq: { queues: { q: { on_expiry: "dead-letter" } } } } }],
  async (net) => {
    await net.send("hq", "q", ["late"], { ttl: "1s" });
    await net.until(async () => (await net.queue("dead-letters@hq")).depth === 1);
    expect(await retry(net, "hq")).toEqual({ retried: 0, staying: ["1 EXPIRED"] });
    const ids = (await net.peek("dead-letters@hq")).map(({ id }) => id);
    expect(await retry(net, "hq", { selection: { ids } })).toEqual({ retried: 1, staying: [] });
    expect((await net.drain("q@hq")).texts).toEqual(["late"]);
  },
);

story("a power cut during a move or a retry neither loses nor doubles", "s1 - hq", async (net) => {
  const bodies = padded(40, 150_000);
  await net.sendApart("s1", "q", bodies);
  await giveUp(net, "s1", "q", bodies.length);
  net.site("s1").disk.readLatencyMs = () => 1;
  net.site("s1").disk.syncLatencyMs = () => 20;
  for (const request of [{ queue: "dead-letters" }, { queue: "q", to: "q@hq" }]) {
    let cuts = 0;
    for (; (await net.queue(`${request.queue}@s1`)).depth > 0; cuts++) {
      net.ask("s1", moveMessages, request).catch(() => {});
      await net.pass(25 + 10 * cuts);
      await net.reboot("s1");
    }
    expect(cuts).toBeGreaterThan(1);
  }
  await net.settle();
  expect((await net.drain("q@hq")).texts).toEqual(bodies);
});

story(
  "a move takes what is selected, as far as there is room",
  ["hq", { nodes: { hq: { queues: { to: { max_depth: 3 } } } } }],
  async (net) => {
    await net.send("hq", "from", [1, 2, 3, 4, 5, 6, 7, 8, 9]);
    const request = { queue: "from", to: "to", selection: { where: "body % 2 == 1" } };
    await net.ask("hq", moveMessages, { ...request, selection: { ...request.selection, count: 1n } });
    const expected = {
      cleaning: { messages: 2n, staying: [{ messages: 2n, reason: { code: "QUEUE_FULL" } }] },
    };
    expect(await net.ask("hq", moveMessages, { ...request, dryRun: true })).toMatchObject(expected);
    expect(await net.ask("hq", moveMessages, request)).toMatchObject(expected);
    expect(await net.waiting("to@hq")).toEqual(["1", "3", "5"]);
    expect(await net.waiting("from@hq")).toEqual(["2", "4", "6", "7", "8", "9"]);
    expect((await net.queue("from@hq")).removed).toEqual({ moved: 3n });
  },
);

story(
  "a transmit queue is cleaned by whole bundles, and a strict queue does not wait for them",
  ["s1 - hq", { nodes: { hq: { queues: { q: { order: "strict" } } } } }],
  async (net) => {
    net.network.cut("s1", "hq");
    await net.untilLink("s1", "hq", "DOWN");
    await net.send("s1", "q@hq", ["old"]);
    await net.pass(MINUTE);
    for (const bundle of [["a"], ["test", "test"], ["test", "b"], ["wrong"], ["c"]])
      await net.send("s1", "q@hq", bundle);
    const purge = async (selection: object) =>
      (await net.ask("s1", removeMessages, { queue: "to_hq", selection })).cleaning;
    expect(await purge({ olderThanMs: 30_000n })).toMatchObject({ messages: 1n });
    expect(await purge({ where: "body == 'test'" })).toMatchObject({
      messages: 2n,
      staying: [{ messages: 1n }],
    });
    await net.ask("s1", moveMessages, {
      queue: "to_hq",
      to: "other@hq",
      selection: { where: "body == 'wrong'" },
    });
    net.network.heal("s1", "hq");
    await net.settle();
    expect(await net.waiting("other@hq")).toEqual(["wrong"]);
    expect(await net.waiting("q@hq")).toEqual(["a", "test", "b", "c"]);
    expect(await net.queue("q@hq")).toMatchObject({ held: 0n, voided: { purged: 3n, moved: 1n } });
  },
);
