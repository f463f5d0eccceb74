import { expect } from "vitest";
import type { CheckAnswer, Undecided } from "../../src/client/index.js";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { Decision, TransactionService } from "../../src/gen/hopmq/v1/transaction_pb.js";
import type { PreparedSummary } from "../../src/gen/hopmq/v1/transaction_pb.js";
import { MAX_CHECKS } from "../../src/model/limits.js";
import { PREFIX } from "../../src/store/keys.js";
import { dial } from "../access/callers.js";
import { DAY, MINUTE, padded, SECOND, story, topologyFor } from "./story.js";
import type { Story } from "./story.js";

const { listPrepared, decidePrepared } = TransactionService.method;

const SHOP = { producer: "shop" };

async function undecided(net: Story, query = {}): Promise<PreparedSummary[]> {
  const all: PreparedSummary[] = [];
  let cursor = 0n;
  do {
    const page = await net.ask("mq1", listPrepared, { ...query, cursor });
    all.push(...page.transactions);
    ({ cursor } = page);
  } while (cursor > 0n);
  return all;
}

async function prepare(net: Story, body: string, to = "orders", options: object = SHOP) {
  return (await net.client("mq1")).prepare({ to, body }, options);
}

/** A client that answers for the shop, and what it has been asked when. */
async function answering(net: Story, answer: (asked: Undecided) => CheckAnswer | Promise<CheckAnswer>) {
  const asked: (Undecided & { atMs: number })[] = [];
  const client = await net.site("mq1").connect();
  const handle = (each: Undecided) => answer(asked[asked.push({ ...each, atMs: net.clock.now() }) - 1]!);
  const checker = client.onCheck("shop", handle, { onError() {} });
  await checker.ready;
  return { asked, checker };
}

function damage(net: Story, key: string): void {
  const { disk } = net.site("mq1");
  const contents = new Map(disk.snapshot());
  contents.set(
    key,
    contents.get(key)!.map((byte, index) => (index === 3 ? ~byte : byte)),
  );
  disk.restore(contents);
}

story(
  "half messages reach nobody until the commit, and then all of their addresses",
  "mq1 - mq2",
  async (net) => {
    const client = await net.client("mq1");
    await net.subscribe("news@mq2", "news");
    const messages = ["orders@mq2", "topic:news", "here"].map((to) => ({ to, body: to, headers: { to } }));
    const [kept, dropped] = await Promise.all([client.prepare(messages), client.prepare(messages)]);
    await net.reboot("mq1");
    await net.pass(MINUTE);
    expect([net.keys("mq1", PREFIX.entry), net.keys("mq2", PREFIX.entry)]).toEqual([[], []]);
    const another = await net.site("mq1").connect();
    await Promise.all([dropped.rollback(), another.commit(kept.id)]);
    for (const [index, queue] of ["orders@mq2", "news@mq2", "here@mq1"].entries()) {
      const { to } = messages[index]!;
      expect((await net.drain(queue)).messages.map((each) => [each.text(), each.headers])).toEqual([
        [to, { to }],
      ]);
    }
    await net.until(
      () => net.keys("mq1", PREFIX.block).length + net.keys("mq1", PREFIX.undecided).length === 0,
    );
  },
);

