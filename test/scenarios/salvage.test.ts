import { expect } from "vitest";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { bodyOf } from "../simulation/bodies.js";
import { failure, numbered, take } from "../support/messages.js";
import { destroy, keeping, rebuild, reconciled, strand } from "./reconciling.js";
import { fileFrom, restoreAt, salvageAt, sendLarge } from "./recovery.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const CHAIN = "mq1 - mq2 - mq3";

const untilDepth = (net: Story, address: string, depth: number) =>
  net.until(async () => (await net.queue(address).catch(() => undefined))?.depth === depth);

story(
  "a backup that is taken under load restores to one moment, and its messages arrive once",
  CHAIN,
  async (net) => {
    const inbox = await net.consume("orders@mq3");
    net.network.shape("mq2", "mq3", { bytesPerSecond: 1_000_000 });
    const bodies = padded(300, 20_000);
    const sending = net.sendApart("mq1", "orders@mq3", bodies, 2);
    await net.until(async () => (await net.queue("to_mq3@mq2")).depth > 250);
    await sendLarge(net, "mq2", "scans@mq2", bodyOf(1, 100_000));
    const backup = await fileFrom(net, "mq2");
    await sending;
    await net.settle();

    await net.site("mq2").stop();
    await expect(restoreAt(net, "mq2", backup.slice(0, -1))).rejects.toEqual(
      failure("BAD_ARGUMENT", "cut short"),
    );
    await expect(net.site("mq2").start()).rejects.toEqual(failure("STORE_DAMAGED", "never finished"));
    expect(await restoreAt(net, "mq2", backup)).toBeGreaterThan(200);
    await net.site("mq2").start();
    await net.settle();
    expect(inbox.texts).toEqual(bodies);
    expect([(await net.queue("scans@mq2")).depth, net.logged(/STORE_DAMAGED/)]).toEqual([1, []]);

    await net.restart("mq1", () =>
      expect(restoreAt(net, "mq1", backup)).rejects.toEqual(failure("STORE_FOREIGN", "the backup is of mq2")),
    );
  },
);

story("what a dead node was carrying goes on through any other, and arrives once", CHAIN, async (net) => {
  net.network.cut("mq2", "mq3");
  await net.sendApart("mq1", "orders@mq3", numbered(20), 2);
  await sendLarge(net, "mq1", "scans@mq3", bodyOf(1, 100_000));
  await untilDepth(net, "to_mq2@mq1", 0);
  const [, , block] = net.keys("mq2", PREFIX.block);
  net.site("mq2").disk.corrupt(block);
  net.site("mq2").disk.drop(net.keys("mq2", `${PREFIX.entry}orders`)[4]);
  const remains = destroy(net, "mq2");

  expect(await salvageAt(net, "mq3", "mq2", remains)).toMatchObject({
    onward: 17,
    lost: 4,
    damage: [
      expect.stringContaining("The block of messages mq1."),
      "The lane orders@mq3/4 has lost 2 messages.",
    ],
  });
  net.network.heal("mq2", "mq3");
  await net.site("mq2").start();
  for (const host of ["mq2", "mq1"]) await salvageAt(net, host, "mq2", remains);
  const inbox = await net.drain("orders@mq3");
  expect(inbox.texts).toEqual(numbered(20).filter((text) => !["4", "5", "8", "9"].includes(text)));
  expect((await net.queue("scans@mq3")).depth).toBe(1);
});

story(
  "a dead node's own queues are filled again, however often and through whichever node",
  CHAIN,
  async (net) => {
    await net.subscribe("orders@mq3", "orders.*");
    await net.send("mq1", "orders@mq3", ["done", "dead", "begun", "waiting"]);
    await net.settle();
    await net.send("mq1", "topic:orders.eu", ["published"]);
    await net.settle();
    await net.send("mq3", "orders", ["local"]);
    await net.send("mq3", "ordres", ["moved"]);
    await net.ask("mq3", CleaningService.method.moveMessages, { queue: "ordres", to: "orders" });
    const client = await net.site("mq3").connect();
    const received = [];
    for await (const message of client.receive("orders", { limit: 3 })) {
      received.push(message);
      if (received.length === 1) await message.ack();
      if (received.length === 2) await message.deadLetter("no");
      if (received.length === 3) await message.retry({ delay: "1h" });
    }
    await client.close();
    const remains = destroy(net, "mq3");
    await net.site("mq3").start();

    expect(await salvageAt(net, "mq3", "mq3", remains)).toMatchObject({ local: 5, deadLetters: 1, lost: 0 });
    await salvageAt(net, "mq3", "mq3", remains);
    await salvageAt(net, "mq2", "mq3", remains);
    const { messages, texts } = await net.drain("orders@mq3");
    expect(texts).toEqual(["begun", "waiting", "published", "local", "moved"]);
    expect(messages[0]).toMatchObject({ id: received[2].id, redelivered: true, path: ["mq1", "mq2", "mq3"] });
    expect(messages[2]).toMatchObject({ topic: "orders.eu", redelivered: true });
    expect(await net.peek("dead-letters@mq3")).toMatchObject([{ id: received[1].id, reason: "REJECTED" }]);

    // The numbers that were made up for the last three belong to no flow of mq1's.
    await net.send("mq1", "orders@mq3", ["next"]);
    await net.until(() => messages.length === 6, SECOND);
  },
);

