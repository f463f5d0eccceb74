import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("hq - away", ({ nodes }) => {
    const queues = {
      jobs: { retry: { attempts: 2, backoff: "10ms" }, lease: "300ms" },
      typed: { accept: { content_type: "application/json" } },
      timed: { retry: { backoff: "1h" } },
      small: { max_depth: 1 },
    };
    Object.assign(nodes.hq!, { queues });
  });
  await sites.start("hq");
});
afterAll(cleanUp);

function run(words: string | string[], input?: string | Uint8Array) {
  return sites.run(["-n", "hq", ...(typeof words === "string" ? words.split(" ") : words)], {
    input: input ?? "",
  });
}

async function exported(queue: string): Promise<Record<string, unknown>[]> {
  return (await run(`queue export ${queue}`)).lines.map((line) => JSON.parse(line));
}

test("lines that are sent again under their key are stored once", async () => {
  await run("send once --lines --idempotency-key log", "a\nb\n");
  expect((await run("send once --lines --idempotency-key log", "a\nb\nc\n")).stdout).toContain(
    "2 duplicates",
  );
  expect((await exported("once")).map(({ idempotencyKey }) => idempotencyKey)).toEqual([
    "log:1",
    "log:2",
    "log:3",
  ]);
});

test("a command that fails makes a dead letter, which is listed, retried and then done", async () => {
  const { id } = await sites.json("-n hq send jobs work");
  const failing = await run([
    "receive",
    "jobs",
    "--count",
    "2",
    "--",
    "sh",
    "-c",
    "echo $HOPMQ_ATTEMPT; exit 7",
  ]);
  expect(failing).toMatchObject({ status: 1, stdout: "1\n2\n" });
  expect(await sites.json("-n hq dead-letter list")).toMatchObject([
    {
      id,
      reason: "RETRIES_EXHAUSTED",
      intendedQueue: "jobs@hq",
      attempt: 2,
      reasonText: expect.stringContaining("status 7"),
    },
  ]);
  expect((await run(`dead-letter retry ${id} hq.x.1`)).status).toBe(4);
  expect(await run(`dead-letter retry ${id}`)).toMatchObject({ status: 0, stdout: "Retried 1 message.\n" });
  // It takes longer than the lease.
  expect(await run(["receive", "jobs", "--", "sh", "-c", "sleep 0.5; cat"])).toMatchObject({
    status: 0,
    stdout: "work",
  });
  expect(await sites.json("-n hq queue show jobs")).toMatchObject({ depth: 0 });
  expect((await run("receive jobs cat")).status).toBe(2);
});

test("a command that is missing or mistyped costs no message an attempt", async () => {
  await run("send untouched grüße");
  for (const command of [[], [""], ["no-such-program"], ["./no-such-program"]])
    expect(await run(["receive", "untouched", "--", ...command])).toMatchObject({ status: 2, stdout: "" });
  const { stdout } = await run(["receive", "untouched", "--", "sh", "-c", "echo $HOPMQ_ATTEMPT $HOPMQ_SIZE"]);
  expect(stdout).toBe("1 7\n");
});

test("an export replaces an earlier one only with consent, and never what is no ordinary file", async () => {
  const file = join(sites.directory, "kept.jsonl");
  await run("send kept precious");
  await run("queue export kept kept.jsonl");
  await run("queue purge kept --yes");
  symlinkSync(file, join(sites.directory, "link"));
  expect((await run("queue export kept kept.jsonl")).status).toBe(2);
  expect((await run("queue export kept link --yes")).status).toBe(2);
  expect(readFileSync(file, "utf8")).toContain("precious");
  expect((await run("queue export kept kept.jsonl --yes")).status).toBe(0);
  expect(readFileSync(file, "utf8")).toBe("");
});

test("an import says how many of its messages have expired", async () => {
  const lines =
    '{"body":"a","ttlMs":0}\n{"body":"b","expiresAt":"2020-01-01T00:00:00Z"}\n{"body":"c","ttlMs":60000}';
  expect((await run("queue import stale --dry-run", lines)).stdout).toContain("2 messages with no time left");
  expect(JSON.parse((await run("queue import stale --json", lines)).stdout)).toMatchObject({
    messages: 3,
    expired: 2,
  });
});

test("an import takes a time as send does, and refuses one without an offset or that never was", async () => {
  const line = (createdAt: string) => JSON.stringify({ body: "a", createdAt });
  await run("queue import dated", line("2020-01-31 13:00:00.5+01:00"));
  expect(await exported("dated")).toMatchObject([{ createdAt: "2020-01-31T12:00:00.500Z" }]);
  for (const time of ["2020-01-31 13:00:00", "2020-02-30T13:00:00Z"])
    expect((await run("queue import dated", line(time))).stderr).toMatch(/createdAt.*with its offset/);
});

