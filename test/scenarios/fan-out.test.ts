import { expect } from "vitest";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { padded, SECOND, story } from "./story.js";

const TREE = "s1 - r1 - hq, s2 - r1, s3 - hq";
const MB = 1_000_000;

const subscribed = (subscribe: unknown, settings = {}) => ({ queues: { q: { subscribe, ...settings } } });
const overlapping = { queues: { a: { subscribe: ["prices.*", "prices.**"] }, b: { subscribe: "*.eu" } } };

story(
  "a publication crosses each link once, is stored once, and goes nowhere else",
  [TREE, { nodes: { s1: overlapping, s2: overlapping } }],
  async (net) => {
    const sent = await (await net.client("hq")).publish("prices.eu", Buffer.alloc(MB));
    await net.settle();
    expect(sent.recipients).toBe(2);
    for (const [from, to] of [
      ["hq", "r1"],
      ["r1", "s1"],
      ["r1", "s2"],
    ] as const) {
      expect(net.network.sentBytes(from, to) / MB).toBeCloseTo(1, 1);
    }
    expect(net.network.sentBytes("hq", "s3")).toBeLessThan(1000);
    expect(["hq", "r1", "s1", "s2"].map((node) => net.keys(node, PREFIX.block).length)).toEqual([0, 0, 1, 1]);
    for (const queue of ["a@s1", "b@s1", "a@s2", "b@s2"]) {
      expect((await net.drain(queue)).messages.map(({ topic, id }) => ({ topic, id }))).toEqual([
        { topic: "prices.eu", id: sent.id },
      ]);
    }
    await net.until(() => net.keys("s1", PREFIX.block).length === 0);
  },
);

story("links that form a cycle multiply nothing", ["a - b - c - d - a", {}], async (net) => {
  await net.send("a", "q@*,q@b", numbered(10));
  await net.settle();
  for (const node of "abcd") expect(await net.waiting(`q@${node}`)).toEqual(numbered(10));
});

story(
  "a publication that nobody wants is accepted and counted",
  [TREE, { nodes: { s1: subscribed({ topic: "t", where: "type == 'x'" }) } }],
  async (net) => {
    const hq = await net.client("hq");
    expect((await hq.publish("other", "")).recipients).toBe(0);
    expect((await hq.publish("t", "")).recipients).toBe(1);
    await net.settle();
    expect([await net.undelivered("hq"), await net.undelivered("s1")]).toEqual([
      { unmatched: 1n },
      { unmatched: 1n },
    ]);
    expect(net.keys("s1", PREFIX.block)).toEqual([]);
  },
);

story("filters pick single messages out of a bundle", TREE, async (net) => {
  await net.subscribe("even@s1", "n", { where: "body % 2 == 0" });
  await net.subscribe("even@s1", "*", { where: "body == 3" });
  await net.subscribe("high@hq", "n", { where: "body > 3" });
  await net.send("hq", "topic:n", [1, 2, 3, 4, 5]);
  expect((await net.drain("even@s1")).texts).toEqual(["2", "3", "4"]);
  expect((await net.drain("high@hq")).texts).toEqual(["4", "5"]);
});

story("a body that is too large for a filter is a dead letter for that queue alone", TREE, async (net) => {
  await net.subscribe("picky@s1", "t", { where: "body.total > 1" });
  await net.subscribe("plain@s1", "t");
  await net.send("hq", "topic:t", [Buffer.alloc(2 * MB)]);
  await net.settle();
  expect([(await net.queue("picky@s1")).depth, (await net.queue("plain@s1")).depth]).toEqual([0, 1]);
  expect((await net.peek("dead-letters@s1")).map(({ reason }) => reason)).toEqual(["TOO_LARGE"]);
});

