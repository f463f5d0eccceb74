import { expect, test, vi } from "vitest";
import { HopmqError } from "../../src/client/index.js";
import * as p from "../../src/patterns/index.js";
import { startNetwork } from "../../src/testing/index.js";
import { MINUTE, SECOND, story } from "../scenarios/story.js";
import { bodiesOf, keysKept, messagesOf, processOn } from "./support.js";

type Item = [key: string, value: number];

const pairs = () =>
  p.aggregate<Item>({ key: ([key]) => key, complete: (items) => items.length === 2, timeout: "1m" });

story("an aggregator ends a group when it is complete, full or late", "mq1", async (net) => {
  p.pipeline<Item>(await net.client("mq1"), "in", { onError() {} })
    .pipe(
      p.aggregate({
        key: ([key]) => key,
        complete: (all) => all.at(-1)?.[1] === 0,
        timeout: "1m",
        maxItems: 3,
      }),
    )
    .pipe(p.translate(({ key, items, complete }) => [key, items.map(([, value]) => value), complete]))
    .to("out");
  await net.sendApart(
    "mq1",
    "in",
    [
      ["late", 1],
      ["a", 1],
      ["a", 0],
      ["full", 1],
      ["full", 2],
      ["full", 3],
      [null, 1],
    ],
    1,
    50,
  );
  await net.pass(30 * SECOND);
  // The timer of the first group of this key must not end the second.
  await net.send("mq1", "in", [["a", 5]]);
  await net.pass(45 * SECOND);
  expect(await bodiesOf(net, "out@mq1", 3)).toEqual([
    ["a", [1, 0], true],
    ["full", [1, 2, 3], false],
    ["late", [1], false],
  ]);
  expect(await keysKept(net, "in")).toEqual(["a"]);
  expect((await bodiesOf(net, "out@mq1", 4))[3]).toEqual(["a", [5], false]);
  expect(await keysKept(net, "in")).toEqual([]);
  expect((await net.peek("invalid-messages@mq1"))[0]?.reasonText).toContain("Its key must be");
});

story("parts of parts come together again in order, however they travelled", "mq1", async (net) => {
  p.pipeline<number[][]>(await net.client("mq1"), "in")
    .pipe(p.split((rows) => rows))
    .pipe(p.split((row) => row))
    .to("cells", (cell) => ({ delay: (10 - cell) * SECOND }));
  p.pipeline<number>(await net.client("mq1"), "cells")
    .pipe(p.aggregate({ timeout: "1m" }))
    .pipe(p.translate(({ items }) => items))
    .via("rows")
    .pipe(p.resequence({ timeout: "1m" }))
    .pipe(p.wireTap("tap"))
    .via("ordered")
    .pipe(p.aggregate({ timeout: "1m" }))
    .to("out");
  const table = [[1, 2], [3], [4, 5, 6]];
  await net.send("mq1", "in", [table], { headers: { h: "1" } });
  const [whole] = await messagesOf(net, "out@mq1", 1);
  expect([whole?.json(), whole?.headers]).toEqual([
    { key: expect.any(String), items: table, complete: true },
    { h: "1" },
  ]);
  expect(await bodiesOf(net, "tap@mq1", 3)).toEqual(table);
  expect(await keysKept(net, "rows")).toEqual([]);
});

story("what came in time is not timed out by an outage of the pipeline", "mq1", async (net) => {
  const start = async () =>
    p
      .pipeline<Item>(await net.client("mq1"), "in", { prefetch: 5 })
      .pipe(pairs())
      .to("out");
  const keys = Array.from({ length: 30 }, (_, key) => `k${key}`);
  const first = await start();
  await net.send(
    "mq1",
    "in",
    keys.map((key) => [key, 1]),
  );
  await net.until(async () => (await net.queue("in@mq1")).depth === 0);
  await first.stop();
  await net.send("mq1", "in", keys.map((key) => [key, 2]).reverse());
  await net.pass(10 * MINUTE);
  await start();
  const groups = await bodiesOf<p.Group<Item>>(net, "out@mq1", keys.length);
  expect(groups.filter(({ complete }) => complete)).toHaveLength(keys.length);
});

story(
  "a resequencer skips a gap in time or when it is full, and forgets a silent key",
  "mq1",
  async (net) => {
    p.pipeline<number>(await net.client("mq1"), "in", { onError() {} })
      .pipe(p.resequence({ sequence: (n) => n, timeout: "1m", maxItems: 3, forgetAfter: "10m" }))
      .to("out");
    await net.sendApart("mq1", "in", [2, 3, 1, 5, 5]);
    await net.pass(50 * SECOND);
    expect(await bodiesOf(net, "out@mq1", 3)).toEqual([1, 2, 3]);
    await messagesOf(net, "out@mq1", 4);
    await net.sendApart("mq1", "in", [4, 9, 8, 7, 1.5]);
    await net.pass(SECOND);
    expect(await bodiesOf(net, "out@mq1", 7)).toEqual([1, 2, 3, 5, 7, 8, 9]);
    expect(await net.waiting("invalid-messages@mq1")).toEqual(["5", "4", "1.5"]);
    await net.pass(21 * MINUTE);
    expect(await keysKept(net, "in")).toEqual([]);
  },
);

