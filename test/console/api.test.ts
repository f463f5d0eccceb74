import { afterAll, expect, onTestFinished, test } from "vitest";
import {
  MAX_HISTORY_QUEUES,
  MAX_HISTORY_SAMPLES,
  MAX_HTTP_PEEKED_BYTES,
} from "../../src/server/http/limits.js";
import { QueueHistory } from "../../src/server/http/console/queue-history.js";
import { callAt, httpNode } from "../http/support.js";
import { cleanUp, until } from "../support/processes.js";
import { steppedClock } from "../support/stepped-clock.js";
import { CHAIN, serveNetwork } from "./served-network.js";

afterAll(cleanUp);

async function serve(topology = CHAIN) {
  const network = await serveNetwork(topology);
  onTestFinished(() => network.close());
  const call = (line: string, body?: unknown) => callAt(network.url, line, { body: JSON.stringify(body) });
  await until(async () => (await call("POST /v1/admin/ListQueues?at=mq3")).status === 200);
  return { ...network, call };
}

test("a door of another node is called with JSON, and a long body is cut between two characters", async () => {
  const { call, connect } = await serve();
  const [shop, long] = [await connect("mq1"), `x${"é".repeat(MAX_HTTP_PEEKED_BYTES)}`];
  for (const body of [long, "short"]) await shop.send("orders@mq3", body);
  const summary = async (at: string, queue: string) =>
    (await call(`POST /v1/admin/GetQueue?at=${at}`, { queue })).json.summary;
  await expect
    .poll(() => summary("mq2", "to_mq3"))
    .toMatchObject({ kind: "transmit", depth: 0, entered: 2, acknowledged: 2 });

  const { json: first } = await call("POST /v1/admin/PeekQueue?at=mq3", { queue: "orders", count: 1 });
  expect(first.messages).toMatchObject([{ body: long.slice(0, MAX_HTTP_PEEKED_BYTES / 2), truncated: true }]);
  const { json: rest } = await call("POST /v1/admin/PeekQueue?at=mq3", {
    queue: "orders",
    count: 9,
    cursor: first.cursor,
  });
  expect(rest).toEqual({ messages: [expect.objectContaining({ body: "short", size: 5, truncated: false })] });

  for (const [line, body, status, words] of [
    ["PurgeQueue", {}, 404, "Use one of GetStatus"],
    ["GetQueue", { name: "orders" }, 400, "Its fields are queue"],
    ["GetQueue", [], 400, "Its fields are queue"],
    ["ListQueues?at=mq4", {}, 404, "mq4"],
    ["ListQueues?node=mq3", {}, 400, "It takes at."],
  ] as const) {
    expect(await call(`POST /v1/admin/${line}`, body)).toMatchObject({
      status,
      text: expect.stringContaining(words),
    });
  }
});

test("a route follows what was bound at run time", async () => {
  const { call, connect } = await serve();
  const office = await connect("mq3");
  await office.subscriptions.add("prices", "prices.*");
  office.reply("service:stock", () => "none");
  const routeOf = async (query: string) => (await call(`GET /v1/route?${query}`)).json;
  await expect
    .poll(() => routeOf("address=topic:prices.eu"))
    .toMatchObject({ hops: [{ via: "mq2" }, { via: "mq3" }], destinations: [{ node: "mq3" }] });
  await expect
    .poll(() => routeOf("address=service:stock&from=mq2"))
    .toMatchObject({ hops: [{ via: "mq3" }], destinations: [{ node: "mq3" }] });
  expect(await routeOf("address=topic:unheard")).toMatchObject({ hops: [], destinations: [] });
  expect(await routeOf("address=orders&from=mq9")).toMatchObject({ code: "UNKNOWN_NODE" });
});

test("the history of another node is refused, and not answered with this one's", async () => {
  const { call } = await serve();
  expect(await call("GET /v1/history?at=mq3")).toMatchObject({ status: 400, json: { code: "BAD_ARGUMENT" } });
});

test("history is bounded in time and in queues, and keeps those that hold messages", async () => {
  const queues = Array.from({ length: MAX_HISTORY_QUEUES + 1 }, (_, depth) => ({
    name: `q${depth}`,
    depth,
    tally: { entered: depth, acknowledged: 0 },
  }));
  const clock = steppedClock();
  const history = new QueueHistory(clock);
  history.follow(() => queues as never);
  await clock.pass(3_700_000);
  expect(history.queues.map(({ name }) => name).sort()).toEqual(
    queues
      .slice(1)
      .map(({ name }) => name)
      .sort(),
  );
  expect(history.queues[0]?.samples).toHaveLength(MAX_HISTORY_SAMPLES);
});

test("anybody may have the page, and nobody but an administrator what it shows", async () => {
  const { call } = await httpNode();
  const headers = { host: "rebound.test" };
  const page = await call("GET /", { headers });
  expect(page.headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self'/);
  for (const [, file] of page.text.matchAll(/(?:href|src)="(.*?)"/g))
    expect((await call(`GET /${file}`, { headers })).status).toBe(200);
  for (const path of ["../cli/main.js", "%2e%2e/cli/main.js", "tsconfig.json"])
    expect((await call(`GET /console/${path}`)).status).toBe(404);
  for (const line of [
    "POST /v1/admin/GetStatus",
    "GET /v1/route?address=orders",
    "GET /v1/history",
    "GET /metrics",
  ]) {
    expect((await call(line)).status).toBe(200);
    expect((await call(line, { headers })).status).toBe(401);
    expect((await call(line, { headers: { origin: "http://other.test" } })).status).toBe(403);
  }
});