story("each group gets one copy, shared evenly among the members that can take it", TREE, async (net) => {
  for (const queue of ["w@s1", "w@s2", "v@s2"]) await net.subscribe(queue, "jobs", { group: "work" });
  await net.subscribe("odd@s1", "jobs", { group: "audit", where: "body % 2 == 1" });
  await net.subscribe("even@s3", "jobs", { group: "audit", where: "body % 2 == 0" });
  await net.subscribe("all@s1", "jobs");
  await net.send("hq", "topic:jobs", numbered(90));
  await net.settle();
  const shares = await Promise.all(["w@s1", "w@s2", "v@s2"].map((queue) => net.waiting(queue)));
  expect(shares.map(({ length }) => length)).toEqual([30, 30, 30]);
  expect(shares.flat().sort()).toEqual(numbered(90).sort());
  expect(await net.waiting("odd@s1")).toEqual(numbered(90).filter((body) => Number(body) % 2 === 1));
  expect(await net.waiting("even@s3")).toHaveLength(45);
  expect(await net.waiting("all@s1")).toEqual(numbered(90));
});

story("a group passes over a member behind a link that is down", TREE, async (net) => {
  for (const queue of ["w@s1", "w@s3"]) await net.subscribe(queue, "jobs", { group: "work" });
  await net.send("hq", "topic:jobs", numbered(10));
  await net.settle();
  net.network.cut("s3", "hq");
  await net.untilLink("hq", "s3", "DOWN");
  await net.send("hq", "topic:jobs", numbered(10));
  await net.settle();
  expect([(await net.queue("w@s1")).depth, (await net.queue("w@s3")).depth]).toEqual([15, 5]);
});

story(
  "a list has the members of the topology, and those that joined",
  [TREE, { lists: { tills: ["q@s*", "list:inner"], inner: "q@s1" } }],
  async (net) => {
    const [hq, r1] = [await net.client("hq"), await net.client("r1")];
    expect((await hq.send("list:tills", "1")).recipients).toBe(3);
    await r1.bind("list:tills", "q");
    await net.until(async () => (await net.directory("hq")).includes("list:tills q@r1"));
    expect((await hq.send("list:tills", "2")).recipients).toBe(4);
    await r1.unbind("list:tills", "q");
    await net.until(async () => !(await net.directory("hq")).includes("list:tills q@r1"));
    await hq.send("list:tills", "3");
    await net.settle();
    expect([await net.waiting("q@s1"), await net.waiting("q@r1")]).toEqual([["1", "2", "3"], ["2"]]);
    await expect(hq.send("list:till", "")).rejects.toMatchObject({
      code: "NOT_FOUND",
      message: expect.stringContaining("tills?"),
    });
    await expect(hq.send("q@s1,q@x*", "")).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
  },
);

const cases = [
  { where: "body > 10", to: "big@hq" },
  { where: "body % 2 == 0", to: ["even@s2", "topic:even"] },
];
const rules = {
  first: { cases },
  all: { match: "all", cases, otherwise: "rule:rest" },
  rest: { cases: [{ where: "true", to: "rest" }] },
};

story(
  "a rule decides for each message of a bundle, and refuses only those that match nothing",
  [TREE, { rules, nodes: { s3: subscribed("even") } }],
  async (net) => {
    const s1 = await net.client("s1");
    const outcomes = await Promise.allSettled([12, 1, 2, 4, 13].map((body) => s1.send("rule:first", body)));
    expect(
      outcomes.map((outcome) =>
        outcome.status === "fulfilled" ? outcome.value.recipients : outcome.reason.code,
      ),
    ).toEqual([1, "NO_MATCH", 2, 2, 1]);
    await net.send("s1", "rule:all", [14, 3]);
    await net.settle();
    const queues = await Promise.all(
      ["big@hq", "even@s2", "q@s3", "rest@s1"].map((queue) => net.waiting(queue)),
    );
    expect(queues).toEqual([["12", "13", "14"], ["2", "4", "14"], ["2", "4", "14"], ["3"]]);
    const ids = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value.id] : []));
    expect((await net.peek("big@hq")).slice(0, 2).map(({ id }) => id)).toEqual([ids[0], ids[3]]);
  },
);

