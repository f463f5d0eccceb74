import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { ConfirmationService } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { regions } from "./backup-routes.js";
import { CHAIN, damage, destroy, keeping, rebuild, reconciled, strand } from "./reconciling.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

function replay(net: Story, host: string, order: { sinceMs?: bigint; dryRun?: boolean } = {}) {
  return net.ask(host, ConfirmationService.method.replay, { queue: "sales@hq", order, waitMs: 1000 });
}

story(
  "R2: what a destroyed node held arrives by the backup route",
  regions(["s1"], keeping("1h", { order: "strict" })),
  async (net) => {
    const inbox = await net.consume("sales@hq");
    await net.sendApart("s1", "sales@hq", ["a"], 1, 100);
    await strand(net, ["b", "c"]);
    destroy(net, "r1");
    await net.send("s1", "sales@hq", ["d"]);
    await net.until(() => inbox.count === 4, 30 * SECOND);
    expect(inbox.texts).toEqual(["a", "b", "c", "d"]);
    expect(inbox.messages.map(({ redelivered }) => redelivered)).toEqual([false, true, true, false]);
    expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-4", "r1 is silent"]);
  },
);

story("R2: or by the rebuilt node, and only that is sent again", [CHAIN, keeping("1h")], async (net) => {
  const bodies = padded(40, 10);
  await net.sendApart("s1", "sales@hq", bodies.slice(0, 30), 3, 50);
  await strand(net, bodies.slice(30));
  destroy(net, "r1");
  await net.reboot("s1");
  await rebuild(net);
  await net.until(async () => (await net.queue("sales@hq")).depth === 40, 15 * SECOND);
  expect(await net.waiting("sales@hq")).toEqual(bodies);
  await net.pass(MINUTE);
  expect(net.logged(/Sending again|MESSAGES_LOST/)).toEqual([expect.stringContaining("numbers 31-40 of")]);
});

story(
  "publications and messages for a service are kept too",
  [CHAIN, keeping("1h", { subscribe: "sold", provide: { service: "till" } })],
  async (net) => {
    await net.untilKnown("s1", "service:till", "sales@hq up");
    await strand(net, ["a"], "topic:sold");
    await strand(net, ["b"], "service:till");
    destroy(net, "r1");
    await rebuild(net);
    await net.until(async () => (await net.queue("sales@hq")).depth === 2);
    expect(await reconciled(net)).toEqual(["s1 *: arrived 1", "s1 service:till: arrived 1"]);
  },
);

story("a block that is damaged on the way is sent again", [CHAIN, keeping("0s")], async (net) => {
  await strand(net, ["a"]);
  await net.restart("r1", () => damage(net, "r1", PREFIX.block));
  net.network.heal("r1", "hq");
  await net.until(async () => (await net.queue("sales@hq")).depth === 1, MINUTE);
  expect(await reconciled(net)).toEqual(["s1 sales: arrived 1"]);
});

story(
  "a restored destination gets what it lacks, with no traffic and nobody asking",
  [CHAIN, keeping("1h")],
  async (net) => {
    await net.sendApart("s1", "sales@hq", ["a"], 1, SECOND);
    const backup = net.site("hq").disk.snapshot();
    await net.sendApart("s1", "sales@hq", ["b", "c"]);
    await net.pass(2 * MINUTE);
    net.network.cut("s1", "r1");
    await net.restart("hq", () => net.site("hq").disk.restore(backup));
    await net.pass(MINUTE);
    net.network.heal("s1", "r1");
    await net.until(async () => (await net.queue("sales@hq")).depth === 3, 30 * SECOND);
    expect(await net.waiting("sales@hq")).toEqual(["a", "b", "c"]);
  },
);

story(
  "copies stay until they are confirmed, and for their time after",
  [CHAIN, keeping("1m")],
  async (net) => {
    await strand(net, ["a", "b"]);
    await net.pass(3 * MINUTE);
    net.network.heal("r1", "hq");
    await net.settle();
    await net.pass(55 * SECOND);
    await net.restart("s1");
    expect(net.keys("s1", PREFIX.block)).toHaveLength(2);
    await net.until(() => net.keys("s1", PREFIX.block).length === 0, 30 * SECOND);
    await net.until(() => net.keys("s1", PREFIX.ownFlow).length === 0, MINUTE);
  },
);

story(
  "confirmed copies make way before a send is refused",
  [CHAIN, { nodes: { ...keeping("7d").nodes, s1: { max_disk: "200KiB" } } }],
  async (net) => {
    await net.sendApart("s1", "sales@hq", padded(60, 10_000), 1, 4 * SECOND);
    expect(net.logged(/lets go of confirmed copies/, "s1")).not.toEqual([]);
    expect(net.keys("s1", PREFIX.block).length).toBeGreaterThan(10);
  },
);

