import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { BodyService } from "../../src/gen/hopmq/v1/large_pb.js";
import { writePiece } from "../../src/model/large-body.js";
import { PREFIX } from "../../src/store/keys.js";
import { startSites } from "../support/memory-sites.js";
import { numbered, sendAll, take } from "../support/messages.js";
import { LoadedDice, seeds } from "./loaded-dice.js";

const { getNode, purgeQueue, setLinkPaused } = AdminService.method;

/** mq1 crashes with records of every kind on its disk. `owed` is what is still to be delivered, by id. */
async function crashedNode() {
  const sites = await startSites(
    { mq1: { max_message: "1KiB", queues: { strict: { order: "strict", gap_timeout: "2s" } } }, mq2: {} },
    {
      topics: { t: { keep: "latest" } },
      schedules: { yearly: { at: "mq1", cron: "0 0 1 7 *", to: "unread", body: "tick" } },
    },
  );
  const far = await sites.connect("mq2");
  // A wipe leaves a gap in two flows. One of them will have timed out, and the other will be holding a message.
  for (const priority of [4, 5]) await far.send("strict@mq1", "wiped", { priority });
  await sites.until(async () => (await sites.queue("to_mq1@mq2")).depth === 0);
  sites.crash("mq1");
  sites.disk("mq1").restore(new Map());
  await sites.start("mq1");
  const near = await sites.connect("mq1");
  await far.send("strict@mq1", "given up", { priority: 5 });
  await take(near, "strict", 1);
  const owed = new Map<string, string>();
  const send = async (mq: typeof near, address: string, bodies: string[]) => {
    for (const [index, { id }] of (await sendAll(mq, address, bodies)).entries())
      owed.set(id, bodies[index]!);
  };
  await Promise.all([near.subscriptions.add("q", "t"), far.subscriptions.add("q", "far")]);
  await sites.until(async () => (await far.subscriptions.list())[0]!.learned);
  await send(near, "topic:t", ["latest"]);
  await sites.pass(100);
  // The long one is dead-lettered, so two entries share this block.
  await send(far, "q@mq1", ["short", "long".repeat(300)]);
  await send(far, "strict@mq1", ["held"]);
  await sites.until(async () => (await sites.queue("to_mq1@mq2")).depth === 0);
  await sites.ask("mq1", setLinkPaused, { peer: "mq2", paused: true });
  await near.send("q@mq2", "becomes a void");
  await sites.ask("mq1", purgeQueue, { queue: "to_mq2" });
  for (const batch of numbered(3)) {
    for (const address of ["q@mq2", "p"])
      await send(near, address, [`${address} ${batch}a`, `${address} ${batch}b`]);
  }
  for (const { id } of await take(near, "p", 1)) owed.delete(id);
  const upload = sites.dial("mq1", BodyService.method.upload);
  for (const request of [
    { open: { token: "t", chunkBytes: 1024 } },
    { chunk: writePiece(Buffer.alloc(1024)) },
  ])
    upload.stream.send(request);
  await sites.until(() => upload.heard.at(-1)?.stagedBytes);
  await near.prepare({ to: "unread", body: "undecided" }, { producer: "absent" });
  await near.send("reported", "", { idempotencyKey: "once", replyTo: "unread", report: ["consumed"] });
  const { value: reported } = await near.receive("reported", { limit: 1 }).next();
  // A report is owed only until its record has been read back.
  sites.disk("mq1").readLatencyMs = () => 200;
  void reported!.ack();
  await sites.until(() =>
    [...sites.disk("mq1").contents.keys()].some((key) => key.startsWith(PREFIX.report)),
  );
  sites.crash("mq1");
  sites.disk("mq1").readLatencyMs = () => 0;
  return { sites, near, far, owed };
}

/** `damage` says how many records it has touched. */
async function survive(damage: (records: Map<string, Uint8Array>) => number) {
  const { sites, near, far, owed } = await crashedNode();
  const records = new Map(sites.disk("mq1").contents);
  const touched = damage(records);
  sites.disk("mq1").restore(records);
  await sites.start("mq1");

  const arrived: [id: string, body: string][] = [];
  const collect = (mq: typeof near, queue: string) =>
    mq.consume(queue, (message) => arrived.push([message.id, message.text()]));
  for (const queue of ["p", "q", "strict", "dead-letters"]) collect(near, queue);
  collect(far, "q");
  // Damage that is met on the way ends a run, and the call with it.
  const unpause = () => sites.ask("mq1", setLinkPaused, { peer: "mq2", paused: false }).catch(() => false);
  await sites.until(unpause);
  const later = [
    near.send("p", "later", { idempotencyKey: "later" }),
    near.send("q@mq2", "later"),
    far.send("q@mq1", "later"),
  ];
  const laterIds = (await Promise.all(later)).map(({ id }) => id);
  await sites.until(() => laterIds.every((id) => arrived.some(([known]) => known === id)));
  await sites.pass(3000);

  for (const [id, body] of arrived) expect(body).toBe(laterIds.includes(id) ? "later" : owed.get(id));
  for (const [id] of arrived) owed.delete(id);
  // No record stands for more than one bundle of two.
  expect(owed.size).toBeLessThanOrEqual(2 * touched);
  if (owed.size > 0) expect((await sites.ask("mq1", getNode, {})).damage).not.toEqual([]);
  expect(sites.logged.filter(({ code }) => code === "INTERNAL")).toEqual([]);
}

const KINDS = [
  // A flow is past only after half a minute. confirmation.test.ts damages that record.
  ...Object.values(PREFIX).filter((prefix) => prefix !== PREFIX.pastFlows),
  "m/identity",
  "m/totals",
  "m/producers",
  "m/history",
  "m/lineage",
  "m/homes",
  "m/keys",
  "m/reports",
];

test.each(
  KINDS.flatMap((kind) => [
    [kind, "flipped"],
    [kind, "cut"],
    [kind, "dropped"],
  ]),
)("a node loses no more than a record %s that is %s stood for, and names the loss", (kind, fate) =>
  survive((records) => {
    const [key, value] = [...records].findLast(([name]) => name.startsWith(kind))!;
    if (fate === "dropped") records.delete(key);
    else
      records.set(key, fate === "cut" ? value.slice(0, -1) : value.map((byte, at) => (at ? byte : byte ^ 1)));
    return 1;
  }),
);

test("a store that has lost both records that mark it as hopmq's is not taken for another program's", () =>
  survive((records) => ["m/identity", "m/totals"].filter((key) => records.delete(key)).length));

test.each(seeds(10))("and likewise with several records damaged at random (seed %i)", (seed) =>
  survive((records) => {
    const dice = new LoadedDice(seed);
    const keys = dice.some(6, () => dice.pick([...records.keys()]));
    for (const key of keys) {
      const value = records.get(key);
      if (!value || dice.chance(0.4)) records.delete(key);
      else records.set(key, dice.chance(0.2) ? dice.pick([...records.values()]) : dice.mangle(value));
    }
    return keys.length;
  }),
);
