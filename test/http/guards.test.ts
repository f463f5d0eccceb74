import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { Agent as PlainAgent } from "node:http";
import { Agent } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { hashOf, lineOf, newToken } from "../../src/access/tokens.js";
import { routesOf } from "../../src/server/http/routes.js";
import { PUBLIC } from "../../src/server/rule.js";
import { Holder, TestAuthority } from "../support/certificates.js";
import { cleanUp, until } from "../support/processes.js";
import { head, httpNode, rawConnection, refusal } from "./support.js";

afterAll(cleanUp);

function issue(directory: string, name: string, lifeMs = 60_000) {
  const token = newToken();
  const write = (revoked: boolean) =>
    appendFileSync(
      join(directory, "hopmq.tokens"),
      `${lineOf({ hash: hashOf(token), name, expiresAtMs: Date.now() + lifeMs, revoked })}\r\n`,
    );
  write(false);
  return { headers: { authorization: `Bearer ${token}` }, revoke: () => write(true) };
}

test("no route but the public ones serves another site, a rebound name or a proxy without a token", async () => {
  const { call, url } = await httpNode();
  const guarded = routesOf().filter(({ rule }) => rule !== PUBLIC);
  const strangers = [
    [{ origin: "https://evil.example" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ "sec-fetch-site": "cross-site" }, 403],
    [{ host: "evil.example", origin: "http://evil.example" }, 401],
    [{ host: "127.0.0.1.evil.example" }, 401],
    [{ "x-forwarded-for": "203.0.113.9" }, 401],
    [{ authorization: `Bearer ${newToken()}` }, 401],
    [{ authorization: "Basic b3BzOg==" }, 401],
  ] as const;
  for (const { method, path } of guarded) {
    for (const [headers, status] of strangers) {
      const answer = await call(`${method} ${path.replace(/[{}]/g, "")}`, { headers });
      expect([path, headers, answer.status]).toEqual([path, headers, status]);
    }
  }
  const own = await call("GET /v1/queues", { headers: { origin: url, "sec-fetch-site": "same-origin" } });
  expect(own).toMatchObject({ status: 200, json: [{ name: "dead-letters@mq1" }] });
  expect((await call("OPTIONS /v1/send/q")).headers).not.toHaveProperty("access-control-allow-origin");
});

test("without access, a token from afar may send and scrape, but not administer", async () => {
  const { call, directory } = await httpNode();
  const near = issue(directory, "shop");
  const afar = { headers: { ...near.headers, "x-forwarded-for": "203.0.113.9" } };
  for (const line of ["POST /v1/send/q", "POST /v1/queues/q/receive", "GET /metrics"])
    expect([line, (await call(line, afar)).status]).toEqual([line, 200]);
  for (const line of ["GET /v1/queues", "POST /v1/admin/reload"])
    expect(await call(line, afar)).toMatchObject(refusal(403, "ACCESS_DENIED"));
  expect((await call("GET /v1/queues", near)).status).toBe(200);
});

test("a producer finds its own undecided transactions after a restart, and nobody else's", async () => {
  const access = { clients: { "shop-*": { send: "q" } } };
  const { call, directory, node, start } = await httpNode({ top: { access } });
  const [first, second] = [issue(directory, "shop-1"), issue(directory, "shop-2")];
  const body = JSON.stringify({ producer: "shop", checkAfter: 1, messages: [{ to: "q", body: "" }] });
  const { id } = (await call("POST /v1/prepared", { ...first, body })).json;
  await call("POST /v1/prepared", { ...second, body });
  await node.stop();
  await start();
  const listed = await call("GET /v1/prepared?producer=shop", first);
  expect(listed.json).toMatchObject([{ id, state: "undecided", nextCheckMs: 0 }]);
  const commit = `POST /v1/prepared/${String(id)}/commit`;
  expect(await call(commit, second)).toMatchObject(refusal(403, "ACCESS_DENIED"));
  expect((await call(commit, first)).status).toBe(204);
  expect((await call("GET /v1/prepared", first)).json).toEqual([]);
  expect((await call("GET /v1/prepared")).json).toHaveLength(1);
});