story(
  "what the origin has purged stays purged, though its void is lost",
  [CHAIN, keeping("1h")],
  async (net) => {
    const pause = (paused: boolean) =>
      net.ask("s1", AdminService.method.setLinkPaused, { peer: "r1", paused });
    await pause(true);
    await net.send("s1", "sales@hq", ["mistake"]);
    await net.ask("s1", AdminService.method.purgeQueue, { queue: "to_r1" });
    await pause(false);
    await strand(net, ["a"]);
    destroy(net, "r1");
    await rebuild(net);
    await net.pass(MINUTE);
    expect(await reconciled(net)).toEqual(["s1 sales: arrived 2; purged 1"]);
    expect((await replay(net, "s1")).replayed).toEqual({ s1: 1n });
  },
);

story(
  "replay delivers kept messages again, in order, marked and with their ids",
  [`s2 - r1, ${CHAIN}`, keeping("1h")],
  async (net) => {
    const inbox = await net.consume("sales@hq");
    await net.send("s1", "sales@hq", ["a", "b"]);
    await net.restart("s1");
    await net.pass(MINUTE);
    await net.send("s1", "sales@hq", ["c"]);
    await net.send("s1", "other@hq", ["other"]);
    await net.site("s2").stop();
    await net.until(() => inbox.count === 3);

    expect(await replay(net, "hq", { dryRun: true })).toMatchObject({ replayed: { s1: 3n }, silent: ["s2"] });
    await replay(net, "hq");
    await net.until(() => inbox.count === 6);
    const [first, again] = [inbox.messages.slice(0, 3), inbox.messages.slice(3)];
    expect(again.map(({ id, redelivered }) => [id, redelivered])).toEqual(first.map(({ id }) => [id, true]));

    await replay(net, "s1", { sinceMs: 30_000n });
    await net.pass(MINUTE);
    expect(inbox.texts.slice(6)).toEqual(["c"]);
  },
);

story(
  "a replay that finds a link down does not begin when it is back",
  [CHAIN, keeping("1h")],
  async (net) => {
    await net.sendApart("s1", "sales@hq", ["a"], 1, SECOND);
    net.network.cut("s1", "r1");
    expect((await replay(net, "hq")).silent).toEqual(["s1"]);
    await net.pass(MINUTE);
    net.network.heal("s1", "r1");
    await net.pass(MINUTE);
    expect(await net.waiting("sales@hq")).toEqual(["a"]);
  },
);

story("replay says so if nothing is kept for a queue", CHAIN, async (net) => {
  await expect(replay(net, "s1")).rejects.toThrow(/gives sales@hq no keep_at_origin/);
});

story(
  "copies go no faster than a lane that drops its oldest takes them",
  [CHAIN, { ...keeping("1h"), links: { "s1 - r1": { max_lane_bytes: "3KB", when_full: "drop-oldest" } } }],
  async (net) => {
    const bodies = padded(30, 1000);
    await net.sendApart("s1", "sales@hq", bodies, 1, 50);
    destroy(net, "hq");
    await net.site("hq").start();
    await net.until(async () => (await net.queue("sales@hq")).depth === 30, MINUTE);
    await replay(net, "s1");
    await net.settle();
    expect(await net.waiting("sales@hq")).toEqual([...bodies, ...bodies]);
  },
);

story(
  "copies do not wait for a message that has none and stays away",
  regions(["s1"], keeping("0s")),
  async (net) => {
    await strand(net, ["unkept"], "a@hq,b@hq");
    destroy(net, "r1");
    await net.send("s1", "sales@hq,b@hq", ["kept"]);
    await net.until(() => net.keys("s1", PREFIX.block).length === 0, 2 * MINUTE);
    expect(await reconciled(net)).toEqual(["s1 *: arrived 2; on-the-way 1", "r1 is silent"]);
  },
);

story("copies outlive the damaged record of their flow", [CHAIN, keeping("1h")], async (net) => {
  await strand(net, ["a"]);
  destroy(net, "r1");
  await net.restart("s1", () => damage(net, "s1", PREFIX.ownFlow));
  await rebuild(net);
  await net.until(async () => (await net.queue("sales@hq")).depth === 1, MINUTE);
});

story(
  "a replay reaches only its own queue, of several that a message was for",
  [CHAIN, keeping("1h")],
  async (net) => {
    await net.send("s1", "sales@hq,other@hq", ["a"]);
    await replay(net, "s1");
    await net.settle();
    expect([await net.waiting("sales@hq"), await net.waiting("other@hq")]).toEqual([["a", "a"], ["a"]]);
  },
);
