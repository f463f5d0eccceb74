import { expect } from "vitest";
import { HopmqError } from "../../src/client/index.js";
import * as p from "../../src/patterns/index.js";
import { MINUTE, story } from "../scenarios/story.js";
import { bodiesOf, messagesOf } from "./support.js";

interface Order {
  id: number;
  card?: string;
  lines: string[];
}

story("steps compose, in order, and the envelope goes along", "mq1 - mq2", async (net) => {
  const running = p
    .pipeline<Order>(await net.client("mq1"), "orders")
    .pipe(p.wireTap("audit"))
    .pipe(p.filter(({ lines }) => lines.length > 0))
    .pipe(p.translate((order) => (delete order.card, order)))
    .pipe(p.enrich(async ({ id }) => (await net.pass(10 - id), { tier: id * 10 })))
    .pipe(p.contentFilter(["tier", "lines"]))
    .via("priced")
    .pipe(p.split(({ tier, lines }) => lines.map((sku) => ({ tier, sku }))))
    .to("picks@mq2", ({ sku }) => ({ type: sku, headers: { by: "us" } }));
  const orders = [["tea", "jam"], [], ["gin"]].map((lines, id) => ({ id, card: "4111", lines }));
  const options = { headers: { traceparent: "00-1" }, priority: 7, replyTo: "answers", orderKey: "ann" };
  await net.send("mq2", "orders@mq1", orders, options);

  const picks = await messagesOf(net, "picks@mq2", 3);
  expect(picks.map((pick) => pick.json())).toEqual([
    { tier: 0, sku: "tea" },
    { tier: 0, sku: "jam" },
    { tier: 20, sku: "gin" },
  ]);
  const taps = await net.peek("audit@mq1");
  expect(taps.map((tap) => [tap.json(), tap.replyTo])).toEqual(orders.map((order) => [order, undefined]));
  expect(picks[0]?.toJSON()).toMatchObject({
    ...options,
    replyTo: "answers@mq2",
    correlationId: expect.stringMatching(/^mq2\./),
    type: "tea",
    headers: { traceparent: "00-1", by: "us" },
  });
  await running.stop();
  expect((await net.queue("orders@mq1")).summary).toMatchObject({ depth: 0n, consumers: 0 });
});

story("values, text and bytes each cross a queue as what they were", "mq1", async (net) => {
  const seen: unknown[] = [];
  const bodies = ["42", 42, "", null, Buffer.from([0xff, 0]), { a: [1] }];
  p.pipeline<number>(await net.client("mq1"), "in")
    .pipe(p.translate((index) => bodies[index]))
    .via("between")
    .pipe(p.filter((body) => seen.push(body) > 0))
    .to("out");
  await net.send("mq1", "in", [...bodies.keys()]);
  await messagesOf(net, "out@mq1", bodies.length);
  expect(seen).toEqual(bodies);
});

story("a normaliser reads each format, and what it cannot read is invalid", "mq1", async (net) => {
  const read = p.normalise({
    "order.v1": (message) => ({ cents: message.json<{ euros: number }>().euros * 100 }),
    "text/csv": (message) => ({ cents: Number(message.text().split(",")[1]) }),
  });
  p.pipeline(await net.client("mq1"), "in", { read, onError() {} }).to("out");
  await net.send("mq1", "in", [{ euros: 2 }, "{broken"], { type: "order.v1" });
  await net.send("mq1", "in", ["ann,300"], { contentType: "Text/CSV; charset=utf-8" });
  await net.send("mq1", "in", ["?"], { type: "constructor" });

  const out = await messagesOf(net, "out@mq1", 2);
  expect(out.map((message) => [message.contentType, message.json()])).toEqual([
    ["application/json", { cents: 200 }],
    ["application/json", { cents: 300 }],
  ]);
  expect((await messagesOf(net, "invalid-messages@mq1", 2)).map(({ reasonText }) => reasonText)).toEqual([
    expect.stringContaining("is not JSON"),
    expect.stringContaining('no reader for the type "constructor"'),
  ]);
});

