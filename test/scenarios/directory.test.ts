import { expect } from "vitest";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story, topologyFor } from "./story.js";
import type { Story } from "./story.js";

const TREE = "s1 - r1 - hq, s2 - r1";

const subscriptionsAt = async (net: Story, host: string) => (await net.client(host)).subscriptions;

async function untilAllKnow(net: Story, lines: string[], limitMs?: number) {
  const known = () => Promise.all(net.sites.map(({ host }) => net.directory(host)));
  await net.within(limitMs ?? MINUTE, async () =>
    (await known()).every((each) => each.join() === lines.join()),
  );
  expect(await known()).toEqual(net.sites.map(() => lines));
}

story(
  "publications wait for a subscriber that is away, through restarts of everyone else",
  TREE,
  async (net) => {
    await net.subscribe("q@s1", "prices.*");
    net.network.cut("s1", "r1");
    await net.sendApart("hq", "topic:prices.eu", numbered(200).slice(0, 100), 10);
    await net.reboot("hq");
    await net.reboot("r1");
    await net.sendApart("hq", "topic:prices.eu", numbered(200).slice(100), 10);
    net.network.heal("s1", "r1");
    expect((await net.drain("q@s1")).texts).toEqual(numbered(200));
  },
);

story(
  "changes on both sides of a cut are agreed soon after it heals, and what was removed stays so",
  TREE,
  async (net) => {
    for (const pattern of ["kept", "removed"]) await net.subscribe("q@s1", pattern);
    await net.subscribe("q@hq", "gone");
    net.network.cut("s1", "r1");
    const [s1, hq] = [await subscriptionsAt(net, "s1"), await subscriptionsAt(net, "hq")];
    await Promise.all([
      s1.remove("q", "removed"),
      s1.add("q", "added"),
      hq.remove("q", "gone"),
      hq.add("q", "added"),
    ]);
    await net.pass(10 * SECOND);
    net.network.heal("s1", "r1");
    await untilAllKnow(net, ["topic:added hq s1", "topic:kept s1"], 5 * SECOND);
    for (const { host } of net.sites) await net.reboot(host);
    await net.pass(MINUTE);
    await untilAllKnow(net, ["topic:added hq s1", "topic:kept s1"], 0);
  },
);

story("a subscription counts as learned only once the furthest node has it", TREE, async (net) => {
  await net.subscribe("q@hq", "early");
  net.network.cut("s2", "r1");
  const hq = await subscriptionsAt(net, "hq");
  await hq.add("q", "late");
  await net.pass(MINUTE);
  await net.restart("hq");
  await net.restart("r1");
  await net.pass(MINUTE);
  expect(await hq.list()).toMatchObject([
    { pattern: "early", learned: true, waitingFor: [] },
    { pattern: "late", learned: false, waitingFor: ["r1"] },
  ]);
  net.network.heal("s2", "r1");
  await net.until(async () => (await hq.list()).every(({ learned }) => learned), 10 * SECOND);
  expect(net.keys("s2", PREFIX.directory)).toEqual(["d/hq"]);
});

story(
  "a wiped node gets its subscriptions back before the publications that waited for it",
  TREE,
  async (net) => {
    await net.subscribe("big@s1", "orders.*", { where: "body > 1" });
    await (await net.client("s1")).bind("list:tills", "till");
    await net.subscribe("all@s1", "orders.**");
    net.network.cut("s1", "r1");
    await net.restart("s1", () => net.site("s1").disk.wipe());
    await net.send("hq", "topic:orders.new", [1, 2]);
    for (const pattern of numbered(5))
      await (await subscriptionsAt(net, "s1")).add("q", "news", { where: `body == ${pattern}` });
    net.network.heal("s1", "r1");
    await net.settle();
    expect([await net.waiting("big@s1"), await net.waiting("all@s1")]).toEqual([["2"], ["1", "2"]]);
    await untilAllKnow(net, ["list:tills till@s1", "topic:news s1", "topic:orders.** s1"]);
  },
);

story("a restored node catches up with its own later changes", TREE, async (net) => {
  for (const pattern of ["kept", "removed"]) await net.subscribe("q@s1", pattern);
  await net.pass(SECOND);
  const backup = net.site("s1").disk.snapshot();
  await (await subscriptionsAt(net, "s1")).remove("q", "removed");
  await net.subscribe("q@s1", "added");
  await net.restart("s1", () => net.site("s1").disk.restore(backup));
  await net.pass(10 * SECOND);
  await untilAllKnow(net, ["topic:added s1", "topic:kept s1"]);
  expect((await (await subscriptionsAt(net, "s1")).list()).map(({ pattern }) => pattern)).toEqual([
    "added",
    "kept",
  ]);
});

story(
  "a wiped transit node learns the directory again, and is given the copies that it kept",
  TREE,
  async (net) => {
    await net.subscribe("q@s1", "a");
    await net.subscribe("q@r1", "b");
    await net.restart("r1", () => net.site("r1").disk.wipe());
    await untilAllKnow(net, ["topic:a s1", "topic:b r1"]);
    await net.until(() => net.keys("r1", PREFIX.keepsake).includes("h/s1"));
  },
);

for (const harm of ["corrupt", "drop"] as const) {
  story(
    `after "${harm}", the loss of a subscription is named, and it comes back from the neighbour`,
    TREE,
    async (net) => {
      for (const pattern of ["a", "b"]) await net.subscribe("q@s1", pattern);
      await net.restart("s1", () => net.site("s1").disk[harm]("u/q/topic:a"));
      await net.pass(10 * SECOND);
      await untilAllKnow(net, ["topic:a s1", "topic:b s1"]);
      expect(net.logged(/STORE_DAMAGED.*a subscription or membership is lost/)).toHaveLength(1);
    },
  );
}