story("a salvage on top of a backup adds only what the backup lacks", CHAIN, async (net) => {
  await net.sendApart("mq1", "orders@mq3", numbered(4));
  await net.settle();
  const backup = await fileFrom(net, "mq3");
  await net.sendApart("mq1", "orders@mq3", ["4", "5"]);
  await net.settle();
  const remains = destroy(net, "mq3");
  await restoreAt(net, "mq3", backup);
  await net.site("mq3").start();

  await salvageAt(net, "mq3", "mq3", remains);
  expect(await net.waiting("orders@mq3")).toEqual(numbered(6));
  await take(await net.client("mq3"), "orders", 6);
  await untilDepth(net, "orders@mq3", 0);
  await salvageAt(net, "mq3", "mq3", remains, { again: true });
  expect(await net.waiting("orders@mq3")).toEqual(numbered(6));
});

story("a publication that is both restored and salvaged comes twice, and is marked", CHAIN, async (net) => {
  await net.subscribe("orders@mq3", "orders.*");
  await net.send("mq1", "orders@mq3", ["sent"]);
  await net.settle();
  await net.send("mq1", "topic:orders.eu", ["published"]);
  await net.settle();
  const backup = await fileFrom(net, "mq3");
  const remains = destroy(net, "mq3");
  await restoreAt(net, "mq3", backup);
  await net.site("mq3").start();

  await salvageAt(net, "mq3", "mq3", remains);
  const { messages, texts } = await net.drain("orders@mq3");
  expect(texts).toEqual(["sent", "published", "published"]);
  expect(messages[2]).toMatchObject({ id: messages[1].id, redelivered: true });
});

story(
  "a leaf takes its own messages back, and nobody else's",
  [CHAIN, { nodes: { mq1: { transit: false } } }],
  async (net) => {
    net.network.cut("mq1", "mq2");
    await net.send("mq1", "orders@mq3", ["a"]);
    const remains = destroy(net, "mq1");
    net.network.heal("mq1", "mq2");
    await net.site("mq1").start();

    await expect(salvageAt(net, "mq1", "mq2", remains)).rejects.toEqual(failure("REFUSED", "mq1 is a leaf"));
    await salvageAt(net, "mq1", "mq1", remains);
    expect((await net.drain("orders@mq3")).messages).toMatchObject([{ path: ["mq1", "mq2", "mq3"] }]);
  },
);

story("what has been given up as lost is still delivered from a salvage", "s1 - r1 - hq", async (net) => {
  await strand(net, ["a", "b"]);
  const remains = destroy(net, "r1");
  await rebuild(net);
  await net.until(() => net.logged(/MESSAGES_LOST/, "hq").length > 0);

  await salvageAt(net, "hq", "r1", remains);
  expect(await net.waiting("sales@hq")).toEqual(["a", "b"]);
  expect(await reconciled(net)).toEqual(["s1 sales: arrived 1-2"]);
});

story(
  "of a dead origin's kept copies, those go on that nothing else accounts for",
  ["s1 - r1 - hq", keeping("7d")],
  async (net) => {
    await net.send("s1", "sales@hq", ["confirmed"]);
    await net.pass(MINUTE);
    await strand(net, ["stranded"]);
    destroy(net, "r1");
    await net.send("s1", "sales@hq", ["waiting"]);
    await (await net.client("s1")).prepare({ to: "sales@hq", body: "undecided" }, { producer: "shop" });

    expect(await salvageAt(net, "hq", "s1", destroy(net, "s1"))).toMatchObject({
      onward: 1,
      kept: 1,
      undecided: 1,
      taken: 2,
    });
    expect(await net.waiting("sales@hq")).toEqual(["confirmed", "waiting", "stranded"]);
  },
);
