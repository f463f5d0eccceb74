import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, expect, test, vi } from "vitest";
import { cleanUp, until } from "../support/processes.js";
import { head, httpNode, rawConnection, refusal } from "./support.js";

vi.mock("../../src/server/http/limits.js", async (original) => ({
  ...(await original<object>()),
  MAX_HTTP_STRANGERS: 4,
  MAX_HTTP_STALL_MS: 2000,
  MAX_HTTP_BODIES_BYTES: 1000,
}));

afterAll(cleanUp);

test("a body that stalls, or is cut short, sends nothing and gives its memory back", async () => {
  const { call, url } = await httpNode();
  const begun = `${head("POST /v1/send/q", "Content-Length: 900", "Expect: 100-continue")}${"x".repeat(800)}`;
  const stalled = await rawConnection(url, begun);
  await once(stalled, "data");
  const timedOut = once(stalled, "data");
  const refused = await call("POST /v1/send/other", { body: "x".repeat(900) });
  expect(refused).toMatchObject(refusal(429, "LIMIT_REACHED"));
  expect(String(await timedOut)).toMatch(/^HTTP\/1.1 408 /);

  await once((await rawConnection(url, begun)).end().resume(), "close");
  await until(async () => (await call("POST /v1/send/other", { body: "x".repeat(900) })).status === 200);
  expect((await call("POST /v1/queues/q/receive")).status).toBe(204);
});

test("a caller that asks first sends its body only if it is wanted", async () => {
  const { url } = await httpNode({ settings: { max_message: "1KiB" } });
  const ask = async (bytes: number) =>
    String(
      await once(
        await rawConnection(url, head("POST /v1/send/q", "Expect: 100-continue", `Content-Length: ${bytes}`)),
        "data",
      ),
    );
  expect([await ask(5), await ask(5000)]).toEqual([
    expect.stringContaining(" 100 "),
    expect.stringContaining(" 413 "),
  ]);
});

test("silent connections, long headers and deep pipelines cost only their own connections", async () => {
  const { call, url } = await httpNode();
  const oldest = once((await rawConnection(url)).resume(), "close");
  for (let count = 0; count < 4; count++) await rawConnection(url);
  await oldest;
  const long = await rawConnection(url, head("GET /healthz", `X: ${"x".repeat(270_000)}`));
  await new Promise((resolve) => long.resume().on("close", resolve));
  const headers = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`x${index}`, ""]));
  // Host goes first: were it among those that Node drops, Node would refuse the request by itself.
  const many = await call("POST /v1/send/r", { headers: { host: "localhost", ...headers } });
  expect(many).toMatchObject(refusal(431, "TOO_LARGE"));
  const deep = await rawConnection(url, head("POST /v1/queues/q/receive?wait=1h").repeat(20));
  await new Promise((resolve) => deep.resume().on("close", resolve));

  const sends = ["a", "b"].map((body) => head("POST /v1/send/r", "Content-Length: 1") + body).join("");
  const answers = await text(
    await rawConnection(url, sends + head("POST /v1/queues/r/receive", "Connection: close")),
  );
  expect(answers).toMatch(/^(HTTP\/1.1 200 .*){3}\r\na$/s);
  expect((await call("GET /readyz")).status).toBe(200);
});