story("a step that throws sends nothing, not even to an earlier tap", "mq1", async (net) => {
  const errors: unknown[] = [];
  let isDown = true;
  p.pipeline<number>(await net.client("mq1"), "in", { onError: (error) => errors.push(error) })
    .pipe(p.wireTap("audit"))
    .pipe(
      p.translate((n) => {
        if (n === 2) throw new HopmqError("INVALID", "Never.");
        if (n === 1 && isDown) throw new HopmqError("UNREACHABLE", "Not now.");
        return n;
      }),
    )
    .to("out");
  await net.send("mq1", "in", [1, 2, 3]);
  expect(await bodiesOf(net, "audit@mq1", 1)).toEqual([3]);
  isDown = false;
  expect(await bodiesOf(net, "out@mq1", 2)).toEqual([3, 1]);
  expect(await bodiesOf(net, "audit@mq1", 2)).toEqual([3, 1]);
  expect(await bodiesOf(net, "invalid-messages@mq1", 1)).toEqual([2]);
  expect(errors).toHaveLength(2);
});

story(
  "a message for a full queue waits in its own",
  ["mq1", { nodes: { mq1: { queues: { out: { max_depth: 1 } } } } }],
  async (net) => {
    const codes = new Set();
    const onError = (error: unknown) => codes.add((error as HopmqError).code);
    p.pipeline(await net.client("mq1"), "in", { onError }).to(["out", "copy"]);
    await net.send("mq1", "in", [1, 2, 3]);
    await net.until(() => codes.has("QUEUE_FULL"));
    expect(await net.waiting("copy@mq1")).toEqual(["1"]);
    const out = await net.consume("out@mq1");
    await net.until(() => out.count === 3);
    expect((await net.waiting("copy@mq1")).sort()).toEqual(["1", "2", "3"]);
  },
);

story("a recipient list sends one copy to each, and passes on what has none", "mq1", async (net) => {
  p.pipeline<string[]>(await net.client("mq1"), "in")
    .pipe(p.recipientList((names) => names))
    .to("rest");
  await net.send("mq1", "in", [["a", "b", "a"], []]);
  expect(await bodiesOf(net, "rest@mq1", 1)).toEqual([[]]);
  for (const queue of ["a@mq1", "b@mq1"]) expect(await net.waiting(queue)).toHaveLength(1);
});

story("a routing slip leads through stations at several sites", "mq1 - mq2", async (net) => {
  p.pipeline<{ via: string[] }>(await net.client("mq1"), "in")
    .pipe(p.routingSlip(({ via }) => via))
    .to("done");
  for (const node of ["mq1", "mq2"]) {
    p.pipeline<{ seen?: string }>(await net.client(node), "stamp")
      .pipe(p.enrich(({ seen = "" }) => ({ seen: seen + node })))
      .pipe(p.followSlip())
      .to("done@mq1");
  }
  await net.send("mq1", "in", [{ via: ["stamp@mq2", "stamp@mq1", "stamp@mq2"] }, { via: [] }]);
  const done = await messagesOf(net, "done@mq1", 2);
  expect(done.map((message) => [message.json<{ seen?: string }>().seen, message.headers])).toEqual([
    [undefined, {}],
    ["mq2mq1mq2", {}],
  ]);
});

