import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";

afterAll(cleanUp);

async function site() {
  const http = `127.0.0.1:${(await freePorts(1))[0]}`;
  const sites = await Sites.create("mq1 - mq2", ({ nodes }) => {
    for (const node of Object.values(nodes)) node["http"] = http;
  });
  const post = (path: string, init: RequestInit = {}) =>
    fetch(`http://${http}${path}`, { method: "POST", ...init });
  const ready = () =>
    until(() =>
      fetch(`http://${http}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
  return { sites, http, post, ready };
}

test("up gives each node an HTTP port of its own, and tokens are issued, listed and revoked beside it", async () => {
  const { sites, http, post } = await site();
  const up = sites.begin("up");
  await until(() => up.stdout.includes("Ctrl-C"));
  expect(up.stdout).toContain(`http://${http}`);
  expect(new Set(up.stdout.match(/http:\S+/g)).size).toBe(2);

  const first = await sites.run("token issue shop");
  expect(first.stdout).toMatch(/^hopmq_\w{64}\n$/);
  expect(first.stderr).toContain("may do everything");
  const second = await sites.json("token issue shop --valid-for 1h");
  const statuses = () =>
    Promise.all(
      [first.stdout.trim(), second.token].map(
        async (token) =>
          (await post("/v1/send/q@mq2", { headers: { authorization: `Bearer ${token}` } })).status,
      ),
    );
  expect(await statuses()).toEqual([200, 200]);

  expect(await sites.run("token revoke shop")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--yes"),
  });
  expect((await sites.run("token revoke shpo --yes")).stderr).toContain("Did you mean shop?");
  await sites.json("token revoke shop --dry-run");
  await sites.json(`token revoke shop --id ${second.id} --yes`);
  expect(await statuses()).toEqual([200, 401]);
  expect(await sites.json("token list")).toMatchObject([
    { state: "valid" },
    { id: second.id, state: "revoked" },
  ]);

  writeFileSync(join(sites.directory, "hopmq.tokens"), Buffer.from("\ufeff# Saved by Notepad", "utf16le"));
  second.token = (await sites.json("token issue shop")).token;
  expect(await statuses()).toEqual([401, 200]);
  await up.signal("SIGTERM");
  expect(up.status).toBe(0);
});

test("sends that are repeated with their keys arrive once, through kills of the node", async () => {
  const { sites, post, ready } = await site();
  await sites.start("mq1");
  let next = 0;
  let killing = true;
  const sender = async () => {
    // oxlint-disable-next-line no-unmodified-loop-condition -- The test clears it meanwhile.
    while (killing && next < 20_000) {
      const body = String(next++);
      const send = () =>
        post("/v1/send/q", { headers: { "idempotency-key": body }, body }).then((answer) => answer.text());
      await until(async () => (await send().catch(() => "")).includes('"id"'));
    }
  };
  const sending = Promise.all(Array.from({ length: 16 }, sender));
  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"] as const) {
    const before = next;
    await until(() => next > before + 200);
    await sites.node("mq1").signal(signal);
    await sites.start("mq1");
    await ready();
  }
  killing = false;
  await sending;

  const bodies: number[] = [];
  const receiver = async () => {
    for (let taken; (taken = await post("/v1/queues/q/receive")).status === 200;) {
      bodies.push(Number(await taken.text()));
      await post(`/v1/receipts/${taken.headers.get("hopmq-receipt")}/ack`);
    }
  };
  await Promise.all(Array.from({ length: 16 }, receiver));
  expect(bodies.sort((a, b) => a - b)).toEqual(Array.from({ length: next }, (_, index) => index));
});
