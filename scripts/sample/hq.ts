import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { aggregate, pipeline } from "../../src/patterns/index.js";
import { PREFIX } from "../../src/store/keys.js";
import { LevelStore } from "../../src/store/level/store.js";
import { submit, upload } from "../../test/compatibility/small-upload.js";
import type { Stage } from "../../test/compatibility/stage.js";
import { until } from "../../test/support/processes.js";
import { copyStore } from "./copy-store.js";

const TOPOLOGY = join(import.meta.dirname, "hopmq.yaml");
const FILES = ["hq.backup", "shop.queue", "shop.receipt", "orders.jsonl", "letters.jsonl", "hopmq.tokens"];

/** A busy node, and its neighbour. Returns what a test cannot know beforehand, such as ids. */
export async function sampleHq(stage: Stage, sample: string): Promise<object> {
  await stage.place(TOPOLOGY);
  await stage.start("shop");
  await leaveGap(stage, "hasty");
  await talk(stage);
  await leaveGap(stage, "ledger");
  await carryWithoutReceipt(stage);
  const facts = { ...(await fillQueues(stage)), ...(await leaveUnfinished(stage)) };
  await fillTransmitQueue(stage);
  const { token } = await stage.json("token issue ops");
  await stage.json("token issue former");
  await stage.json("token revoke former --yes");

  const hq = await stage.client("hq");
  // A report is owed only from one commit to the next. So the copy is what a power cut between the two would leave.
  const crashed = afterWriting(PREFIX.report, () => copyStore(stage.path("data/hq"), join(sample, "hq")));
  await hq.send("watched", "watched", { replyTo: "reports", report: ["consumed"] });
  await stage.take("hq", "watched");
  await crashed;

  await stage.json("-n hq backup hq.backup");
  await stage.json("-n hq queue export orders orders.jsonl");
  await stage.json("-n hq queue export dead-letters letters.jsonl");
  copyStore(stage.path("data/shop"), join(sample, "shop"));
  for (const file of FILES) copyFileSync(stage.path(file), join(sample, file));
  copyFileSync(TOPOLOGY, join(sample, "hopmq.yaml"));
  return { madeAt: new Date(), ...facts, token };
}

/** The first message for a strict queue leaves the shop in a file, and a stand-in for hq gives the receipt. */
async function leaveGap(stage: Stage, queue: string): Promise<void> {
  await stage.json("-n shop link pause hq");
  const shop = await stage.client("shop");
  await shop.send(`${queue}@hq`, "first");
  await stage.json("-n shop link export hq shop.queue --yes");
  await stage.start("hq", `stand-in-${queue}`);
  await stage.json("-n hq link import shop.queue --receipt shop.receipt --yes");
  await stage.stop("hq");
  await stage.json("-n shop link import shop.receipt");
  await shop.send(`${queue}@hq`, "second");
}

/** All that needs the link. */
async function talk(stage: Stage): Promise<void> {
  const confirmed = afterWriting(`${PREFIX.pastFlows}greetings`);
  await stage.start("hq");
  await stage.json("-n shop link resume hq");
  const [hq, shop] = [await stage.client("hq"), await stage.client("shop")];
  await shop.subscriptions.add("prices", "prices.*");
  await shop.send("sales@hq", "sold");
  await hq.send("stock@shop", "counted");
  await hq.send("greetings@shop", "hello");
  await stage.take("shop", "stock");
  await stage.take("shop", "greetings");
  await stage.take("hq", "hasty");
  await confirmed;
  await stage.json("-n hq link pause shop");
  await stage.stop("hq");
}

/** The shop ends with copies of what hq has had. What hq stored before is then in a table, and the rest in its journal. */
async function carryWithoutReceipt(stage: Stage): Promise<void> {
  await (await stage.client("shop")).send("sales@hq", "sold twice");
  await stage.json("-n shop link export hq twice.queue");
  await stage.stop("shop");
  await stage.start("hq");
  await stage.json("-n hq link import twice.queue");
}

async function fillQueues(stage: Stage): Promise<object> {
  const hq = await stage.client("hq");
  const order = await hq.send(
    "orders",
    { total: 12.5, note: "Grüße 🙂" },
    {
      headers: { région: "nord" },
      type: "order.paid",
      correlationId: "c-1",
      replyTo: "answers",
      orderKey: "customer-7",
      idempotencyKey: "order-1",
    },
  );
  await hq.send("orders", Buffer.of(0, 255, 13, 10), { priority: 9 });
  await Promise.all(["a", "b", "c"].map((body) => hq.send("batch", body)));
  await stage.take("hq", "batch");
  await hq.send("mortal", "for a day", { ttl: "1d" });
  await hq.send("later", "after a day", { delay: "1d" });
  await hq.send("typed", "not JSON");
  await hq.send("retried", "tried once");
  await hq.send("rejected", "bad");
  for await (const message of hq.receive("retried")) {
    await message.retry({ delay: "1m" });
    break;
  }
  for await (const message of hq.receive("rejected")) {
    await message.deadLetter("No such customer");
    break;
  }

  await hq.subscriptions.add("news", "news.**", { where: "type == 'urgent'" });
  await hq.bind("service:billing", "billing");
  await hq.bind("user:auditor", "audit");
  for (const queue of ["left", "right"]) await hq.bind("list:both", queue);
  await hq.send("list:both", "shared");
  await stage.json("-n hq schedule add daily chimes chime --cron", cronInHalfADay());
  return { order: order.id };
}

async function leaveUnfinished(stage: Stage): Promise<object> {
  const hq = await stage.client("hq");
  const { address } = stage.node("hq");
  const scanner = await submit(address, "scans", (await upload(address, "whole")).id);
  await upload(address, "half", 1);

  const prepare = (body: string) =>
    hq.prepare({ to: "payments", body }, { producer: "shop", checkAfter: "1m" });
  const [undecided, rolledBack] = [await prepare("undecided"), await prepare("rolled back")];
  await rolledBack.rollback();

  const gathering = pipeline(hq, "parts")
    .pipe(aggregate({ key: () => "kit", complete: (items) => items.length === 2, timeout: "30d" }))
    .to("kits");
  await hq.send("parts", { part: 1 });
  await until(async () => "parts.timers@hq" in (await stage.depths("hq")));
  await gathering.stop();
  return { scanner, undecided: undecided.id, rolledBack: rolledBack.id };
}

async function fillTransmitQueue(stage: Stage): Promise<void> {
  const hq = await stage.client("hq");
  await hq.send("greetings@shop", "purged");
  await stage.json("-n hq queue purge to_shop --yes");
  await hq.send("greetings@shop", "waited");
  await hq.send("questions@shop", "asked", { replyTo: "answers", correlationId: "q-1" });
  await hq.publish("prices.tea", "3.20");
}

/** Waits for a node to write such a key, and does `meanwhile` before that node can write again. */
function afterWriting(prefix: string, meanwhile = (): void => {}): Promise<void> {
  const { prototype } = LevelStore;
  const write = Reflect.get(prototype, "write");
  return new Promise((resolve) => {
    prototype.write = async function (batch) {
      await write.call(this, batch);
      if (![...batch.keys()].some((key) => key.startsWith(prefix))) return;
      prototype.write = write;
      resolve(meanwhile());
    };
  });
}

function cronInHalfADay(): string {
  return `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
}
