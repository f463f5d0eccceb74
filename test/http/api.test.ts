import { createHash, randomBytes } from "node:crypto";
import { CloudEvent, HTTP } from "cloudevents";
import { afterAll, expect, test } from "vitest";
import { OPENAPI } from "../../src/server/http/openapi.js";
import { routesOf } from "../../src/server/http/routes.js";
import { cleanUp, until } from "../support/processes.js";
import { httpNode, refusal } from "./support.js";

afterAll(cleanUp);

const TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

test("a message goes in and out with its bytes, options and headers", async () => {
  const { call, client } = await httpNode();
  const body = Buffer.from([0, 255, 13, 10]);
  const headers = {
    "Content-Type": "image/png",
    "Idempotency-Key": "k1",
    "Hopmq-Priority": "7",
    "Hopmq-Type": "caf%C3%A9",
    "Hopmq-Order-Key": Buffer.from("ü").toString("latin1"),
    "Hopmq-Header-Region": "eu%0D%0Ax: y",
    "Hopmq-Headers": "orderId=a%2Cb, __proto__=1",
    traceparent: TRACEPARENT,
    tracestate: 'a=%41,b="2"',
  };
  const sent = await call("POST /v1/send/b%C3%BCro@mq1", { headers, body });
  expect(sent).toMatchObject({ status: 200, json: { duplicate: false, recipients: 1 } });
  const again = await call("POST /v1/send/b%C3%BCro@mq1", { headers, body });
  expect(again.json).toMatchObject({ id: sent.json["id"], duplicate: true });

  const taken = await call("POST /v1/queues/b%C3%BCro/receive");
  expect(taken.bytes).toEqual(body);
  expect(taken.headers).toMatchObject({
    "content-type": "image/png",
    "hopmq-id": sent.json["id"],
    "hopmq-priority": "7",
    "hopmq-attempt": "1",
    "hopmq-type": "caf%C3%A9",
    "hopmq-order-key": "%C3%BC",
    "hopmq-header-region": "eu%0D%0Ax: y",
    "hopmq-headers": "orderId=a%2Cb, __proto__=1",
    traceparent: TRACEPARENT,
    tracestate: headers.tracestate,
  });
  expect((await call(`POST ${taken.receipt}/retry?delay=0`)).status).toBe(204);

  const { value: message } = await (await client()).receive("büro").next();
  expect(message).toMatchObject({ type: "café", orderKey: "ü", attempt: 2 });
  expect(message?.headers).toMatchObject({ region: "eu\r\nx: y", orderId: "a,b", traceparent: TRACEPARENT });
});

test("a receipt settles its message once, and can be repeated", async () => {
  const { call } = await httpNode();
  expect((await call("POST /v1/queues/q/receive")).status).toBe(204);
  const waiting = call("POST /v1/queues/q/receive?wait=30s");
  for (const body of ["a", "b", "c"]) await call("POST /v1/send/q", { body });
  const first = await waiting;
  const chosen = await call(`POST /v1/queues/q/receive?where=${encodeURIComponent("body == 'c'")}`);
  const last = await call("POST /v1/queues/q/receive");
  expect([first.text, chosen.text, last.text]).toEqual(["a", "c", "b"]);

  expect(await call(`POST ${first.receipt}/retry?delay=soon`)).toMatchObject(refusal(400, "BAD_ARGUMENT"));
  expect((await call(`POST ${first.receipt}/ack`)).status).toBe(204);
  expect((await call(`POST ${first.receipt}/ack`)).status).toBe(204);
  expect(await call(`POST ${first.receipt}/retry`)).toMatchObject(refusal(409, "ALREADY_DECIDED"));
  await call(`POST ${chosen.receipt}/dead-letter?why=no+stock`);
  await call(`POST ${last.receipt}/invalid`);
  expect((await call("GET /v1/queues")).json).toMatchObject([
    { name: "dead-letters@mq1", depth: 1 },
    { name: "invalid-messages@mq1", depth: 1 },
    { name: "q@mq1", kind: "local", depth: 0, consumers: 0 },
  ]);
  const { headers } = await call("POST /v1/queues/dead-letters/receive");
  expect(headers).toMatchObject({
    "hopmq-reason": "REJECTED",
    "hopmq-reason-text": expect.stringContaining("no stock"),
  });
});

test("a lease that runs out frees its message, and an extended one does not", async () => {
  const queues = { q: { lease: "1s", retry: { backoff: "1ms" } } };
  const { call } = await httpNode({ settings: { queues } });
  for (const body of ["kept", "lost"]) await call("POST /v1/send/q", { body });
  const kept = await call("POST /v1/queues/q/receive");
  expect((await call(`POST ${kept.receipt}/extend?duration=1m`)).status).toBe(204);
  const lost = await call("POST /v1/queues/q/receive");
  const again = await call("POST /v1/queues/q/receive?wait=30s");
  expect(again).toMatchObject({ text: "lost", headers: { "hopmq-redelivered": "true" } });
  expect(await call(`POST ${lost.receipt}/ack`)).toMatchObject(refusal(410, "LEASE_LOST"));
  expect((await call(`POST ${kept.receipt}/ack`)).status).toBe(204);
});

