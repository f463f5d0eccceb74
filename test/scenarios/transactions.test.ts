import { expect } from "vitest";
import type { Client, Message, Transaction } from "../../src/client/index.js";
import { MAX_TRANSACTION_MESSAGES } from "../../src/model/limits.js";
import { MiB } from "../../src/model/units.js";
import { PREFIX } from "../../src/store/keys.js";
import { padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const LIMITED = { nodes: { mq1: { queues: { small: { max_depth: 2 } } } } };

/** Sends the bodies to a queue of mq1, and has a client hold them. */
async function hold(net: Story, client: Client, bodies: string[], queue = "in"): Promise<Message[]> {
  await net.send("mq1", queue, bodies);
  const held: Message[] = [];
  for await (const message of client.receive(queue, { limit: bodies.length, prefetch: bodies.length }))
    held.push(message);
  return held;
}

const codeOf = (outcome: Promise<unknown>) =>
  outcome.then(
    () => "done",
    ({ code }) => code,
  );

story(
  "a transaction acknowledges and sends to any address, and says which ids it gave",
  "mq1 - mq2",
  async (net) => {
    const client = await net.client("mq1");
    await net.subscribe("news@mq2", "news.*");
    const held = await hold(net, client, ["a", "b"]);
    const reused = Buffer.from("one");
    const sent = await client.transaction((tx) => {
      for (const message of [...held, ...held]) tx.ack(message);
      tx.send("out@mq2", reused);
      reused.fill("x");
      tx.publish("news.eu", "two");
      tx.send("out@mq2", "three", { headers: { n: "3" } });
      tx.publish("nobody.listens", "four");
    });
    await Promise.all(held.map((message) => message.retry()));
    const [out, news] = [await net.drain("out@mq2"), await net.drain("news@mq2")];
    expect([out.texts, news.texts]).toEqual([["one", "three"], ["two"]]);
    expect(sent.slice(0, 3).map(({ id }) => id)).toEqual(
      [out.messages[0], news.messages[0], out.messages[1]].map((each) => each?.id),
    );
    expect(sent.map(({ recipients }) => recipients)).toEqual([1, 1, 1, 0]);
    expect((await net.queue("in@mq1")).depth).toBe(0);
  },
);

story(
  "a refused transaction does nothing, and spares those that travelled with it",
  ["mq1", LIMITED],
  async (net) => {
    const client = await net.client("mq1");
    const held = await hold(net, client, ["0", "1", "2", "3"]);
    const extras = [["small"], ["small", "small"], ["q@nowhere"], ["small"]];
    const outcomes = held.map((message, index) =>
      client.transaction((tx) => {
        tx.ack(message);
        for (const to of ["out", ...extras[index]!]) tx.send(to, message.body);
      }),
    );
    expect(await Promise.all(outcomes.map(codeOf))).toEqual(["done", "QUEUE_FULL", "UNKNOWN_NODE", "done"]);
    expect([await net.waiting("out@mq1"), await net.waiting("small@mq1")]).toEqual([
      ["0", "3"],
      ["0", "3"],
    ]);
    await held[1]!.ack();
    await held[2]!.retry();
    expect((await net.drain("in@mq1")).texts).toEqual(["2"]);
  },
);

story(
  "filters and typed queues judge the right messages when one in the middle is refused",
  [
    "mq1",
    {
      nodes: {
        mq1: {
          queues: { picky: { subscribe: { topic: "n", where: "body > 1" }, accept: { where: "body < 4" } } },
        },
      },
    },
  ],
  async (net) => {
    const client = await net.client("mq1");
    await Promise.allSettled(
      [0, 2, 1, 3, 4].map((body) =>
        client.transaction((tx) => {
          tx.publish("n", body);
          if (body === 2) tx.send("q@nowhere", body);
        }),
      ),
    );
    expect([await net.waiting("picky@mq1"), await net.waiting("invalid-messages@mq1")]).toEqual([
      ["3"],
      ["4"],
    ]);
  },
);

story(
  "a message may take the place of the one that it acknowledges in a full queue",
  ["mq1", LIMITED],
  async (net) => {
    const client = await net.client("mq1");
    const [first] = await hold(net, client, ["a", "b"], "small");
    const replace = (...bodies: string[]) =>
      client.transaction((tx) => {
        tx.ack(first!);
        for (const body of bodies) tx.send("small", body);
      });
    expect([await codeOf(replace("c", "d")), await codeOf(replace("c"))]).toEqual(["QUEUE_FULL", "done"]);
    expect((await net.queue("small@mq1")).depth).toBe(2);
  },
);

story("one lease that has run out refuses the whole", "mq1", async (net) => {
  const client = await net.client("mq1");
  const [kept, lost] = await hold(net, client, ["kept", "lost"]);
  const outcome = client.transaction(async (tx) => {
    tx.ack(kept!);
    tx.ack(lost!);
    tx.send("out", "sum");
    await kept!.extend("5m");
    await net.pass(40 * SECOND);
  });
  expect(await codeOf(outcome)).toBe("LEASE_LOST");
  expect((await net.queue("in@mq1")).depth).toBe(2);
  await client.transaction((tx) => [tx.ack(kept!), tx.send("out", "kept alone")]);
  expect([await net.waiting("in@mq1"), await net.waiting("out@mq1")]).toEqual([["lost"], ["kept alone"]]);
});

story(
  "a message from before a restart cannot be acknowledged, whoever has its tag now",
  "mq1",
  async (net) => {
    const client = await net.client("mq1");
    const [old] = await hold(net, client, ["a"]);
    await net.reboot("mq1");
    const other = await net.site("mq1").connect();
    await other.receive("in").next();
    expect(await codeOf(client.transaction((tx) => [tx.ack(old!), tx.send("out", "a")]))).toBe("LEASE_LOST");
    expect(await net.queueNames("mq1")).not.toContain("out@mq1");
  },
);

story("each step happens exactly once through power cuts", "mq1 - mq2", async (net) => {
  const bodies = padded(300, 4);
  await net.send("mq1", "in", bodies);
  const client = await net.client("mq1");
  const step = (message: Message) =>
    client.transaction((tx) => {
      tx.ack(message);
      for (const to of ["left", "right@mq2"]) tx.send(to, message.body);
    });
  client.consume("in", step, { concurrency: 4, onError() {} });
  for (let cuts = 0; cuts < 12; cuts++) {
    const before = net.keys("mq1", PREFIX.block).length;
    await net.until(() => net.keys("mq1", PREFIX.block).length > before);
    await net.pass(net.dice.random() * 6);
    await net.reboot("mq1");
    if ((await net.queue("in@mq1")).depth === 0)
      await net.send("mq1", "in", [bodies[bodies.push(`more ${cuts}`) - 1]]);
  }
  await net.until(async () => (await net.queue("in@mq1")).depth === 0);
  for (const queue of ["left@mq1", "right@mq2"])
    expect((await net.drain(queue)).texts.sort()).toEqual(bodies.toSorted());
});

story(
  "transactions of one tick share a bundle, and idempotency keys hold across them",
  "mq1",
  async (net) => {
    const client = await net.client("mq1");
    const send = (body: string, priority?: number) =>
      client.transaction((tx) => tx.send("out", body, { idempotencyKey: body, priority }));
    const sent = (await Promise.all([send("a"), send("b"), send("c"), send("b", 4), send("a")])).flat();
    expect(sent.map(({ duplicate }) => duplicate)).toEqual([false, false, false, true, true]);
    expect([sent[3]?.id, sent[4]?.id]).toEqual([sent[1]?.id, sent[0]?.id]);
    expect([await net.waiting("out@mq1"), net.keys("mq1", PREFIX.block).length]).toEqual([
      ["a", "b", "c"],
      1,
    ]);
  },
);

story("a function that throws, or hides a bad step, has no effect", "mq1", async (net) => {
  const client = await net.client("mq1");
  const [message] = await hold(net, client, ["a"]);
  let escaped: Transaction | undefined;
  const attempt = (last: (tx: Transaction) => unknown) =>
    client.transaction((tx) => {
      (escaped = tx).ack(message!);
      tx.send("out", "a");
      return last(tx);
    });
  await expect(attempt(() => Promise.reject(new Error("mine")))).rejects.toThrow("mine");
  expect(() => escaped?.send("out", "late")).toThrow("is over");
  const hiding = (step: (tx: Transaction) => void) =>
    codeOf(attempt(async (tx) => (async () => step(tx))().catch(() => {})));
  expect(await hiding((tx) => tx.send("no address!", ""))).toBe("BAD_ADDRESS");
  expect(await hiding((tx) => tx.send("out", new Blob(["x"])))).toBe("BAD_ARGUMENT");
  expect(await hiding((tx) => tx.send("out", Buffer.alloc(16 * MiB)))).toBe("TOO_LARGE");
  expect(
    await hiding((tx) => padded(MAX_TRANSACTION_MESSAGES, 1).forEach((body) => tx.send("out", body))),
  ).toBe("TOO_LARGE");
  await message!.ack();
  expect(await codeOf(attempt(() => {}))).toBe("BAD_ARGUMENT");
  expect(await net.queueNames("mq1")).not.toContain("out@mq1");
});

story(
  "a handler that does not await its transaction cannot acknowledge ahead of it, and closing waits",
  "mq1",
  async (net) => {
    await net.send("mq1", "in", ["a"]);
    const client = await net.site("mq1").connect();
    await new Promise<void>((begun) =>
      client.consume("in", (message) => {
        void client.transaction(async (tx) => {
          tx.ack(message);
          begun();
          await net.pass(SECOND);
          tx.send("out", message.body);
        });
      }),
    );
    await net.pass(SECOND / 2);
    expect((await net.queue("in@mq1")).depth).toBe(1);
    await client.close();
    expect([await net.waiting("in@mq1"), await net.waiting("out@mq1")]).toEqual([[], ["a"]]);
  },
);

story(
  "no consumer is served between what a transaction acknowledges and what it sends",
  "mq1",
  async (net) => {
    const client = await net.client("mq1");
    await client.send("in", "first", { orderKey: "k", priority: 9 });
    await client.send("in", "low", { orderKey: "k", priority: 0 });
    const { value: first } = await client.receive("in", { limit: 1 }).next();
    const inbox = await net.consume("in@mq1");
    await net.pass(SECOND);
    await client.transaction((tx) => {
      tx.ack(first!);
      tx.send("in", "other", { priority: 0 });
      tx.send("in", "high", { orderKey: "k", priority: 9 });
    });
    await net.until(() => inbox.count === 3);
    expect(inbox.texts).toEqual(["high", "other", "low"]);
  },
);

story(
  "a transaction may be empty, and a key that was used leaves out only its message",
  "mq1",
  async (net) => {
    const client = await net.client("mq1");
    expect(await client.transaction(() => {})).toEqual([]);
    const sent = await client.transaction((tx) => {
      tx.send("out", "one", { idempotencyKey: "k" });
      tx.send("out", "again", { idempotencyKey: "k", priority: 9 });
      tx.send("out", "two");
    });
    expect(sent.map(({ duplicate }) => duplicate)).toEqual([false, true, false]);
    expect(await net.waiting("out@mq1")).toEqual(["one", "two"]);
  },
);
