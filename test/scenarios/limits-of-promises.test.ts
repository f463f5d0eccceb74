import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { SECOND, story } from "./story.js";
import type { Story } from "./story.js";

// What docs/guarantees.md says can go wrong, and that no more than that does.

const CHAIN = "s1 - r1 - hq";

/** The message gets from one node to the next, which forgets it in a restart before it can acknowledge it. */
async function leaveInDoubt(net: Story, from: string, to: string, body: string): Promise<void> {
  net.network.blackhole(to, from, { oneWay: true });
  await net.send("s1", "sales@hq", [body]);
  await net.pass(SECOND);
  net.network.cut(from, to);
  await net.restart(to);
}

story("a destroyed disk loses what it alone held", CHAIN, async (net) => {
  net.network.cut("r1", "hq");
  await net.send("s1", "sales@hq", ["only at r1"]);
  await net.pass(SECOND);
  await leaveInDoubt(net, "s1", "r1", "at s1 too");
  await net.restart("r1", () => net.site("r1").disk.wipe());
  net.network.heal("s1", "r1");
  net.network.heal("r1", "hq");
  expect((await net.drain("sales@hq")).texts).toEqual(["at s1 too"]);
});

story("a restored destination delivers again, unmarked but under the same id", CHAIN, async (net) => {
  const { disk } = net.site("hq");
  await net.send("s1", "sales@hq", ["one"]);
  await net.settle();
  const backup = disk.snapshot();
  const sales = await net.drain("sales@hq");
  await net.restart("hq", () => disk.restore(backup));
  await net.until(() => sales.count === 2);
  expect(sales.messages[1]).toMatchObject({ id: sales.messages[0]?.id, redelivered: false });
});

story("a send that is unanswered while its node is restored is taken twice", CHAIN, async (net) => {
  const { disk, applications } = net.site("s1");
  await net.client("s1");
  const backup = disk.snapshot();
  net.network.blackhole("s1", applications, { oneWay: true });
  const sent = net.send("s1", "sales@hq", ["one"]);
  await net.pass(SECOND);
  await net.restart("s1", () => disk.restore(backup));
  net.network.heal("s1", applications);
  await sent;
  const { texts, messages } = await net.drain("sales@hq");
  expect(texts).toEqual(["one", "one"]);
  expect(messages[0]?.id).not.toBe(messages[1]?.id);
});

story("a message that is purged while a copy is in doubt can still arrive", CHAIN, async (net) => {
  await leaveInDoubt(net, "s1", "r1", "one");
  await net.ask("s1", AdminService.method.purgeQueue, { queue: "to_r1" });
  net.network.heal("s1", "r1");
  expect((await net.drain("sales@hq")).texts).toEqual(["one"]);
  expect((await net.queue("to_r1@s1")).removed).toEqual({ purged: 1n });
  expect((await net.queue("sales@hq")).voided).toEqual({});
});

story(
  "a message that is sent again into a full lane is both delivered and dead-lettered",
  [CHAIN, { links: { "r1 - hq": { max_lane_bytes: "4B", when_full: "dead-letter" } } }],
  async (net) => {
    net.network.cut("r1", "hq");
    await leaveInDoubt(net, "s1", "r1", "one");
    net.network.heal("s1", "r1");
    await net.until(async () => (await net.queue("to_r1@s1")).depth === 0);
    net.network.heal("r1", "hq");
    expect((await net.drain("sales@hq")).texts).toEqual(["one"]);
    expect((await net.drain("dead-letters@r1")).texts).toEqual(["one"]);
  },
);
