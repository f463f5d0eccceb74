import { expect, test } from "vitest";
import type { Taker } from "../../src/bridges/inflow.js";
import { Mapping } from "../../src/bridges/mapping.js";
import type { Outcome, Outlet } from "../../src/bridges/outflow.js";
import type { Message } from "../../src/client/index.js";
import { MiB } from "../../src/model/units.js";
import { until } from "../support/processes.js";
import { runInProcess } from "./in-process.js";

const NEVER = new Promise<never>(() => {});

/** A bridge from a broker that the test plays. */
async function inflow(to: string, queues?: object) {
  let taker: Taker | undefined;
  const dial = async (given: Taker) => ((taker = given), { lost: NEVER, close: async () => {} });
  const mapping = new Mapping({ name: "test", to }, "/");
  const bridge = await runInProcess(
    { inward: { mapping, window: 3, refused: "refused", source: { purpose: "it", dial } } },
    queues,
  );
  const acknowledged: string[] = [];
  const arrive = (topic: string, headers = {}) =>
    taker!.take({ topic, headers, isPublication: true, fields: {}, body: Buffer.from(topic) }, () =>
      acknowledged.push(topic),
    );
  return { ...bridge, taker: await until(() => taker), arrive, acknowledged };
}

/** A bridge to one. */
async function outflow(queues?: object) {
  const sent: { message: Message; settle: (outcome: Outcome) => void }[] = [];
  const line = { isUp: true, cut: (_reason: string) => {} };
  const dial = async (): Promise<Outlet> => {
    if (!line.isUp) throw new Error("down");
    return {
      window: 10,
      hangsUp: true,
      lost: new Promise((resolve) => (line.cut = resolve)),
      close: async () => {},
      deliver: (message) => new Promise((settle) => sent.push({ message, settle })),
    };
  };
  const bridge = await runInProcess(
    { outward: { queues: ["out"], window: 10, outlet: () => ({ purpose: "it", dial }) } },
    queues,
  );
  const next = async (count: number) => (await until(() => sent.length >= count), sent.splice(0));
  return { ...bridge, line, next };
}

test("a full queue leaves messages with the broker, and they follow in order", async () => {
  const { arrive, acknowledged, logged, take, taker } = await inflow("in", { in: { max_depth: 2 } });
  for (const topic of "abcd") arrive(topic);
  await until(() => logged("Messages wait at the broker"));
  for (const topic of "ef") arrive(topic);
  expect([acknowledged, taker.isFull]).toEqual([["a", "b"], true]);
  expect((await take("in", 6)).map((message) => message.text()).join("")).toBe("abcdef");
  await until(() => acknowledged.join("") === "abcdef");
});

test("while the only address is refused, nothing is taken from the broker", async () => {
  const { arrive, acknowledged, logged } = await inflow("in@nowhere");
  arrive("a");
  await until(() => logged("Messages wait at the broker"));
  expect(acknowledged).toEqual([]);
});

test("a message that the node will never take is set aside", async () => {
  const { arrive, acknowledged, take } = await inflow("in@{1}");
  arrive("nowhere");
  arrive("mq1/large", { note: "x".repeat(70_000) });
  arrive("mq1");
  const notes = (await take("refused", 2)).map(({ headers }) => headers["hopmq-refused"]!.split(":")[0]!);
  expect(notes.toSorted()).toEqual(["TOO_LARGE", "UNKNOWN_NODE"]);
  await until(() => acknowledged.join() === "nowhere,mq1/large,mq1");
});

test("an outage that outlasts the lease costs no attempt, and what expires meanwhile is not sent", async () => {
  const { mq, line, next, take } = await outflow({ out: { lease: "1s", on_expiry: "dead-letter" } });
  await Promise.all([
    mq.send("out", "first"),
    mq.send("out", "brief", { ttl: 1200 }),
    mq.send("out", "last"),
  ]);
  const [, brief] = await next(3);
  line.isUp = false;
  line.cut("cut");
  await until(() => brief!.message.expiresAt!.getTime() < Date.now());
  line.isUp = true;
  const again = await next(2);
  for (const { settle } of again) settle("confirmed");
  expect(again.map(({ message }) => [message.text(), message.attempt])).toEqual([
    ["first", 1],
    ["last", 1],
  ]);
  expect((await take("dead-letters", 1))[0]!.reason).toBe("EXPIRED");
});

test("a restart of the node sends nothing twice", async () => {
  const { mq, network, next } = await outflow();
  await Promise.all([mq.send("out", "confirmed meanwhile"), mq.send("out", "still open")]);
  const [first, second] = await next(2);
  await network.stop("mq1");
  first!.settle("confirmed");
  await network.start("mq1");
  await mq.send("out", "new");
  const later = await next(1);
  for (const { settle } of [second!, ...later]) settle("confirmed");
  expect(later.map(({ message }) => message.text())).toEqual(["new"]);
});

test("no more is taken while 64 MiB are unconfirmed", async () => {
  const { mq, next } = await outflow();
  const body = Buffer.alloc(16 * MiB);
  for (let count = 0; count < 5; count++) await mq.send("out", body);
  const held = await next(4);
  for (const { settle } of held) settle("confirmed");
  expect(held).toHaveLength(4);
  (await next(1))[0]!.settle("confirmed");
});