story("the first decision is final, through a restart, until it is forgotten", "mq1 - mq2", async (net) => {
  const [yes, no] = await Promise.all([prepare(net, "yes"), prepare(net, "no")]);
  const crossed = await Promise.allSettled([
    yes.commit(),
    yes.rollback(),
    no.rollback(),
    no.commit(),
    yes.commit(),
  ]);
  expect(crossed.map(({ status }) => status === "fulfilled")).toEqual([true, false, true, false, true]);
  await net.reboot("mq1");
  await Promise.all([yes.commit(), no.rollback()]);
  await expect(no.commit()).rejects.toMatchObject({ code: "ALREADY_DECIDED", retryable: false });
  expect(await net.waiting("orders@mq1")).toEqual(["yes"]);
  await expect((await net.client("mq2")).commit(yes.id)).rejects.toThrow(
    "Ask the node that its id begins with",
  );
  await expect((await net.client("mq1")).commit("17")).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

story(
  "decisions are swept after the idempotency window, and the undecided never",
  ["mq1", { nodes: { mq1: { idempotency_window: "1m" } } }],
  async (net) => {
    const [open, done] = [await prepare(net, "open"), await prepare(net, "done")];
    await done.commit();
    await net.restart("mq1");
    await net.pass(2 * MINUTE);
    await expect(done.commit()).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect(net.keys("mq1", PREFIX.prepared)).toHaveLength(1);
    await open.commit();
    expect(await net.waiting("orders@mq1")).toEqual(["done", "open"]);
  },
);

story(
  "messages are in the order of their commits, and those that follow their group share a bundle",
  "mq1",
  async (net) => {
    const all = await Promise.all(padded(6, 1).map((body) => prepare(net, body)));
    await Promise.all([3, 5, 0, 1, 2].map((index) => all[index]!.commit()));
    expect(await net.waiting("orders@mq1")).toEqual(["3", "5", "0", "1", "2"]);
    expect(net.keys("mq1", PREFIX.entry)).toHaveLength(2);
    expect(await undecided(net)).toMatchObject([
      { id: all[4]!.id, messages: 1, bytes: 1, addresses: ["orders"] },
    ]);
  },
);

story(
  "what could refuse the messages does so at prepare, and never at commit",
  ["mq1", { nodes: { mq1: { max_disk: "2MiB", queues: { small: { max_depth: 1 } } } } }],
  async (net) => {
    const client = await net.client("mq1");
    const refusalOf = (...addresses: string[]) =>
      client.prepare(addresses.map((to) => ({ to, body: "" }))).catch(({ code }) => code);
    const early = await prepare(net, "early", "small");
    expect(
      await Promise.all([refusalOf("q", "q@nowhere"), refusalOf("list:none"), refusalOf("small", "small")]),
    ).toEqual(["UNKNOWN_NODE", "NOT_FOUND", "QUEUE_FULL"]);
    await net.send("mq1", "small", ["filler"]);
    const bulky = [];
    for (const body of padded(30, 100_000)) bulky.push(await prepare(net, body).catch(({ code }) => code));
    expect(bulky.at(-1)).toBe("DISK_FULL");
    await expect(client.send("q", "x".repeat(100_000))).rejects.toMatchObject({ code: "DISK_FULL" });
    const accepted = bulky.filter((each) => typeof each !== "string");
    await Promise.all([early, ...accepted].map((each) => each.commit()));
    expect(await net.waiting("small@mq1")).toEqual(["filler", "early"]);
    expect((await net.queue("orders@mq1")).depth).toBe(accepted.length);
  },
);

story(
  "an address that has stopped leading anywhere makes a dead letter, and a service waits for its provider",
  ["mq1", { lists: { all: ["a@mq1"] } }],
  async (net) => {
    const client = await net.client("mq1");
    const provider = client.consume("service:stock", () => {});
    await provider.ready;
    const prepared = await client.prepare(["list:all", "service:stock"].map((to) => ({ to, body: to })));
    await provider.stop();
    await net.restart("mq1", () => (net.site("mq1").topology = topologyFor("mq1")));
    await prepared.commit();
    expect(await net.peek("dead-letters@mq1")).toMatchObject([{ address: "list:all", reason: "NOT_FOUND" }]);
    await net.ask("mq1", CleaningService.method.moveMessages, { queue: "dead-letters" });
    await net.ask("mq1", CleaningService.method.moveMessages, { queue: "dead-letters", to: "a" });
    expect(await net.waiting("a@mq1")).toEqual(["list:all"]);
    expect((await client.receive("service:stock").next()).value?.text()).toBe("service:stock");
  },
);

story("trying an address at prepare uses up nobody's turn", "mq1", async (net) => {
  const client = await net.client("mq1");
  for (const queue of ["a", "b"]) await client.subscriptions.add(queue, "jobs", { group: "workers" });
  for (const body of padded(4, 1)) await (await prepare(net, body, "topic:jobs")).commit();
  expect([(await net.queue("a@mq1")).depth, (await net.queue("b@mq1")).depth]).toEqual([2, 2]);
});

story("a delay and a time to live count from prepare, through a restart", "mq1", async (net) => {
  const prepared = await (
    await net.client("mq1")
  ).prepare([
    { to: "q", body: "late", delay: "1m" },
    { to: "q", body: "stale", ttl: "10s" },
  ]);
  const preparedAtMs = net.clock.now();
  await net.restart("mq1", () => net.pass(20 * SECOND));
  await prepared.commit();
  const inbox = await net.drain("q@mq1");
  expect(inbox.texts).toEqual(["late"]);
  expect(inbox.arrivalsMs[0]! - preparedAtMs).toBeCloseTo(MINUTE, -3);
});

story(
  "with no decision the node asks after six seconds, shows the messages, and does as it is told",
  "mq1",
  async (net) => {
    const { asked } = await answering(net, ({ messages }) => messages[0]!.text() as CheckAnswer);
    const startMs = net.clock.now();
    const client = await net.client("mq1");
    const [yes, no, decided] = await Promise.all([
      client.prepare(
        [
          { to: "a", body: "commit" },
          { to: "b", body: { n: 1 }, headers: { h: "1" } },
          { to: "a", body: "" },
        ],
        SHOP,
      ),
      prepare(net, "rollback", "a"),
      prepare(net, "rollback", "a"),
      prepare(net, "commit", "a", { producer: "another" }),
    ]);
    await decided.rollback();
    await net.pass(MINUTE);
    expect(asked.map(({ id }) => id)).toEqual([yes.id, no.id]);
    expect(asked[0]!.atMs - startMs).toBeCloseTo(6050, -2);
    expect(asked[0]!.messages.map(({ to, headers }) => [to, headers])).toEqual([
      ["a", {}],
      ["b", { h: "1" }],
      ["a", {}],
    ]);
    expect(asked[0]!.messages[1]!.json()).toEqual({ n: 1 });
    expect(await net.waiting("a@mq1")).toEqual(["commit", ""]);
    expect((await undecided(net)).map(({ producer }) => producer)).toEqual(["another"]);
  },
);

story(
  "the waits grow, only answered checks count, and after fifteen it is parked for an operator",
  "mq1",
  async (net) => {
    const prepared = await prepare(net, "order");
    await net.pass(DAY / 24);
    expect(await undecided(net)).toMatchObject([{ checks: 0, nextCheckMs: 0n }]);
    const answers = [() => "unknown", () => Promise.reject(new Error("down")), () => undefined];
    const { asked } = await answering(net, ({ checks }) => answers[checks % 3]!() as CheckAnswer);
    await net.until(async () => (await undecided(net))[0]?.checks === 5);
    await net.reboot("mq1");
    await net.pass(30 * MINUTE);
    await net.reboot("mq1");
    await net.pass(30 * MINUTE);
    expect(asked.map(({ checks }) => checks)).toEqual([...Array(MAX_CHECKS).keys()]);
    const waits = asked.slice(1).map(({ atMs }, index) => Math.round((atMs - asked[index]!.atMs) / SECOND));
    expect(waits).toEqual(waits.map((_, index) => 6 * (index + 2)));
    expect(net.logged(/is parked/)).toHaveLength(1);
    expect(await undecided(net, { parkedOnly: true })).toMatchObject([
      { id: prepared.id, checks: MAX_CHECKS },
    ]);

    const decisions = { ids: [prepared.id], decisions: [Decision.COMMIT] };
    await net.ask("mq1", decidePrepared, { decisions, dryRun: true });
    expect(await net.waiting("orders@mq1")).toEqual([]);
    expect((await net.ask("mq1", decidePrepared, { decisions })).rulings).toMatchObject([{ changed: true }]);
    expect(await net.waiting("orders@mq1")).toEqual(["order"]);
  },
);

story("a check that was cut off is asked again, and does not count", "mq1", async (net) => {
  await prepare(net, "order");
  const { asked } = await answering(net, () => (asked.length === 1 ? new Promise(() => {}) : "commit"));
  await net.until(() => asked.length > 0);
  net.network.cut("mq1", net.site("mq1").applications);
  net.network.heal("mq1", net.site("mq1").applications);
  await net.pass(5 * SECOND);
  expect(asked.map(({ checks }) => checks)).toEqual([0, 0]);
  expect(await net.waiting("orders@mq1")).toEqual(["order"]);
});

story(
  "a slow answer counts as unknown and is still heeded, and one that crosses a decision changes nothing",
  "mq1",
  async (net) => {
    const [slow, crossed] = [await prepare(net, "slow"), await prepare(net, "crossed")];
    await answering(net, async ({ id }) => {
      await (id === crossed.id ? crossed.rollback() : net.pass(35 * SECOND));
      return "commit" as const;
    });
    await net.pass(38 * SECOND);
    expect(await undecided(net)).toMatchObject([{ id: slow.id, checks: 1 }]);
    await net.pass(5 * SECOND);
    expect(await net.waiting("orders@mq1")).toEqual(["slow"]);
    expect(net.logged(/ALREADY_DECIDED/)).toHaveLength(1);
  },
);

story("many are listed in order, and shared among the clients that answer", "mq1", async (net) => {
  const bodies = padded(900, 3);
  // The first 300 each make a group of their own, and so more than one page.
  const terms = (index: number) => ({ ...SHOP, checkAfter: MINUTE + Math.min(index, 300) });
  const all = await Promise.all(bodies.map((body, index) => prepare(net, body, "orders", terms(index))));
  await net.restart("mq1");
  expect((await undecided(net, SHOP)).map(({ id }) => id)).toEqual(all.map(({ id }) => id));
  expect([await undecided(net, { producer: "sho" }), net.keys("mq1", PREFIX.undecided).length]).toEqual([
    [],
    2,
  ]);
  const clients = [await answering(net, () => "commit"), await answering(net, () => "commit")];
  await net.pass(2 * MINUTE);
  expect((await net.waiting("orders@mq1")).sort()).toEqual(bodies.toSorted());
  expect(clients[0]!.asked.length + clients[1]!.asked.length).toBe(900);
  expect(Math.min(...clients.map(({ asked }) => asked.length))).toBeGreaterThan(300);
});

story("a damaged list of the undecided is made again", "mq1", async (net) => {
  await prepare(net, "order");
  await net.restart("mq1", () => damage(net, net.keys("mq1", PREFIX.undecided)[0]!));
  await answering(net, () => "commit");
  await net.until(async () => (await net.waiting("orders@mq1")).length === 1);
});

story("damaged half messages are parked and never sent", "mq1", async (net) => {
  const prepared = await prepare(net, "order");
  await net.restart("mq1", () => damage(net, net.keys("mq1", PREFIX.block)[0]!));
  const { asked } = await answering(net, () => "commit");
  await net.until(async () => (await undecided(net, { parkedOnly: true })).length === 1);
  await expect(prepared.commit()).rejects.toMatchObject({ code: "STORE_DAMAGED" });
  await prepared.rollback();
  expect([asked, await net.waiting("orders@mq1")]).toEqual([[], []]);
});

story(
  "a client that keeps its stream alive and never answers loses it, and its checks go to another",
  "mq1",
  async (net) => {
    const mute = dial(net, "mq1", { machine: "mq1" }, TransactionService.method.check);
    mute.stream.send({ open: SHOP });
    await prepare(net, "order");
    await net.until(() => mute.heard.some(({ checks }) => checks.length > 0));
    const { asked } = await answering(net, () => "commit");
    await net.pass(MINUTE + SECOND);
    expect([mute.ended?.code, asked.map(({ checks }) => checks)]).toEqual(["TIMEOUT", [0]]);
    expect(await net.waiting("orders@mq1")).toEqual(["order"]);
  },
);

story("a check reads JSON behind a byte order mark, as a consumer does", "mq1", async (net) => {
  const { asked } = await answering(net, () => "commit");
  await prepare(net, '\ufeff{"order":7}');
  await net.pass(MINUTE);
  expect(asked[0]?.messages[0]?.json()).toEqual({ order: 7 });
});