story(
  "a topic's priority is the default of its publications",
  [TREE, { topics: { "bulk.*": { priority: 1 } }, nodes: { s1: subscribed("**") } }],
  async (net) => {
    const hq = await net.client("hq");
    await Promise.all([
      hq.publish("bulk.a", "1"),
      hq.publish("bulk.a", "2", { priority: 1 }),
      hq.publish("bulk.a", "3"),
      hq.publish("news", "4"),
    ]);
    await net.settle();
    expect((await net.peek("q@s1")).map((message) => `${message.text()}:${message.priority}`)).toEqual([
      "4:4",
      "1:1",
      "2:1",
      "3:1",
    ]);
  },
);

const everywhere = { s1: subscribed("t"), s2: subscribed("t") };

story(
  "a site that is away loses its oldest at the limit, and slows nobody",
  [TREE, { nodes: everywhere, links: { "s1 - r1": { max_lane_bytes: "10KB", when_full: "drop-oldest" } } }],
  async (net) => {
    const near = await net.consume("q@s2");
    net.network.cut("s1", "r1");
    const bodies = padded(100, 1000);
    await net.sendApart("hq", "topic:t", bodies);
    await net.until(() => near.count === 100, SECOND);
    expect((await net.queue("to_s1@r1")).removed).toEqual({ dropped: 90n });
    net.network.heal("s1", "r1");
    expect((await net.drain("q@s1")).texts).toEqual(bodies.slice(90));
    expect(await net.undelivered("s1")).toEqual({ dropped: 90n });
  },
);

story(
  "a full queue or lane dead-letters its own copy, and refuses no sender",
  [
    TREE,
    {
      nodes: { ...everywhere, s3: subscribed("t", { max_depth: 2 }) },
      links: { "s1 - r1": { max_lane_bytes: "3KB" } },
    },
  ],
  async (net) => {
    net.network.cut("s1", "r1");
    await net.sendApart("hq", "topic:t", padded(5, 1000));
    await net.until(async () => (await net.queue("q@s2")).depth === 5);
    const depths = await Promise.all(
      ["q@s3", "dead-letters@s3", "to_s1@r1", "dead-letters@r1"].map((queue) => net.queue(queue)),
    );
    expect(depths.map(({ depth }) => depth)).toEqual([2, 3, 3, 2]);
  },
);

const cramped = { ...subscribed("t"), max_disk: "1MiB" };

story(
  "three full nodes that all publish to each other still drain",
  ["a - b - c - a", { nodes: { a: cramped, b: cramped, c: cramped } }],
  async (net) => {
    const pairs = [
      ["a", "b"],
      ["b", "c"],
      ["c", "a"],
    ] as const;
    for (const [from, to] of pairs) net.network.cut(from, to);
    const inboxes = await Promise.all(["q@a", "q@b", "q@c"].map((queue) => net.consume(queue)));
    const sent = await Promise.all(
      ["a", "b", "c"].map((node) => net.sendUntilRefused(node, "topic:t", padded(200, 10_000))),
    );
    for (const [from, to] of pairs) net.network.heal(from, to);
    const total = sent.reduce((sum, { accepted }) => sum + accepted.length, 0);
    await net.until(() => inboxes.every(({ count }) => count === total));
  },
);

story(
  "a node that is short of disk holds back the publications that would fill it",
  [TREE, { nodes: { ...everywhere, r1: { max_disk: "1MiB" } } }],
  async (net) => {
    net.network.cut("s1", "r1");
    const bodies = padded(400, 10_000);
    await net.sendApart("hq", "topic:t", bodies);
    await net.send("hq", "other@s2", ["passes"]);
    await net.until(async () => (await net.link("hq", "r1")).reason?.includes("short of disk") === true);
    await net.pass(10 * SECOND);
    expect(Number((await net.queue("to_s1@r1")).summary?.bytes)).toBeLessThan(1.2 * 2 ** 20);
    expect(await net.waiting("other@s2")).toEqual(["passes"]);
    net.network.heal("s1", "r1");
    expect((await net.drain("q@s1")).texts).toEqual(bodies);
  },
);
