import { expect } from "vitest";
import { numbered } from "../support/messages.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

story("the time spent at each node comes off a message's life", CHAIN, async (net) => {
  net.network.cut("s1", "r1");
  net.network.cut("r1", "hq");
  const endsAtMs = net.clock.wall() + 10 * MINUTE;
  await net.send("s1", "q@hq", ["short"], { ttl: "5m" });
  await net.send("s1", "q@hq", ["long"], { ttl: "10m" });
  await net.send("s1", "q@hq", ["for ever"]);
  await net.pass(3 * MINUTE);
  net.network.heal("s1", "r1");
  await net.pass(3 * MINUTE);
  expect(await net.queue("to_hq@r1")).toMatchObject({ depth: 2, removed: { expired: 1n } });
  net.network.heal("r1", "hq");
  const { texts, messages } = await net.drain("q@hq");
  expect(texts).toEqual(["long", "for ever"]);
  expect(Math.abs(Number(messages[0]?.expiresAt) - endsAtMs)).toBeLessThan(SECOND);
  expect(messages[1]?.expiresAt).toBeUndefined();
  expect((await net.queue("q@hq")).voided).toEqual({ expired: 1n });
});

story("what expires behind a message that does not is still never delivered", CHAIN, async (net) => {
  await net.send("s1", "q@hq", ["first"]);
  await net.send("s1", "q@hq", numbered(5), { ttl: "1s" });
  await net.send("s1", "q@hq", ["last"]);
  await net.pass(MINUTE);
  expect((await net.drain("q@hq")).texts).toEqual(["first", "last"]);
});

story(
  "time counts while a node is off, and a step of its clock while it runs does not",
  "s1 - hq",
  async (net) => {
    await net.send("hq", "q", ["ten"], { ttl: "10m" });
    await net.send("hq", "q", ["thirty"], { ttl: "30m" });
    net.site("hq").skewMs = DAY;
    await net.pass(2 * MINUTE);
    net.site("hq").crash({ silently: false, landed: false });
    await net.pass(9 * MINUTE);
    await net.site("hq").start();
    await net.pass(2 * SECOND);
    expect(await net.waiting("q@hq")).toEqual(["thirty"]);
  },
);

story("a clock that comes back years out neither ends lives nor prolongs them", "s1 - hq", async (net) => {
  await net.send("hq", "q", ["kept"], { ttl: "10m" });
  for (const years of [+5, -20]) {
    await net.pass(4 * MINUTE);
    await net.restart("hq", () => (net.site("hq").skewMs = years * 365 * DAY));
  }
  await net.pass(MINUTE);
  expect(await net.waiting("q@hq")).toEqual(["kept"]);
  await net.pass(MINUTE + 2 * SECOND);
  expect(await net.waiting("q@hq")).toEqual([]);
});

story("a backlog that keeps expiring does not keep what is alive from leaving", "s1 - hq", async (net) => {
  net.site("s1").disk.syncLatencyMs = () => 30;
  const inbox = await net.consume("q@hq");
  net.network.cut("s1", "hq");
  const sends = [];
  for (let tick = 0; tick < 500; tick++) {
    if (tick === 60) net.network.heal("s1", "hq");
    sends.push(net.send("s1", "q@hq", [tick], { ttl: "1s" }));
    await net.pass(20);
  }
  expect(inbox.count).toBeGreaterThan(100);
  await Promise.all(sends);
});

story("a dead letter does not expire", ["s1 - hq", { nodes: { hq: { max_message: "4B" } } }], async (net) => {
  await net.send("s1", "q@hq", ["too large"], { ttl: "5s" });
  await net.pass(MINUTE);
  expect(await net.waiting("dead-letters@hq")).toEqual(["too large"]);
});
