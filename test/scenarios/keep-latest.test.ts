import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const subscriber = { queues: { q: { subscribe: "prices.*" } } };
const NETWORK: [string, Settings] = [
  "s1 - r1 - hq, s2 - r1",
  { topics: { "prices.*": { keep: "latest" } }, nodes: { s1: subscriber, s2: subscriber } },
];

const publish = (net: Story, topic: string, bodies: string[], from = "hq") =>
  net.sendApart(from, `topic:prices.${topic}`, bodies, 1, 50);

async function cut(net: Story, from: string, to: string) {
  net.network.cut(from, to);
  await net.untilLink(to, from, "DOWN");
}

story("a site that was away gets one of each topic, and the others get all", NETWORK, async (net) => {
  const near = await net.consume("q@s2");
  await cut(net, "s1", "r1");
  await publish(net, "tea", numbered(20));
  await publish(net, "milk", ["milk"]);
  await net.restart("r1");
  await net.restart("hq");
  await publish(net, "tea", ["last"]);
  await net.until(() => near.count === 22);
  await net.pass(SECOND);
  expect(await net.queue("to_s1@r1")).toMatchObject({ depth: 2, removed: { superseded: 20n } });
  net.network.heal("s1", "r1");
  expect((await net.drain("q@s1")).texts).toEqual(["milk", "last"]);
  expect(await net.undelivered("s1")).toEqual({ superseded: 20n });
  await net.until(() => net.sites.every(({ host }) => net.keys(host, PREFIX.latest).length === 0));
});

story(
  "a local queue keeps the latest, but not at the cost of what a consumer holds",
  NETWORK,
  async (net) => {
    const messages = (await net.client("s1")).receive("q", { prefetch: 1 });
    await publish(net, "tea", ["held"]);
    const { value: held } = await messages.next();
    await net.send("hq", "topic:prices.tea", numbered(50));
    await publish(net, "tea", ["newer"]);
    await net.pass(SECOND);
    expect(await net.waiting("q@s1")).toEqual(["held", "newer"]);
    await messages.return?.();
    await held?.retry({ delay: 0 });
    await publish(net, "tea", ["newest"]);
    await net.pass(SECOND);
    expect(await net.waiting("q@s1")).toEqual(["newest"]);
  },
);

story(
  "a publication that is retried does not make those of its bundle wait with it",
  NETWORK,
  async (net) => {
    const mq = await net.client("s1");
    const messages = mq.receive("q", { limit: 2 });
    const first = messages.next();
    await net.pass(SECOND);
    await net.send("hq", "topic:prices.tea", ["failed", "given back", "last"]);
    await (await first).value?.retry({ delay: "1h" });
    await net.pass(SECOND);
    await mq.close();
    const { value: next } = await (await net.site("s1").connect()).receive("q").next();
    expect(next?.text()).toBe("given back");
  },
);

story("no record of a topic stays when its lane empties and is begun afresh", NETWORK, async (net) => {
  const consumer = (await net.client("s1")).receive("q");
  const arrival = async (topic: string) => {
    await publish(net, topic, [topic], "s1");
    return (await consumer.next()).value!;
  };
  const [tea, coffee] = [await arrival("tea"), await arrival("coffee")];
  await net.pass(SECOND);
  // All that follows happens while the record of coffee is being read.
  net.site("s1").disk.readLatencyMs = () => 2 * SECOND;
  await coffee.ack();
  net.site("s1").disk.readLatencyMs = () => 0;
  await tea.ack();
  const milk = await arrival("milk");
  await (await arrival("tea")).ack();
  await net.pass(5 * SECOND);
  await milk.ack();
  await net.pass(5 * SECOND);
  expect(net.keys("s1", PREFIX.latest)).toEqual([]);
});

