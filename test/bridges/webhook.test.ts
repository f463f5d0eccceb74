import { once } from "node:events";
import { createServer } from "node:http";
import type { IncomingMessage, ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Remote } from "../../src/bridges/remote.js";
import { webhookBridge } from "../../src/bridges/webhook.js";
import type { WebhookOptions } from "../../src/bridges/webhook.js";
import { MiB } from "../../src/model/units.js";
import { freePorts, until } from "../support/processes.js";
import { runInProcess } from "./in-process.js";

type Handle = (body: string, response: ServerResponse) => unknown;

/** A bridge from the queue `out`, whose messages have two attempts, to a server that is not yet listening. */
async function webhook(handle: Handle, options: WebhookOptions = {}) {
  const [port] = await freePorts(1);
  const requests: (Pick<IncomingMessage, "url" | "headers"> & { body: Buffer; at: number })[] = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    requests.push({ url: request.url, headers: request.headers, body, at: performance.now() });
    handle(body.toString("utf8", 0, 20), response);
  });
  onTestFinished(() => server.close().closeAllConnections());
  const remote = new Remote(`http://127.0.0.1:${port}/hook?key=1`, ["http"], { password: "sesame" });
  const queues = { out: { retry: { attempts: 2, backoff: ["10ms"] } } };
  const bridge = await runInProcess(webhookBridge(remote, "out", options), queues);
  return { ...bridge, requests, listen: () => once(server.listen(port, "127.0.0.1"), "listening") };
}

test("a message is posted with its fields, and its headers stay text", async () => {
  const { mq, listen, requests } = await webhook((_, response) => response.end(), {
    header: { "X-Shop": "4" },
  });
  await listen();
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  const headers = { authorization: "mine", note: "5% grüße\r\nHost: x", traceparent };
  const { id } = await mq.send("out", { total: 1 }, { type: "order.paid", headers });
  const large = Buffer.alloc(16 * MiB + 1, "large");
  await mq.send("out", large);
  await until(() => requests.length === 2);
  expect(requests[0]).toMatchObject({
    url: "/hook?key=1",
    body: Buffer.from('{"total":1}'),
    headers: {
      authorization: "Bearer sesame",
      "content-type": "application/json",
      "idempotency-key": id,
      "hopmq-type": "order.paid",
      "hopmq-header-authorization": "mine",
      "hopmq-header-note": "5%25 gr%C3%BC%C3%9Fe%0D%0AHost: x",
      "x-shop": "4",
      traceparent,
    },
  });
  expect(requests[1]!.body.equals(large)).toBe(true);
});

test("a failure is retried as the queue says, and a wrong message is not", async () => {
  const handle: Handle = (body, response) => body === "silent" || response.writeHead(Number(body)).end();
  const { mq, listen, requests, take } = await webhook(handle, { timeout: 300, concurrency: 4 });
  await listen();
  await Promise.all(["500", "302", "422", "silent"].map((body) => mq.send("out", body)));
  const letters = (await take("dead-letters", 4)).map((letter) => `${letter.text()} ${letter.reason}`);
  expect(letters.toSorted()).toEqual([
    "302 RETRIES_EXHAUSTED",
    "422 REJECTED",
    "500 RETRIES_EXHAUSTED",
    "silent RETRIES_EXHAUSTED",
  ]);
  expect(requests.filter(({ body }) => body.toString() === "422")).toHaveLength(1);
});

test("a server that is away or busy is waited for, in order and at no cost in attempts", async () => {
  const answers = [[503], [429, { "retry-after": "1" }]] as [number, { "retry-after": string }?][];
  const { mq, listen, requests, logged } = await webhook((_, response) =>
    response.writeHead(...(answers.shift() ?? [204])).end(),
  );
  await Promise.all([mq.send("out", "a"), mq.send("out", "b")]);
  await until(() => logged("ECONNREFUSED"));
  await listen();
  await until(() => requests.length === 4);
  expect(
    requests.map(({ body, headers }) => `${body.toString()}${String(headers["hopmq-attempt"])}`),
  ).toEqual(["a1", "a1", "a1", "b1"]);
  expect(requests[2]!.at - requests[1]!.at).toBeGreaterThan(990);
});