test("a token has its client's rights, until it expires or is revoked", async () => {
  const access = {
    nodes: { mq1: { send: "*" } },
    clients: { shop: { send: "q" }, ledger: { receive: "q" } },
  };
  const { call, directory } = await httpNode({ top: { access } });
  const [shop, ledger] = [issue(directory, "shop"), issue(directory, "ledger")];
  expect((await call("POST /v1/send/q", shop)).status).toBe(200);
  for (const line of ["POST /v1/send/other", "POST /v1/queues/q/receive", "GET /v1/queues", "GET /metrics"])
    expect(await call(line, shop)).toMatchObject(refusal(403, "ACCESS_DENIED"));
  expect(await call("POST /v1/send/q", issue(directory, "unlisted"))).toMatchObject(
    refusal(403, "ACCESS_DENIED"),
  );

  const taken = await call("POST /v1/queues/q/receive", ledger);
  expect(taken.headers["hopmq-sender"]).toBe("shop");
  expect(await call(`POST ${taken.receipt}/ack`, shop)).toMatchObject(refusal(410, "LEASE_LOST"));
  expect((await call(`POST ${taken.receipt}/ack`, ledger)).status).toBe(204);

  const unauthenticated = (words: string) => ({
    status: 401,
    headers: { "www-authenticate": expect.stringContaining("Bearer") },
    json: { code: "BAD_TOKEN", message: expect.stringContaining(words) },
  });
  expect(await call("POST /v1/send/q", issue(directory, "shop", -1))).toMatchObject(
    unauthenticated("expired"),
  );
  shop.revoke();
  await until(async () => (await call("POST /v1/send/q", shop)).status !== 200);
  expect(await call("POST /v1/send/q", shop)).toMatchObject(unauthenticated("revoked"));
  appendFileSync(join(directory, "hopmq.tokens"), "revoked 12");
  await until(async () => (await call("POST /v1/receipts/r/ack", ledger)).status === 401);
  expect(await call("POST /v1/queues/q/receive", ledger)).toMatchObject(unauthenticated("See its log"));
});

test("a reload fails no call and keeps a waiting receive, and then the new rights hold", async () => {
  const access = {
    nodes: { mq1: { send: "*" } },
    clients: { shop: { send: ["q", "old"], receive: "late" } },
  };
  const { call, directory, node, topology } = await httpNode({ top: { access } });
  const shop = issue(directory, "shop");
  const waiting = call("POST /v1/queues/late/receive?wait=1m", shop);
  const statuses = new Set<number>();
  const done = new AbortController();
  const sender = async () => {
    while (!done.signal.aborted) statuses.add((await call("POST /v1/send/q", { ...shop, agent })).status);
  };
  const agent = new PlainAgent({ keepAlive: true });
  const sending = Promise.all(Array.from({ length: 8 }, sender));
  await until(() => statuses.size > 0);
  writeFileSync(topology, readFileSync(topology, "utf8").replace('"old"', '"late"'));
  await node.reload();
  await until(async () => (await call("POST /v1/send/old", shop)).status === 403);
  done.abort();
  await sending;
  expect([...statuses]).toEqual([200]);
  await call("POST /v1/send/late", { ...shop, body: "after" });
  expect((await waiting).text).toBe("after");
});

test("with TLS it is HTTPS, and even loopback needs a token or a good certificate", async () => {
  const [authority, other] = [await TestAuthority.create(), await TestAuthority.create("other")];
  const holder = new Holder("mq1", await authority.issue("node", "mq1"), authority);
  const { call, url, directory } = await httpNode({ top: { tls: { dir: holder.dir } } });
  const ca = authority.signer.certificate.toString();
  const shop = await authority.issue("client", "shop");
  const showing = ({ certificate, key }: typeof shop) => ({ ca, cert: certificate, key });

  expect((await call("GET /healthz", { ca })).status).toBe(200);
  expect(await call("POST /v1/send/q", { ca })).toMatchObject(refusal(401, "BAD_TOKEN"));
  expect((await call("GET /v1/queues", { ca, ...issue(directory, "ops") })).status).toBe(200);
  const { text: metrics } = await call("GET /metrics", { ca, ...issue(directory, "monitor") });
  expect(Number(/^hopmq_certificate_validity_seconds (.+)/m.exec(metrics)?.[1]) / 86_400).toBeCloseTo(365, 1);
  const forged = showing(await other.issue("client", "shop"));
  expect(await call("POST /v1/send/q", forged)).toMatchObject(refusal(401, "BAD_CERTIFICATE"));
  expect(await text(await rawConnection(url, head("GET /healthz")))).toMatch(/^HTTP\/1.1 400 .*https:/s);

  const agent = new Agent({ keepAlive: true, ...showing(shop) });
  onTestFinished(() => agent.destroy());
  await call("POST /v1/send/q", { agent });
  expect((await call("POST /v1/queues/q/receive", { agent })).headers["hopmq-sender"]).toBe("shop");
  holder.write("ca.crl", await authority.revoking(shop));
  await until(async () => (await call("GET /v1/queues", { agent })).status === 401);
});