story("scatter-gather passes on replies, errors and silence", "mq1 - mq2", async (net) => {
  const far = await net.client("mq2");
  far.reply("cheap", (request) => ({ price: request.json<number>() * 2 }));
  far.reply("broken", () => Promise.reject(new Error("Closed today.")));
  p.pipeline<number>(await net.client("mq1"), "quotes")
    .pipe(p.scatterGather((n) => ["cheap@mq2", "broken@mq2", "silent@mq2"].slice(0, n), { timeout: "10s" }))
    .to("out");
  await net.sendApart("mq1", "quotes", [0, 1, 3], 1, 100);
  expect(await bodiesOf(net, "out@mq1", 3)).toEqual([
    { body: 0, complete: true, outcomes: [] },
    { body: 1, complete: true, outcomes: [{ to: "cheap@mq2", reply: { price: 2 } }] },
    {
      body: 3,
      complete: false,
      outcomes: [
        { to: "cheap@mq2", reply: { price: 6 } },
        { to: "broken@mq2", error: "Closed today." },
        { to: "silent@mq2", error: "No reply came in time." },
      ],
    },
  ]);
  await net.until(async () => (await net.queue("silent@mq2")).depth === 0);
  expect(await keysKept(net, "quotes")).toEqual([]);
});

story("a composed processor asks about each part, also of another like it", "mq1", async (net) => {
  const mq = await net.client("mq1");
  mq.reply("upper", (request) => request.text().toUpperCase());
  const words = (outcomes: p.Outcome<unknown>[]) => outcomes.map(({ reply }) => reply);
  for (const [queue, to] of [
    ["pages", "lines"],
    ["lines", "upper"],
  ] as const) {
    p.pipeline<unknown[]>(mq, queue)
      .pipe(p.composedProcessor((parts) => parts.map((body) => ({ to, body })), { timeout: "10s" }))
      .pipe(p.translate(({ outcomes }) => words(outcomes)))
      .to((_, { replyTo }) => replyTo!);
  }
  expect((await mq.request("pages", [["a", "b"], ["c"]])).json()).toEqual([["A", "B"], ["C"]]);
});

story("a dynamic router learns, keeps and forgets routes", "mq1", async (net) => {
  p.pipeline<Item>(await net.client("mq1"), "in", { onError() {} })
    .pipe(p.dynamicRouter(([key]) => key))
    .to("rest");
  const route = (body: p.Route) => net.send("mq1", "in", [body], { type: "hopmq.route" });
  await net.send("mq1", "in", [["eu", 1]]);
  await route({ key: "eu", to: "europe", timeout: "5m" });
  await route({ key: "eu", to: "not an address" });
  await route({ key: "us", to: "america" });
  await net.pass(SECOND);
  await net.reboot("mq1");
  await route({ key: "us", to: [] });
  await net.send("mq1", "in", [
    ["eu", 2],
    ["us", 3],
  ]);
  await net.pass(6 * MINUTE);
  await net.send("mq1", "in", [["eu", 4]]);
  expect(await bodiesOf(net, "rest@mq1", 3)).toEqual([
    ["eu", 1],
    ["us", 3],
    ["eu", 4],
  ]);
  expect(await bodiesOf(net, "europe@mq1", 1)).toEqual([["eu", 2]]);
});

story("a process is reminded, gives up, and is not changed by a move that fails", "mq1", async (net) => {
  const errors: string[] = [];
  p.pipeline<Item>(await net.client("mq1"), "in", {
    onError: (error) => errors.push((error as HopmqError).code),
  })
    .pipe(
      p.processManager({
        key: ([key]) => key,
        timeout: "1m",
        onMessage(state: { sum: number; reminded?: true } = { sum: 0 }, [, value]) {
          state.sum += value;
          if (value === 100) return {} as never;
          return { state, send: value === 200 ? [{ to: "a@nowhere", body: "" }] : [] };
        },
        onTimeout: (state, key) =>
          state.reminded
            ? { state: undefined, pass: [state.sum] }
            : {
                state: { ...state, reminded: true as const },
                send: [{ to: "reminders", body: key }],
                timeout: "2s",
              },
      }),
    )
    .to("out");
  await net.send(
    "mq1",
    "in",
    [1, 100, 2, 200, 4].map((value) => ["k", value]),
  );
  expect(await bodiesOf(net, "out@mq1", 1)).toEqual([7]);
  expect(await net.waiting("reminders@mq1")).toEqual(["k"]);
  expect(new Set(errors)).toEqual(new Set(["BAD_ARGUMENT", "UNKNOWN_NODE"]));
  expect((await net.queue("in@mq1")).depth).toBe(2);
});