story("superseding goes leg by leg", NETWORK, async (net) => {
  await net.subscribe("late@r1", "prices.*");
  await cut(net, "r1", "hq");
  await publish(net, "tea", ["for three"]);
  await (await net.client("r1")).subscriptions.remove("late", "prices.*");
  await net.ask("hq", AdminService.method.setLinkPaused, { peer: "r1", paused: true });
  net.network.heal("r1", "hq");
  await net.until(async () => !(await net.directory("hq")).includes("topic:prices.* r1"));
  await publish(net, "tea", ["for two"]);
  await net.pass(SECOND);
  expect(await net.waiting("to_r1@hq")).toEqual(["for three", "for two"]);
  await net.ask("hq", AdminService.method.setLinkPaused, { peer: "r1", paused: false });
  expect((await net.drain("q@s1")).texts).toEqual(["for two"]);
  expect([await net.undelivered("s1"), await net.undelivered("r1")]).toEqual([
    { superseded: 1n },
    { unmatched: 1n },
  ]);
});

story("publications of two origins do not supersede each other", NETWORK, async (net) => {
  await publish(net, "tea", ["from hq"]);
  await publish(net, "tea", ["from s2"], "s2");
  await net.pass(SECOND);
  expect(await net.waiting("q@s1")).toEqual(["from hq", "from s2"]);
});

story("an old publication that a restored node sends again supersedes nothing", NETWORK, async (net) => {
  await cut(net, "s1", "r1");
  await cut(net, "r1", "hq");
  await publish(net, "tea", ["old"]);
  const backup = net.site("hq").disk.snapshot();
  await net.restart("hq");
  await publish(net, "tea", ["new"]);
  net.network.heal("r1", "hq");
  await net.until(async () => (await net.waiting("to_s1@r1")).includes("new"));
  await net.restart("hq", () => net.site("hq").disk.restore(backup));
  await net.until(async () => (await net.queue("to_r1@hq")).depth === 0);
  await net.pass(SECOND);
  net.network.heal("s1", "r1");
  expect((await net.drain("q@s1")).texts).toEqual(["new"]);
});

const TICKER: [string, Settings] = [
  "hq - s1",
  { nodes: { s1: { queues: { q: { subscribe: "rate" } } } }, topics: { rate: { keep: "latest" } } },
];

story("a crash that undoes a superseding does not bring the older publication last", TICKER, async (net) => {
  const inbox = await net.consume("q@s1");
  const hq = net.site("hq");
  await net.send("hq", "topic:rate", ["first"]);
  await net.settle();
  hq.disk.readLatencyMs = () => 50;
  net.network.cut("hq", "s1");
  await net.send("hq", "topic:rate", ["old", "new"]);
  hq.disk.syncLatencyMs = () => 60_000;
  net.network.heal("hq", "s1");
  await net.pass(30_000);
  hq.crash({ silently: false, landed: false });
  hq.disk.syncLatencyMs = () => 2;
  await hq.start();
  await net.settle();
  await net.pass(1000);
  expect(inbox.texts.at(-1)).toBe("new");
});

story("publications that come faster than the disk syncs still get through", TICKER, async (net) => {
  const inbox = await net.consume("q@s1");
  net.site("hq").disk.syncLatencyMs = () => 20;
  const sends = [];
  for (let tick = 0; tick < 200; tick++) {
    sends.push(net.send("hq", "topic:rate", [tick]));
    await net.pass(5);
  }
  expect(inbox.count).toBeGreaterThan(20);
  await Promise.all(sends);
  await net.until(() => inbox.texts.at(-1) === "199");
});

story("a publication may expire just as it is superseded", NETWORK, async (net) => {
  const mq = await net.client("s1");
  await mq.send("q", "held", { orderKey: "tea" });
  const messages = mq.receive("q");
  const { value: held } = await messages.next();
  await publish(net, "milk", ["milk"], "s1");
  net.site("s1").disk.readLatencyMs = () => 20;
  await Promise.all([
    mq.send("topic:prices.tea", "brief", { orderKey: "tea", ttl: 30 }),
    net.send("s1", "topic:prices.tea", ["old", "new"], { orderKey: "tea" }),
  ]);
  await net.pass(SECOND);
  await held?.ack();
  expect(await net.waiting("q@s1")).toEqual(["milk", "new"]);
});