story(
  "a claim check keeps the body at home, through a failure after it was taken",
  "mq1 - mq2",
  async (net) => {
    const mq = await net.client("mq1");
    let failures = 0;
    p.pipeline<{ id: number; scan: string }>(mq, "in")
      .pipe(p.checkIn("luggage", ({ id }) => ({ id }), { timeout: "1h" }))
      .to("judge@mq2");
    p.pipeline<{ id: number }>(await net.client("mq2"), "judge")
      .pipe(p.enrich(() => ({ ok: true })))
      .to("judged@mq1");
    p.pipeline<object>(mq, "judged", { onError() {} })
      .pipe(p.checkOut("luggage", (verdict, claim: object) => ({ ...claim, ...verdict })))
      .pipe(p.filter(() => ++failures > 1 || Promise.reject(new Error("Once."))))
      .to("out");
    const claim = { id: 1, scan: "x".repeat(100_000) };
    await net.send("mq1", "in", [claim]);
    await net.send("mq1", "judged", [{}], { headers: { "hopmq.ticket.luggage": "' || true || '" } });

    expect(await bodiesOf(net, "out@mq1", 1)).toEqual([{ ...claim, ok: true }]);
    expect(await net.waiting("invalid-messages@mq1")).toEqual(["{}"]);
    expect((await net.queue("luggage@mq1")).depth).toBe(0);
    expect(net.network.sentBytes("mq1", "mq2")).toBeLessThan(10_000);
  },
);

story("a gateway maps both ways, and a pipeline can answer it", "mq1 - mq2", async (net) => {
  p.pipeline<{ n: number }>(await net.client("mq2"), "square")
    .pipe(p.translate(({ n }) => ({ n: n * n })))
    .to((_, { replyTo = "unasked" }) => replyTo);
  const square = p.gateway(await net.client("mq1"), "square@mq2", {
    write: (n: bigint) => ({ n: Number(n) }),
    read: (reply) => BigInt(reply.json<{ n: number }>().n),
  });
  await square.send(3n);
  expect(await square.request(12n)).toBe(144n);
  expect(await bodiesOf(net, "unasked@mq2", 1)).toEqual([{ n: 9 }]);
});

story("a pipeline ends with its client, and with an onError that throws", "mq1", async (net) => {
  const mq = await net.site("mq1").connect();
  const onError = () => Promise.reject(new Error("Enough."));
  const failing = p.pipeline(mq, "bad", { onError }).via("next").to("out");
  const idle = p
    .pipeline(mq, "in")
    .pipe(p.aggregate({ timeout: MINUTE }))
    .to("out");
  await Promise.all([expect(failing.done).rejects.toThrow("Enough."), net.send("mq1", "bad", ["not JSON"])]);
  await mq.close();
  await idle.done;
});

story("a mistake in a pipeline is refused when it is built", "mq1", async (net) => {
  const mq = await net.client("mq1");
  const start = p.pipeline(mq, "in");
  const keeping = p.aggregate({ timeout: "1m" });
  const mistakes: [() => unknown, string][] = [
    [() => start.pipe(p.wireTap("audit")).pipe(keeping), '.via("NAME")'],
    [() => start.pipe(keeping).pipe(keeping), '.via("NAME")'],
    [() => p.pipeline(mq, "service:a").pipe(keeping), '.via("NAME")'],
    [() => start.via("in"), "twice"],
    [() => start.pipe(((body: unknown) => body) as never), "takes a step"],
    [() => start.to("no such@"), "no such"],
    [() => start.to("out", { tll: 1 } as never), "no option"],
    [() => p.pipeline(mq, "in", { concurrency: 0 }), "concurrency"],
    [() => p.translate("x" as never), "needs a function"],
    [() => p.aggregate({} as never), "timeout"],
    [() => p.aggregate({ timeout: 1, maxItems: 5001 }), "5,000"],
    [() => p.aggregate({ timeout: 1, complete: () => true }), "only with a key"],
  ];
  for (const [build, complaint] of mistakes) expect(build).toThrow(complaint);
});

story(
  "with concurrency, messages wait side by side, and those of one order key in turn",
  "mq1",
  async (net) => {
    p.pipeline<number>(await net.client("mq1"), "in", { concurrency: 3 })
      .pipe(p.translate(async (ms) => (await net.pass(ms), ms)))
      .to("out");
    await net.send("mq1", "in", [900, 100], { orderKey: "k" });
    await net.send("mq1", "in", [500, 200]);
    expect(await bodiesOf(net, "out@mq1", 4)).toEqual([200, 500, 900, 100]);
  },
);
