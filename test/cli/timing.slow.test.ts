import { afterAll, beforeAll, expect, test } from "vitest";
import { cleanUp, Sites } from "../support/processes.js";

let sites: Sites;

beforeAll(async () => {
  sites = await Sites.create("s1 - hq");
  await sites.start("s1", "hq");
});
afterAll(cleanUp);

async function json(command: string) {
  return JSON.parse((await sites.run(`--json ${command}`)).stdout);
}

test("a message is delivered at its time, and its sender is told", async () => {
  const due = new Date(Date.now() + 5000);
  const { id } = await json(
    `-n s1 send q@hq tea --deliver-at ${due.toISOString()} --reply-to news --report arrived,consumed`,
  );
  expect(await json("-n hq receive q")).toMatchObject({ id, body: "tea" });
  expect(Date.now()).toBeGreaterThanOrEqual(due.getTime());
  for (const event of ["arrived", "consumed"])
    expect(await json("-n s1 receive news")).toMatchObject({
      type: `hopmq.report.${event}`,
      correlationId: id,
    });
});

test("what expires behind a delayed message and a lasting one is reported", async () => {
  await sites.run("-n s1 send idle@hq later --delay 400d");
  await sites.run("-n s1 send idle@hq lasting");
  const { id } = await json("-n s1 send idle@hq brief --ttl 1s --reply-to lapses --report expired");
  expect(JSON.parse((await sites.run("-n s1 receive lapses")).stdout)).toMatchObject({
    event: "expired",
    id,
  });
  expect(await json("-n hq queue show idle")).toMatchObject({ depth: 2 });
});

test("a schedule is added, listed and removed", async () => {
  await sites.run([
    "-n",
    "hq",
    "schedule",
    "add",
    "beat",
    "beats@s1",
    "hi",
    "--cron",
    "* * * * * *",
    "-H",
    "a=b",
  ]);
  expect(await json("-n s1 receive beats")).toMatchObject({
    body: "hi",
    sender: "schedule",
    headers: { a: "b" },
  });
  expect(await json("-n hq schedule ls")).toMatchObject([
    { name: "beat", timezone: "UTC", source: "durable" },
  ]);
  await sites.run("-n hq schedule remove beat");
  expect(await sites.run("-n hq schedule remove beat")).toMatchObject({ status: 4 });
});

test.each([
  ["--report arrived", "--reply-to"],
  ["--report arived --reply-to news", "Did you mean arrived?"],
  ["--deliver-at tomorrow", "with its offset"],
  ["--delay 1h --ttl 1m", "expire before it is due"],
])("send %s is bad usage", async (flags, remedy) => {
  const { status, stderr } = await sites.run(`-n s1 send q x ${flags}`);
  expect([status, stderr]).toEqual([2, expect.stringContaining(remedy)]);
});
