import { expect } from "vitest";
import type { SendOptions } from "../../src/client/index.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

story(
  "a delayed message travels at once, and is released on time whatever the clocks say",
  CHAIN,
  async (net) => {
    net.site("r1").skewMs = -3 * DAY;
    net.site("hq").skewMs = 400 * DAY;
    const inbox = await net.consume("q@hq");
    net.network.cut("r1", "hq");
    const sentAtMs = net.clock.now();
    await net.send("s1", "q@hq", ["ten"], { delay: "10m" });
    await net.send("s1", "q@hq", ["five"], { deliverAt: new Date(net.clock.wall() + 5 * MINUTE) });
    await net.send("s1", "q@hq", ["past"], { deliverAt: "2001-01-01T01:00+01:00" });
    await net.pass(MINUTE);
    net.network.heal("r1", "hq");
    await net.settle();
    net.network.cut("r1", "hq");
    await net.until(() => inbox.count === 3);
    expect(inbox.texts).toEqual(["past", "five", "ten"]);
    for (const [index, dueMs] of [5 * MINUTE, 10 * MINUTE].entries())
      expect(inbox.arrivalsMs[index + 1]! - sentAtMs - dueMs).toSatisfy(
        (late: number) => late >= 0 && late < 100,
      );
  },
);

story(
  "a delay of months counts the time for which its node is off, and no step of its clock",
  "s1 - hq",
  async (net) => {
    await net.send("hq", "q", ["due"], { delay: "90d" });
    net.site("hq").skewMs = 200 * DAY;
    await net.pass(2 * MINUTE);
    await net.reboot("hq");
    await net.restart("hq", () => (net.site("hq").skewMs += 90 * DAY - 3 * MINUTE));
    const inbox = await net.consume("q@hq");
    await net.pass(58 * SECOND);
    expect(inbox.count).toBe(0);
    await net.pass(3 * SECOND);
    expect(inbox.texts).toEqual(["due"]);
  },
);

story("messages of one burst that are due apart are none of them early", "s1 - hq", async (net) => {
  const [client, inbox] = [await net.client("hq"), await net.consume("q@hq")];
  const sentAtMs = net.clock.now();
  const delays = Array.from({ length: 300 }, (_, index) => 1000 + (index % 100) * 3);
  await Promise.all(delays.map((delay) => client.send("q", delay, { delay })));
  await net.until(() => inbox.count === delays.length);
  const lateMs = inbox.texts.map((delay, index) => inbox.arrivalsMs[index]! - sentAtMs - Number(delay));
  expect(lateMs.filter((ms) => ms < 0 || ms > 100)).toEqual([]);
});

story("messages that fall due one after another do not wait for a slow disk", "s1 - hq", async (net) => {
  const dueMs = Array.from({ length: 50 }, (_, index) => net.clock.now() + MINUTE + 20 * index);
  for (const at of dueMs) await net.send("hq", "q", ["due"], { delay: at - net.clock.now() });
  await net.reboot("hq");
  net.site("hq").disk.readLatencyMs = () => 50;
  const inbox = await net.consume("q@hq");
  await net.until(() => inbox.count === dueMs.length);
  const lateMs = inbox.arrivalsMs.map((at, index) => at - dueMs[index]!);
  expect(Math.max(...lateMs.slice(10))).toBeLessThan(50);
});

story(
  "a delayed message holds up none in a strict queue, and neither supersedes nor is superseded",
  [
    "s1 - hq",
    {
      nodes: { hq: { queues: { q: { order: "strict", subscribe: "price" } } } },
      topics: { price: { keep: "latest" } },
    },
  ],
  async (net) => {
    await net.send("s1", "topic:price", ["old"]);
    await net.send("s1", "topic:price", ["tomorrow's"], { delay: "1m" });
    await net.send("s1", "topic:price", ["today's"]);
    await net.pass(2 * MINUTE);
    expect((await net.drain("q@hq")).texts).toEqual(["today's", "tomorrow's"]);
  },
);

story("a delayed message for a name that is not bound follows it once it is due", CHAIN, async (net) => {
  const inbox = await net.consume("inbox@hq");
  await net.send("s1", "user:ann", ["call"], { delay: "2m" });
  await net.reboot("s1");
  await (await net.client("hq")).bind("user:ann", "inbox");
  await net.pass(MINUTE);
  expect(inbox.count).toBe(0);
  await net.pass(MINUTE + SECOND);
  expect(inbox.texts).toEqual(["call"]);
});

story("a time to live counts from the send, delay or not", "s1 - hq", async (net) => {
  await net.send("s1", "q@hq", ["gone"], { delay: "1m", ttl: "2m" });
  await net.pass(2 * MINUTE + 2 * SECOND);
  expect(await net.queue("q@hq")).toMatchObject({ depth: 0, removed: { expired: 1n } });
});

story(
  "a dead letter waits for no time",
  ["s1 - hq", { nodes: { hq: { max_message: "4B" } } }],
  async (net) => {
    await net.send("s1", "q@hq", ["too large"], { delay: "1d" });
    expect((await net.drain("dead-letters@hq")).texts).toEqual(["too large"]);
  },
);

story("times that make no sense are refused", "s1 - hq", async (net) => {
  const mistakes: [SendOptions, RegExp][] = [
    [{ delay: -1 }, /must be a duration/],
    [{ delay: NaN }, /must be a duration/],
    [{ delay: Infinity }, /at most 36500d/],
    [{ delay: "1m", deliverAt: 0 }, /one or the other/],
    [{ delay: "1m", ttl: "1m" }, /expire before it is due/],
    [{ deliverAt: "2030-06-01T09:00" }, /with its offset/],
    [{ deliverAt: "2030-02-30T09:00Z" }, /is not a time/],
    [{ deliverAt: new Date(NaN) }, /is not a time/],
  ];
  for (const [options, complaint] of mistakes)
    await expect(net.send("s1", "q", [""], options)).rejects.toThrow(complaint);
});