story(
  "a page does not grow beyond its limit, and takes more once it has been emptied",
  "mq1",
  async (net) => {
    const errors: unknown[] = [];
    p.pipeline<string>(await net.client("mq1"), "in", {
      read: (m) => m.text(),
      onError: (e) => errors.push(e),
    })
      .pipe(p.aggregate({ key: () => "k", timeout: "3s" }))
      .pipe(p.translate(({ items }) => items.length))
      .to("out");
    await net.sendApart("mq1", "in", Array(2).fill("x".repeat(4_200_000)));
    expect(await bodiesOf(net, "out@mq1", 2)).toEqual([1, 1]);
    expect(errors[0]).toMatchObject({ code: "LIMIT_REACHED" });
  },
);

story("processes that start together make one set of pages", "mq1", async (net) => {
  const clients = await Promise.all(["a", "b", "c", "d"].map((host) => processOn(net, "mq1", host)));
  for (const [index, mq] of [...clients, ...clients].entries()) {
    p.pipeline<Item>(mq, "in").pipe(pairs()).to("out");
    await net.pass(index);
  }
  await net.pass(SECOND);
  expect((await net.queue("in.state@mq1")).depth).toBe(64 + 1);
});

const FRAIL_PAGES = { nodes: { mq1: { queues: { "in.state": { retry: { attempts: 3 } } } } } };

story(
  "a message that kills every process does not take its page along",
  ["mq1", FRAIL_PAGES],
  async (net) => {
    await net.send("mq1", "in", [["k", 1]]);
    let lives = 0;
    const live = async (): Promise<void> => {
      const host = `life${lives++}`;
      const die = () => (net.network.kill(host), void live(), new Promise<never>(() => {}));
      p.pipeline<Item>(await processOn(net, "mq1", host), "in")
        .pipe(pairs())
        .pipe(p.filter(({ items }) => items[1]?.[1] !== 666 || die()))
        .to("out");
    };
    await live();
    await net.send("mq1", "in", [["k", 666]]);
    expect(await bodiesOf(net, "dead-letters@mq1", 1)).toEqual([["k", 666]]);
    await net.send("mq1", "in", [["k", 2]]);
    expect(await bodiesOf(net, "out@mq1", 1)).toMatchObject([
      {
        items: [
          ["k", 1],
          ["k", 2],
        ],
      },
    ]);
  },
);

test("a page that cannot be written is held until it can, and uses up no attempt", async ({
  onTestFinished,
}) => {
  const queues = { in: { retry: { backoff: ["10ms"] } }, "in.state": { retry: { attempts: 1 } } };
  const network = await startNetwork({
    text: JSON.stringify({ network: "test", nodes: { mq1: { queues } } }),
  });
  onTestFinished(() => network.close());
  const mq = await network.connect("mq1");
  const full = new HopmqError("DISK_FULL", "The disk is full.");
  const onError = vi.fn();
  p.pipeline<Item>(mq, "in", { onError }).pipe(pairs()).to("out");
  const pair = async (value: number) => {
    await Promise.all([value, value].map((each) => mq.send("in", ["k", each], { orderKey: "k" })));
    const { value: group } = await mq.receive("out", { limit: 1 }).next();
    await group?.ack();
    return group?.json<p.Group<Item>>().items;
  };
  await pair(1);
  vi.spyOn(mq, "transaction").mockRejectedValueOnce(full).mockRejectedValueOnce(full);
  expect(await pair(2)).toEqual([
    ["k", 2],
    ["k", 2],
  ]);
  expect(onError.mock.calls.map(([error]) => error)).toEqual([full]);
});

story(
  "a message that comes again while its first copy waits for the page is no repeat",
  "mq1",
  async (net) => {
    const mq = await net.client("mq1");
    p.pipeline<number>(mq, "in")
      .pipe(p.resequence({ sequence: (n) => n, timeout: "1h" }))
      .to("out");
    await net.pass(SECOND);
    const other = await processOn(net, "mq1", "other");
    for await (const page of other.receive("in.state", { limit: 64, where: "type == 'hopmq.page'" }))
      void page.extend("45s");
    await net.send("mq1", "in", [1]);
    expect(await bodiesOf(net, "out@mq1", 1)).toEqual([1]);
  },
);
