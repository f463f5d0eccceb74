import { expect, onTestFinished, vi } from "vitest";
import type { Message } from "../../src/client/index.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { numbered } from "../support/messages.js";
import { MINUTE, SECOND, story } from "./story.js";
import type { Settings } from "./story.js";

const HOUR = 60 * MINUTE;

const queue = (q: object): [string, Settings] => ["s1 - hq", { nodes: { hq: { queues: { q } } } }];

story(
  "by default a message has 16 attempts, from a second to two hours apart, and then is a dead letter",
  "s1 - hq",
  async (net) => {
    const timesMs: number[] = [];
    const fail = () => {
      timesMs.push(net.clock.now());
      throw new Error("no such account");
    };
    (await net.client("hq")).consume("q", fail, { onError() {} });
    const { id } = await (await net.client("s1")).send("q@hq", "pay");
    await net.until(() => timesMs.length === 16, 6 * HOUR);
    const waits = timesMs.slice(1).map((ms, index) => Math.floor((ms - timesMs[index]!) / SECOND));
    expect(waits).toEqual([1, 5, 10, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 2700, 3600, 7200]);
    await net.pass(SECOND);
    expect((await net.peek("dead-letters@hq")).map((letter) => letter.toJSON())).toMatchObject([
      {
        id,
        address: "q@hq",
        path: ["s1", "hq"],
        attempt: 16,
        reason: "RETRIES_EXHAUSTED",
        reasonText: expect.stringContaining("no such account"),
      },
    ]);
  },
);

story(
  "a retry blocks no other, shows when it is due, outlasts a power cut, and then goes first",
  "s1 - hq",
  async (net) => {
    const mq = await net.client("hq");
    await net.send("s1", "q@hq", numbered(4));
    for await (const message of mq.receive("q", { limit: 3 }))
      await (message.text() === "1" ? message.retry({ delay: "1h" }) : message.ack());
    await net.reboot("hq");
    const waiting = (await net.peek("q@hq")).find((message) => message.text() === "1");
    expect(waiting?.attempt).toBe(1);
    expect(Math.abs(Number(waiting?.deliverAt) - Date.now() - HOUR)).toBeLessThan(MINUTE);
    expect(await net.queue("q@hq")).toMatchObject({ depth: 2, notDue: 1n });
    await net.pass(HOUR + SECOND);
    expect((await net.drain("q@hq")).messages.map((message) => [message.text(), message.attempt])).toEqual([
      ["1", 2],
      ["3", 1],
    ]);
  },
);

story(
  "retries at all distances come within a moment of their times, from few lanes",
  "s1 - hq",
  async (net) => {
    const delaysMs = Array.from({ length: 400 }, () => net.dice.scale(1, 20 * HOUR));
    const [dueAt, lateMs] = [new Map<string, number>(), [] as number[]];
    const handle = (message: Message) => {
      const due = dueAt.get(message.id);
      if (due !== undefined) return void lateMs.push(net.clock.now() - due);
      dueAt.set(message.id, net.clock.now() + message.json<number>());
      void message.retry({ delay: message.json() });
    };
    (await net.client("hq")).consume("q", handle, { prefetch: 1000 });
    await net.send("hq", "q", delaysMs);
    await net.pass(100);
    expect(net.keys("hq", PREFIX.lane).length).toBeLessThan(200);
    await net.until(() => lateMs.length === 400, 21 * HOUR);
    expect(Math.min(...lateMs)).toBeGreaterThanOrEqual(0);
    expect(Math.max(...lateMs)).toBeLessThan(60);
  },
);

story(
  "a message that crashes its consumer is dead-lettered, and those fetched with it are not",
  "s1 - hq",
  async (net) => {
    const { applications } = net.site("hq");
    await net.send("s1", "q@hq", numbered(30));
    const done = new Set<string>();
    for await (const message of (await net.client("hq")).receive("q")) {
      if (message.text() === "7") {
        net.network.cut("hq", applications);
        net.network.heal("hq", applications);
      } else {
        void message.ack().then(
          () => done.add(message.text()),
          () => {},
        );
      }
      if (message.text() === "29" && !done.has("29") && (await net.queue("dead-letters@hq")).depth > 0) break;
    }
    expect((await net.peek("dead-letters@hq")).map((letter) => [letter.text(), letter.attempt])).toEqual([
      ["7", 16],
    ]);
    expect((await net.queue("q@hq")).depth).toBe(0);
  },
);

story(
  "an attempt counts even if the node goes down with it",
  queue({ retry: { attempts: 2 } }),
  async (net) => {
    await net.send("hq", "q", ["deadly"]);
    const messages = (await net.client("hq")).receive("q");
    for (const attempt of [1, 2]) {
      expect((await messages.next()).value?.attempt).toBe(attempt);
      await net.reboot("hq");
    }
    await net.until(async () => (await net.queue("dead-letters@hq")).depth === 1);
  },
);

