import { expect, test } from "vitest";
import type { Message } from "../../src/client/index.js";
import { startSites } from "../support/memory-sites.js";
import { failure, numbered, sendAll, take, takeTexts } from "../support/messages.js";

async function withWaiting(count: number) {
  const sites = await startSites();
  const mq = await sites.connect();
  await sendAll(mq, "q", numbered(count));
  return { sites, mq };
}

async function next(messages: AsyncIterator<Message, undefined>) {
  return (await messages.next()).value!;
}

function seen(message: Message) {
  return [message.text(), message.attempt, message.redelivered];
}

test("a receiver that comes first waits for its messages", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  const receiving = takeTexts(mq, "q", 2);
  await sites.pass(120_000);
  await sendAll(mq, "q", ["a", "b"]);
  expect(await receiving).toEqual(["a", "b"]);
});

test("prefetch bounds what is unacknowledged, and each ack lets one more come", async () => {
  const { sites, mq } = await withWaiting(10);
  const first = await next(mq.receive("q", { prefetch: 3 }));
  expect(await sites.queue("q@mq1")).toMatchObject({ depth: 10, inFlight: 3 });
  await first.ack();
  expect(await sites.queue("q@mq1")).toMatchObject({ depth: 9, inFlight: 3 });
});

test("break keeps the acks that were not awaited, and gives back the rest unmarked", async () => {
  const { sites, mq } = await withWaiting(10);
  for await (const message of mq.receive("q")) {
    void message.ack();
    if (message.text() === "3") break;
  }
  expect(await sites.queue("q@mq1")).toEqual({ depth: 6, inFlight: 0, consumers: 0 });
  expect((await take(mq, "q", 1)).map(seen)).toEqual([["4", 1, false]]);
});

test("a message may be acknowledged after its loop, and the next loop carries on behind it", async () => {
  const { sites, mq } = await withWaiting(3);
  const held: Message[] = [];
  while (held.length < 2) {
    for await (const message of mq.receive("q")) if (held.push(message)) break;
  }
  expect(held.map((message) => message.text())).toEqual(["0", "1"]);
  await Promise.all(held.map((message) => message.ack()));
  expect(await sites.queue("q@mq1")).toEqual({ depth: 1, inFlight: 0, consumers: 0 });
});

test("limit fetches no more than it gives", async () => {
  const { sites, mq } = await withWaiting(10);
  await next(mq.receive("q", { limit: 2 }));
  expect(await sites.queue("q@mq1")).toMatchObject({ inFlight: 2 });
  expect(await take(mq, "q", 0)).toEqual([]);
});

test.each(["before the loop", "while it waits", "while the node is away"])(
  "a signal ends the loop quietly, %s",
  async (when) => {
    const { sites, mq } = await withWaiting(0);
    const stop = new AbortController();
    if (when === "before the loop") stop.abort();
    const waiting = mq.receive("q", { signal: stop.signal }).next();
    await sites.pass(100);
    if (when === "while the node is away") sites.crash("mq1");
    await sites.pass(100);
    stop.abort();
    expect(await waiting).toEqual({ done: true, value: undefined });
  },
);

test("retry brings a message back, marked, and the first verdict stands", async () => {
  const { sites, mq } = await withWaiting(2);
  const messages = mq.receive("q", { prefetch: 1 });
  const first = await next(messages);
  await Promise.all([first.retry({ delay: 0 }), first.ack()]);
  const again = await next(messages);
  expect([again.id, ...seen(again)]).toEqual([first.id, "0", 2, true]);
  await Promise.all([again.ack(), again.retry()]);
  expect(await sites.queue("q@mq1")).toMatchObject({ depth: 1 });
});

test("competing consumers share a queue, and each message goes to one", async () => {
  const { sites, mq } = await withWaiting(0);
  const shares: string[][] = [[], [], []];
  for (const share of shares) (await sites.connect()).consume("q", (message) => share.push(message.text()));
  await sites.pass(100);
  await sendAll(mq, "q", numbered(300));
  await sites.until(() => shares.flat().length >= 300);
  expect(shares.flat().sort()).toEqual(numbered(300).sort());
  for (const share of shares) expect(share.length).toBeGreaterThan(50);
});

test("what a vanished consumer held goes to another, marked", async () => {
  const { sites, mq } = await withWaiting(2);
  await next(mq.receive("q", { prefetch: 1 }));
  sites.network.kill("app", { silently: true });
  expect((await take(await sites.connect(), "q", 2)).map(seen)).toEqual([
    ["1", 1, false],
    ["0", 2, true],
  ]);
});

test("a loop goes on through a crash of the node, and an ack that came too late says so", async () => {
  const { sites, mq } = await withWaiting(3);
  const messages = mq.receive("q", { prefetch: 2 });
  const [first, second] = [await next(messages), await next(messages)];
  await sites.restart("mq1");
  await expect(first.ack()).rejects.toEqual(failure("UNREACHABLE", "will be delivered again"));
  // Vitest fails the run on an unhandled rejection.
  void second.ack();
  expect([await next(messages), await next(messages)].map(seen)).toEqual([
    ["0", 2, true],
    ["1", 2, true],
  ]);
});

test("an ack that the node never confirmed is in doubt", async () => {
  const { sites, mq } = await withWaiting(1);
  const message = await next(mq.receive("q"));
  sites.disk("mq1").failNextWrite(true);
  await expect(message.ack()).rejects.toEqual(failure("OUTCOME_UNKNOWN"));
});

test("mistakes are refused before anything is received", async () => {
  const { mq } = await withWaiting(1);
  for (const options of [{ prefetch: 0 }, { limit: -1 }, { signal: {} }, { prefech: 1 }]) {
    expect(() => mq.receive("q", options as never)).toThrow(failure("BAD_ARGUMENT"));
  }
  expect(() => mq.receive("a b")).toThrow(failure("BAD_ADDRESS"));
  await expect(take(mq, "to_mq2", 1)).rejects.toEqual(failure("BAD_ADDRESS", "queue peek"));
});