test("a poll whose caller has hung up takes nothing, and one that a stop ends gets 204", async () => {
  const { call, node, start } = await httpNode();
  const hasConsumers = (count: number) =>
    until(async () => (await call("GET /v1/queues")).text.includes(`"consumers":${count}`));
  const hangUp = new AbortController();
  const abandoned = call("POST /v1/queues/q/receive?wait=1h", { signal: hangUp.signal }).catch(() => {});
  await hasConsumers(1);
  hangUp.abort();
  await Promise.all([abandoned, hasConsumers(0)]);
  await call("POST /v1/send/q", { body: "a" });
  const taken = await call("POST /v1/queues/q/receive");
  expect(taken.headers["hopmq-attempt"]).toBe("1");

  const waiting = call("POST /v1/queues/q/receive?wait=1h");
  await hasConsumers(2);
  await node.stop();
  expect((await waiting).status).toBe(204);
  await start();
  expect(await call(`POST ${taken.receipt}/ack`)).toMatchObject(refusal(410, "LEASE_LOST"));
  expect((await call("POST /v1/queues/q/receive?wait=30s")).text).toBe("a");
});

test("a request gets its reply, from the library or over HTTP", async () => {
  const { call, client } = await httpNode();
  const mq = await client();
  await mq.reply("service:stock", (message) => ({ left: message.json<string>().length })).ready;
  const reply = await call("POST /v1/request/service:stock", { body: '"abc"' });
  expect(reply).toMatchObject({ status: 200, json: { left: 3 } });
  expect(await call("POST /v1/request/service:stock", { body: "{" })).toMatchObject(
    refusal(502, "REQUEST_FAILED"),
  );
  expect(await call("POST /v1/request/service:none")).toMatchObject(refusal(503, "NO_RESPONDER"));
  expect(await call("POST /v1/request/idle?timeout=20ms")).toMatchObject(refusal(504, "TIMEOUT"));

  const asking = mq.request("q", "ping");
  const { headers } = await call("POST /v1/queues/q/receive?wait=30s");
  const answer = { headers: { "Hopmq-Correlation-Id": headers["hopmq-correlation-id"] }, body: "pong" };
  await call(`POST /v1/send/${String(headers["hopmq-reply-to"])}`, answer);
  expect((await asking).text()).toBe("pong");
});

test("half messages wait for their commit, with their JSON as it was written", async () => {
  const { call } = await httpNode();
  const order = '{ "id": 9007199254740993, "note": "a\\",:]", "total": 1.10 }';
  const body = `{"producer":"shop","messages":[{"to":"q","body":${order}},{"to":"q","bodyBase64":"AP8=","priority":1}]}`;
  const prepare = async () =>
    `/v1/prepared/${String((await call("POST /v1/prepared", { body })).json["id"])}`;
  const [kept, dropped] = [await prepare(), await prepare()];
  expect((await call("GET /v1/prepared?producer=shop")).json).toMatchObject([
    { messages: 2 },
    { messages: 2 },
  ]);
  expect((await call("POST /v1/queues/q/receive")).status).toBe(204);
  expect((await call(`POST ${dropped}/rollback`)).status).toBe(204);
  expect(await call(`POST ${dropped}/commit`)).toMatchObject(refusal(409, "ALREADY_DECIDED"));
  for (let times = 0; times < 2; times++) expect((await call(`POST ${kept}/commit`)).status).toBe(204);
  expect(await call("POST /v1/queues/q/receive")).toMatchObject({
    text: order,
    headers: { "content-type": "application/json" },
  });
  expect((await call("POST /v1/queues/q/receive")).bytes).toEqual(Buffer.from([0, 255]));
  expect((await call("POST /v1/queues/q/receive")).status).toBe(204);
});