story("a consumer gives a message up, or finds it invalid, and says why", "s1 - hq", async (net) => {
  await net.send("s1", "q@hq", ["closed", "garbled", "fine"]);
  for await (const message of (await net.client("hq")).receive("q", { limit: 3 })) {
    if (message.text() === "closed") void message.deadLetter(new Error("account closed"));
    if (message.text() === "garbled") void message.invalid("not JSON");
    void message.ack();
  }
  await net.reboot("hq");
  const letters = [
    ...(await net.peek("dead-letters@hq")),
    ...(await net.drain("invalid-messages@hq")).messages,
  ];
  expect(letters.map((letter) => [letter.text(), letter.reason, letter.reasonText])).toEqual([
    ["closed", "REJECTED", "A consumer of q@hq gave it up: account closed"],
    ["garbled", "INVALID", "A consumer of q@hq found it invalid: not JSON"],
  ]);
  expect((await net.queue("q@hq")).depth).toBe(0);
});

story(
  "a lease runs out, the message goes to another, and a late verdict is refused",
  queue({ lease: "5s" }),
  async (net) => {
    await net.send("hq", "q", ["slow"]);
    const { value: held } = await (await net.client("hq")).receive("q").next();
    const takenAtMs = net.clock.now();
    const { value: again } = await (await net.site("hq").connect()).receive("q").next();
    expect([again?.attempt, Math.round((net.clock.now() - takenAtMs) / SECOND)]).toEqual([2, 5]);
    await net.pass(100);
    await expect(held?.extend()).rejects.toMatchObject({ code: "LEASE_LOST" });
    await expect(held?.ack()).rejects.toMatchObject({ code: "LEASE_LOST" });
    await again?.ack();
    expect((await net.queue("q@hq")).depth).toBe(0);
  },
);

story("a handler that outlasts its lease is warned of, once", queue({ lease: "5s" }), async (net) => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  await net.send("hq", "q", ["slow"]);
  (await net.client("hq")).consume("q", ({ attempt }) =>
    attempt < 3 ? new Promise<void>((resolve) => net.clock.after(6 * SECOND, resolve)) : undefined,
  );
  await net.until(async () => (await net.queue("q@hq")).depth === 0);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("Call extend()"), "HopmqWarning"]]);
});

story("a verdict that crosses the news of its lapse is refused too", queue({ lease: "5s" }), async (net) => {
  net.network.shape("hq", net.site("hq").applications, { delayMs: 400 });
  await net.send("hq", "q", ["slow"]);
  const messages = (await net.client("hq")).receive("q", { prefetch: 1 });
  const { value: held } = await messages.next();
  await net.pass(5300);
  await expect(held?.ack()).rejects.toMatchObject({ code: "LEASE_LOST" });
  expect((await messages.next()).value?.attempt).toBe(2);
});

story("extending keeps one message, and not its neighbour", queue({ lease: "5s" }), async (net) => {
  await net.send("hq", "q", ["kept", "let go"]);
  const messages = (await net.client("hq")).receive("q", { limit: 2 });
  const { value: kept } = await messages.next();
  await messages.next();
  const other = await net.consume("q@hq");
  for (let round = 0; round < 5; round++) await Promise.all([kept?.extend(), net.pass(4 * SECOND)]);
  await Promise.all([kept?.extend("1m"), net.pass(50 * SECOND)]);
  await kept?.ack();
  expect(other.texts).toEqual(["let go"]);
});

story(
  "what a slow consumer has fetched ahead waits for it, but not for one that hangs",
  queue({ lease: "5s" }),
  async (net) => {
    await net.send("hq", "q", numbered(20));
    const seen: string[] = [];
    const messages = (await net.client("hq")).receive("q");
    for await (const message of messages) {
      seen.push(`${message.text()}/${message.attempt}`);
      await net.pass(seen.length === 11 ? 10 * MINUTE : 4 * SECOND);
      void message.ack();
      if (seen.length === 21) break;
    }
    expect(seen).toEqual([
      ...numbered(11).map((body) => `${body}/1`),
      ...numbered(20)
        .slice(10)
        .map((body) => `${body}/2`),
    ]);
  },
);

story(
  "a responder has a request until its deadline, however short the lease",
  queue({ lease: "5s" }),
  async (net) => {
    let runs = 0;
    (await net.client("hq")).reply("q", () => net.pass(MINUTE).then(() => ++runs));
    expect((await (await net.client("s1")).request("q@hq", "?", { timeout: "2m" })).json()).toBe(1);
    await net.pass(5 * MINUTE);
    expect(runs).toBe(1);
  },
);

story(
  "a purge and a limit take what waits for a retry too",
  queue({ max_depth: 3, when_full: "drop-oldest" }),
  async (net) => {
    const mq = await net.client("hq");
    const defer = async (orderKey?: string) => {
      await mq.send("q", "later", { orderKey });
      for await (const message of mq.receive("q", { limit: 1 })) await message.retry({ delay: "1d" });
    };
    for (const orderKey of [undefined, "a", undefined]) await defer(orderKey);
    await mq.send("q", "one too many");
    expect(await net.queue("q@hq")).toMatchObject({ depth: 3, removed: { dropped: 1n } });
    await net.ask("hq", AdminService.method.purgeQueue, { queue: "q" });
    expect([...net.keys("hq", PREFIX.lane), ...net.keys("hq", PREFIX.block)]).toEqual([]);
  },
);