story(
  "a pattern that many stores share is told once, and an unchanged directory is not told again",
  `${numbered(8)
    .map((n) => `s${n} - r1`)
    .join()}, r1 - hq`,
  async (net) => {
    let told = 0;
    net.network.inspect = ({ from, to, frame }) => {
      if (from === "r1" && to === "hq")
        told += Buffer.from(frame).toString("latin1").split("shared.pattern").length - 1;
      return undefined;
    };
    for (const n of numbered(8)) await net.subscribe(`q@s${n}`, "shared.pattern.*");
    await net.subscribe("other@s1", "shared.pattern.covered");
    expect(told).toBe(1);
    const before = net.network.sentBytes("r1", "hq");
    await net.restart("hq");
    await net.untilLink("hq", "r1", "UP");
    await net.pass(SECOND);
    expect(told).toBe(1);
    expect(net.network.sentBytes("r1", "hq") - before).toBeLessThan(200);
  },
);

story("a large directory crosses a slow line without dropping it", TREE, async (net) => {
  net.network.cut("s1", "r1");
  const hq = await subscriptionsAt(net, "hq");
  await Promise.all(numbered(1500).map((n) => hq.add("q", `${"long-word-".repeat(20)}.${n}`)));
  net.network.shape("s1", "r1", { delayMs: 300, bytesPerSecond: 6250 });
  net.network.heal("s1", "r1");
  await net.untilLink("s1", "r1", "UP");
  const downs = net.logged(/is down/).length;
  await net.until(() => net.keys("s1", PREFIX.directory).length === 1);
  expect(await net.directory("s1")).toHaveLength(1500);
  expect(net.logged(/is down/)).toHaveLength(downs);
});

story("a watch sees what is published while it lasts, and leaves nothing behind", TREE, async (net) => {
  const hq = await net.client("hq");
  const watch = (await net.client("s1")).watch("news.*", { where: "body != 'no'" });
  await untilAllKnow(net, ["topic:news.* s1"]);
  await net.send("hq", "topic:news.uk", ["no", "yes", "unread"]);
  for await (const message of watch) {
    expect([message.topic, message.text()]).toEqual(["news.uk", "yes"]);
    break;
  }
  await untilAllKnow(net, []);
  expect((await hq.publish("news.uk", "")).recipients).toBe(0);
  await net.until(() => [PREFIX.block, "q/tmp."].every((prefix) => net.keys("s1", prefix).length === 0));
});

story("a watch lapses while its site is away, and goes on when that is back", TREE, async (net) => {
  await net.subscribe("q@s1", "durable");
  const watch = (await net.client("s1")).watch("news.*");
  await untilAllKnow(net, ["topic:durable s1", "topic:news.* s1"]);
  for (const [away, back] of [
    [() => net.network.cut("s1", "r1"), () => net.network.heal("s1", "r1")],
    [() => net.site("s1").crash({ silently: false, landed: false }), () => net.site("s1").start()],
  ] as const) {
    away();
    await net.until(async () => (await net.directory("hq")).join() === "topic:durable s1", 10 * SECOND);
    await back();
    await untilAllKnow(net, ["topic:durable s1", "topic:news.* s1"]);
    await net.send("hq", "topic:news.uk", ["again"]);
    expect((await watch.next()).value?.text()).toBe("again");
  }
  await net.until(() => net.keys("s1", "q/tmp.").length === 1);
});

story(
  "what the topology declares cannot be changed at run time",
  [TREE, { nodes: { s1: { queues: { q: { subscribe: "a.{node}" } } } } }],
  async (net) => {
    const s1 = await subscriptionsAt(net, "s1");
    expect(await s1.add("q", "a.s1")).toBe(false);
    await expect(s1.add("q", "a.s1", { group: "g" })).rejects.toMatchObject({ code: "REFUSED" });
    await expect(s1.remove("q", "a.s1")).rejects.toMatchObject({ code: "REFUSED" });
    await expect(s1.add("q", "b", { where: "typ == 1" })).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
    expect(net.sites.flatMap(({ host }) => net.keys(host, PREFIX.directory))).toEqual([]);
    expect(await net.directory("hq")).toEqual(["topic:a.s1 s1"]);
  },
);

story("a subscription that a crash undid does not come back after its removal", "s1 - hq", async (net) => {
  const { disk } = net.site("s1");
  const s1 = await subscriptionsAt(net, "s1");
  disk.syncLatencyMs = () => SECOND;
  const adding = s1.add("q", "news");
  await net.pass(SECOND / 2);
  net.network.cut("s1", "hq");
  net.site("s1").crash({ silently: false, landed: false });
  await net.site("s1").start();
  await adding;
  await s1.remove("q", "news");
  net.network.heal("s1", "hq");
  await net.pass(MINUTE);
  expect(await s1.list()).toEqual([]);
  await untilAllKnow(net, [], 0);
});

const RING = "a - b - c - a";

story(
  "nothing counts as learned while topologies differ, and each node leaves a third for the other to ask",
  [RING, { links: { "c - a": { cost: 5 } } }],
  async (net) => {
    const update = (host: string) => net.restart(host, () => (net.site(host).topology = topologyFor(RING)));
    await net.site("c").stop();
    await update("b");
    const a = await subscriptionsAt(net, "a");
    await a.add("q", "news");
    await net.pass(MINUTE);
    expect(await a.list()).toMatchObject([{ learned: false, waitingFor: ["b"] }]);
    for (const host of ["a", "c"]) await update(host);
    await net.until(async () => (await a.list()).every(({ learned }) => learned), MINUTE);
  },
);
