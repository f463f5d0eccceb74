import { expect, onTestFinished, vi } from "vitest";
import type { Message } from "../../src/client/index.js";
import { LaneRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { Expression } from "../../src/model/expression.js";
import { MAX_BLOCKED_MESSAGES } from "../../src/model/limits.js";
import { MAX_PIECES } from "../../src/queues/positions.js";
import { OrderKeys } from "../../src/queues/order-keys.js";
import { PREFIX } from "../../src/store/keys.js";
import { decodeRecord } from "../../src/store/record.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

/** Bodies such as "a0", whose letter is their key. */
async function sendKeyed(net: Story, bodies: readonly string[]): Promise<void> {
  const mq = await net.client("s1");
  await Promise.all(bodies.map((body) => mq.send("q@hq", body, { orderKey: body[0] })));
}

/** How many ranges are in the record of the one lane at hq. */
function piecesOfLane(net: Story): number | undefined {
  const [key = ""] = net.keys("hq", PREFIX.lane);
  return decodeRecord(key, LaneRecordSchema, net.site("hq").disk.contents.get(key)!)?.positions.length;
}

const ofKey = (key: string, count: number) => numbered(count).map((number) => key + number);

story(
  "each key goes one at a time and in order, through retries, while keys run side by side",
  "s1 - hq",
  async (net) => {
    const keys = ["a", "b", "c", "d"];
    const [running, done] = [new Set<string>(), [] as string[]];
    let [overlaps, most] = [0, 0];
    const handle = async (message: Message) => {
      if (running.has(message.orderKey!)) overlaps++;
      most = Math.max(most, running.add(message.orderKey!).size);
      await net.pass(net.dice.between(1, 50));
      running.delete(message.orderKey!);
      if (net.dice.chance(0.2)) return message.retry({ delay: net.dice.between(0, 200) });
      return void done.push(message.text());
    };
    for (const _ of [1, 2]) (await net.site("hq").connect()).consume("q", handle, { concurrency: 8 });
    await sendKeyed(
      net,
      keys.flatMap((key) => ofKey(key, 40)),
    );
    await net.until(() => done.length === 160);
    for (const key of keys) expect(done.filter((body) => body[0] === key)).toEqual(ofKey(key, 40));
    expect({ overlaps, most }).toEqual({ overlaps: 0, most: 4 });
  },
);

story(
  "a key that waits for a retry holds up no other, however much follows it, and keeps its order through a power cut",
  "s1 - hq",
  async (net) => {
    const followers = ofKey("a", MAX_BLOCKED_MESSAGES + 200);
    const done: string[] = [];
    const handle = (message: Message) =>
      message.text() === "a0" && message.attempt < 3
        ? message.retry({ delay: "10m" })
        : done.push(message.text());
    (await net.client("hq")).consume("q", handle);
    await sendKeyed(net, [...followers, "b0"]);
    await net.until(() => done.length > 0, MINUTE);
    await net.pass(SECOND);
    await net.reboot("hq");
    await sendKeyed(net, ["a-last", "b1"]);
    await net.pass(19 * MINUTE);
    expect(done).toEqual(["b0", "b1"]);
    await net.until(() => done.at(-1) === "a-last");
    expect(done.slice(2)).toEqual([...followers, "a-last"]);
  },
);

story(
  "when a key's message becomes a dead letter, the next has its turn",
  ["s1 - hq", { nodes: { hq: { queues: { q: { retry: { attempts: 2 } } } } } }],
  async (net) => {
    const seen: string[] = [];
    (await net.client("hq")).consume(
      "q",
      (message) => seen.push(message.text()) && message.text() === "a0" && message.retry(),
    );
    await sendKeyed(net, ofKey("a", 3));
    await net.until(() => seen.length === 4);
    expect([seen, await net.waiting("dead-letters@hq")]).toEqual([["a0", "a0", "a1", "a2"], ["a0"]]);
  },
);

story(
  "messages behind busy keys are not looked at again for each send and acknowledgement",
  "hq",
  async (net) => {
    const isFree = vi.spyOn(OrderKeys.prototype, "isFree");
    onTestFinished(() => isFree.mockRestore());
    const bodies = numbered(400).map((number) => "abc"[Number(number) % 3] + number);
    const done: string[] = [];
    const mq = await net.client("hq");
    mq.consume("q", (message) => net.pass(100).then(() => done.push(message.text())), { concurrency: 8 });
    for (const body of bodies) await mq.send("q", body, { orderKey: body[0] });
    await net.until(() => done.length === bodies.length);
    const byKey = (a: string, b: string) => a.charCodeAt(0) - b.charCodeAt(0);
    expect(done.toSorted(byKey)).toEqual(bodies.toSorted(byKey));
    expect(isFree.mock.calls.length).toBeLessThan(30 * bodies.length);
  },
);

story("when a key's message expires while it waits for a retry, the next has its turn", "hq", async (net) => {
  const seen: string[] = [];
  const mq = await net.client("hq");
  mq.consume("q", (message) => seen.push(message.text()) === 1 && message.retry({ delay: "1h" }));
  await mq.send("q", "brief", { orderKey: "a", ttl: 2500 });
  await mq.send("q", "lasting", { orderKey: "a" });
  await net.pass(2600);
  expect(seen).toEqual(["brief", "lasting"]);
});

story(
  "a selective consumer tests each message once, and leaves the rest in order for others",
  "s1 - hq",
  async (net) => {
    const test = vi.spyOn(Expression.prototype, "test");
    onTestFinished(() => test.mockRestore());
    const taken: number[] = [];
    await net.sendApart("hq", "q", numbered(600));
    await net.reboot("hq");
    const even = (await net.client("hq")).consume("q", (message) => taken.push(message.json()), {
      where: "int(body) % 2 == 0",
    });
    await net.until(() => taken.length === 300);
    await net.send("hq", "q", numbered(700).slice(600));
    await net.until(() => taken.length === 350);
    await even.stop();
    expect(taken).toEqual(Array.from({ length: 350 }, (_, index) => 2 * index));
    expect(test).toHaveBeenCalledTimes(700);

    expect(piecesOfLane(net)).toBeLessThanOrEqual(MAX_PIECES + 1);
    await net.reboot("hq");
    const odd = taken.map((number) => String(number + 1));
    expect(await net.waiting("q@hq")).toEqual(odd);
    expect((await net.drain("q@hq")).texts).toEqual(odd);
  },
);

story("a selective consumer that keeps up does not make its lane's record grow", "hq", async (net) => {
  const bodies = numbered(4 * MAX_PIECES + 1);
  await net.send("hq", "q", bodies.slice(0, 1));
  await net.reboot("hq");
  const odd = (await net.client("hq")).consume("q", () => {}, { where: "int(body) % 2 == 1" });
  await net.sendApart("hq", "q", bodies.slice(1, -1), 1, 50);
  await odd.stop();
  expect(piecesOfLane(net)).toBeLessThanOrEqual(MAX_PIECES + 1);
  await net.reboot("hq");
  await net.send("hq", "q", bodies.slice(-1));
  expect((await net.drain("q@hq")).texts).toEqual(bodies.filter((_, index) => index % 2 === 0));
});

story(
  "a selective consumer gets what another gives back, and what comes back from a retry",
  "s1 - hq",
  async (net) => {
    await net.send("hq", "q", ["retried", "abandoned", "unwanted"]);
    const other = await net.site("hq").connect();
    const held = other.receive("q", { limit: 2 });
    const [{ value: retried }] = [await held.next(), await held.next()];
    const taken: string[] = [];
    (await net.client("hq")).consume("q", (message) => taken.push(message.text()), {
      where: "body != 'unwanted'",
    });
    await net.pass(SECOND);
    await retried?.retry();
    await other.close();
    await net.until(() => taken.length === 2);
    expect(taken).toEqual(["abandoned", "retried"]);
  },
);

story("a filter with a mistake is refused", "s1 - hq", async (net) => {
  const messages = (await net.client("hq")).receive("q", { where: "body ==" });
  await expect(messages.next()).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

story("a key that waits for a retry keeps its order when its name moves", "s1 - hq", async (net) => {
  const mq = await net.client("s1");
  const failing = mq.consume("user:alice", (message) => message.retry({ delay: "10m" }));
  await net.pass(SECOND);
  for (const body of ofKey("a", 3)) await mq.send("user:alice", body, { orderKey: "a" });
  await net.pass(SECOND);
  await failing.stop();
  const seen: string[] = [];
  (await net.client("hq")).consume("user:alice", (message) => seen.push(message.text()));
  await net.until(() => seen.length === 3);
  expect(seen).toEqual(ofKey("a", 3));
});