test("what cannot be done is refused with its cause and a fitting status", async () => {
  const { call } = await httpNode({
    settings: { max_message: "1KiB", auto_create: false, queues: { q: { max_depth: 1 } } },
  });
  await call("POST /v1/send/q");
  const event = { "content-type": "application/cloudevents+json" };
  const cases: [string, Parameters<typeof call>[1], number, string][] = [
    ["POST /v1/send/q@mq9", {}, 404, "mq9"],
    ["POST /v1/send/a%20b", {}, 400, "a b"],
    ["POST /v1/send/%ff", {}, 400, "percent-encoded"],
    ["POST /v1/send/q?ttl=1h", {}, 400, "ttl"],
    ["POST /v1/send/q", { headers: { "Hopmq-Priorty": "1" } }, 400, "Did you mean hopmq-priority"],
    ["POST /v1/send/q", { headers: { "Hopmq-Priority": "high" } }, 400, "0 to 9"],
    ["POST /v1/send/q", { headers: { "Hopmq-Ttl": ["1s", "2s"] } }, 400, "twice"],
    ["POST /v1/send/q", { headers: { "Content-Encoding": "gzip" } }, 400, "gzip"],
    ["POST /v1/send/q", { body: "x".repeat(4_000_000) }, 413, "1 KiB"],
    [
      "POST /v1/send/q",
      { headers: { "Transfer-Encoding": "chunked" }, body: "x".repeat(4_000_000) },
      413,
      "1 KiB",
    ],
    ["POST /v1/send/q", { headers: event, body: '{"specversion":"1.0","id":"1"}' }, 400, "source and type"],
    ["POST /v1/send/q", { headers: event, body: "[]" }, 400, "JSON object"],
    ["POST /v1/request/q", { headers: { "Idempotency-Key": "k" } }, 400, "idempotency-key"],
    ["POST /v1/receipts/r/ack", { headers: { "Hopmq-Delay": "1s" } }, 400, "delay"],
    ["POST /v1/queues/other/receive", {}, 404, "other"],
    ["POST /v1/queues/q/receive", { headers: { "Hopmq-Wait": "2h" } }, 400, "at most 1h"],
    ["POST /v1/queues/q/receive?where=%28", {}, 400, "("],
    ["POST /v1/queues/service:a/receive", {}, 400, "hopmq bind"],
    ["POST /v1/prepared", { body: "{" }, 400, "not JSON"],
    ["POST /v1/prepared", { body: '{"messages":[{"to":"q"}]}' }, 400, "bodyBase64"],
    ["POST /v1/prepared", { body: '{"messages":[{"to":"q","bodyBase64":"!"}]}' }, 400, "Base64"],
    ["POST /v1/prepared", { body: '{"messages":[{"to":1,"body":""}]}' }, 400, "string"],
  ];
  for (const [line, options, status, words] of cases) {
    const answer = await call(line, options);
    expect([line, answer.status, answer.json["message"]]).toEqual([
      line,
      status,
      expect.stringContaining(words),
    ]);
  }
  expect(await call("POST /v1/send/q")).toMatchObject({
    ...refusal(429, "QUEUE_FULL"),
    headers: { "retry-after": "1" },
  });
});

test("a body that is too large for a block is streamed both ways", async () => {
  const { call } = await httpNode();
  const body = randomBytes(17 * 2 ** 20);
  const digestOf = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");
  expect((await call("POST /v1/send/q", { body })).status).toBe(200);
  const taken = await call("POST /v1/queues/q/receive?wait=30s");
  expect([taken.headers["content-length"], digestOf(taken.bytes)]).toEqual([
    String(body.length),
    digestOf(body),
  ]);
  expect((await call(`POST ${taken.receipt}/ack`)).status).toBe(204);
});

test("the CloudEvents SDK gets back the event that it sent, whichever mode goes in and out", async () => {
  const { call } = await httpNode();
  const attributes = { source: "/shop", type: "order.paid", subject: "a b", region: "eu" };
  const events = [
    new CloudEvent<unknown>({ ...attributes, datacontenttype: "application/json", data: { total: 5 } }),
    new CloudEvent<unknown>({ ...attributes, datacontenttype: "text/plain", data: "paid" }),
  ];
  for (const event of events) {
    for (const mode of [HTTP.binary, HTTP.structured]) {
      for (const accept of ["*/*", "application/cloudevents+json"]) {
        const { headers, body } = mode(event);
        await call("POST /v1/send/q", { headers, body: body as string });
        const taken = await call("POST /v1/queues/q/receive", { headers: { accept } });
        expect(taken.headers).toMatchObject({ "hopmq-type": "order.paid" });
        expect("ce-id" in taken.headers).toBe(accept === "*/*");
        expect(HTTP.toEvent({ headers: taken.headers, body: taken.text })).toEqual(event);
      }
    }
  }
  const { json } = await call("POST /v1/send/q", { body: Buffer.from([0, 255]) });
  const plain = await call("POST /v1/queues/q/receive", {
    headers: { accept: "application/cloudevents+json" },
  });
  const made = HTTP.toEvent({ headers: plain.headers, body: plain.text }) as CloudEvent;
  expect([made.validate(), made.id, made.data_base64]).toEqual([true, json["id"], "AP8="]);
});

test("the OpenAPI document is served, and has exactly the routes of the API", async () => {
  const { call } = await httpNode();
  expect((await call("GET /openapi.json")).json).toEqual(OPENAPI);
  const operations = Object.entries(OPENAPI.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      line: `${method.toUpperCase()} ${path}`,
      ...(operation as { parameters: { name: string; in: string }[] }),
    })),
  );
  const routes = routesOf().filter(({ path }) => /^\/(v1\/|healthz|readyz|metrics)/.test(path));
  expect(operations.map(({ line }) => line).sort()).toEqual(
    routes.map(({ method, path }) => `${method} ${path}`).sort(),
  );

  for (const { line, parameters } of operations) {
    const named = (place: string) => parameters.filter((each) => each.in === place).map(({ name }) => name);
    expect(named("path")).toEqual(Array.from(line.matchAll(/\{(\w+)\}/g), ([, name]) => name));
    if (!line.startsWith("POST")) continue;
    // A call that is given a parameter which it does not have lists those that it has.
    const { json } = await call(`${line.replace(/[{}]/g, "")}?unheard-of=1`);
    expect(json["message"]).toContain(`It takes ${named("query").join(", ") || "none"}.`);
  }
});