test("an invalid message keeps its reason through an export, and is dropped only with consent", async () => {
  const { id } = await sites.json("-n hq send typed text");
  expect((await run(`dead-letter show ${id}`)).stdout).toMatch(
    /invalid-messages[^]*INVALID[^]*typed@hq[^]*\ntext\n$/,
  );
  expect(await run("dead-letter retry --all")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("no content type"),
  });
  const before = await run("queue export invalid-messages");
  expect((await run("dead-letter drop --all")).status).toBe(2);
  expect((await run("dead-letter drop --all --yes")).stdout).toBe("Dropped 1 message.\n");
  await run("queue import invalid-messages", before.stdout);
  expect((await run("queue export invalid-messages")).stdout).toBe(before.stdout);
});

test("an export is imported with every field, and once", async () => {
  const fields =
    "-H a=1 -H __proto__=2 --type t --content-type x/y --order-key o --reply-to r --correlation-id c";
  await run(
    `send full --priority 7 --ttl 1h --report expired --idempotency-key k ${fields}`,
    Buffer.of(0xff, 0, 10),
  );
  await run("send full --lines", "grüße\n\nthird\n");
  await run("queue export full full.jsonl");
  const before = await exported("full");
  expect(await sites.json("-n hq queue import copy full.jsonl")).toMatchObject({ messages: 4 });
  expect(await sites.json("-n hq queue import copy full.jsonl")).toMatchObject({ messages: 0, skipped: 4 });
  expect(before[0]).toMatchObject({ report: ["expired"], bodyBase64: "/wAK", idempotencyKey: "k" });
  const times = { ttlMs: expect.closeTo(3_600_000, -5.3), expiresAt: expect.any(String) };
  expect(await exported("copy")).toEqual(
    before.map((line) => ("ttlMs" in line ? { ...line, ...times } : line)),
  );

  const text = readFileSync(join(sites.directory, "full.jsonl"), "utf8");
  await run("queue import windows", Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n\r\n")}`, "utf16le"));
  expect((await exported("windows")).map(({ id }) => id)).toEqual(before.map(({ id }) => id));
  expect((await run("queue import small full.jsonl")).status).toBe(4);
  const bad = await run("queue import small", '{"body":"a"}\n\n{"body":"b","prioity":1}\n');
  expect(bad).toMatchObject({ status: 2, stderr: expect.stringMatching(/Line 3: .*priority/) });
  expect(await exported("small")).toEqual([]);
});

test("an export keeps what is left of a delay, and the order of a key whose first waits for a retry", async () => {
  await run("send timed later --delay 2h");
  await run("send timed --lines --order-key k", "first\nsecond\n");
  await run("receive timed -- false");
  await run("queue import timed-copy", (await run("queue export timed")).stdout);
  expect(await exported("timed-copy")).toMatchObject([
    { body: "first", attempt: 1 },
    { body: "second", attempt: 0 },
    { body: "later", delayMs: expect.closeTo(7_200_000, -5.3) },
  ]);
});

test("an import that a crash interrupts goes on where it stopped", async () => {
  const bodies = Array.from({ length: 4000 }, (_, index) => String(index).padEnd(2000));
  writeFileSync(
    join(sites.directory, "many.jsonl"),
    bodies.map((body) => JSON.stringify({ body })).join("\n"),
  );
  const first = sites.begin("-n hq queue import many many.jsonl");
  await until(async () => (await run("queue peek many --count 1")).stdout !== "");
  await sites.kill("hq");
  await Promise.all([first.ended, sites.start("hq")]);
  expect((await run("queue import many many.jsonl")).status).toBe(0);
  expect((await exported("many")).map(({ body }) => body)).toEqual(bodies);
});

test("a purge and a move take only what is selected", async () => {
  await run("send mixed --lines", "1\n2\n3\n4\n");
  expect((await run(["queue", "purge", "mixed", "--yes", "--where", ""])).status).toBe(2);
  expect((await run("queue purge mixed --where body>2 --dry-run")).stdout).toBe(
    "Would remove 2 messages from mixed@hq.\n",
  );
  await run("queue purge mixed --where body==2 --yes");
  expect((await run("queue move mixed q@away --count 2")).status).toBe(0);
  expect((await exported("to_away")).map(({ body }) => body)).toEqual(["1", "3"]);
});
