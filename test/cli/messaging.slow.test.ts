import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cleanUp, Sites, until } from "../support/processes.js";

let sites: Sites;
/** Naming a node by its address spares each command the reading of the topology. */
let s1: string, hq: string;

beforeAll(async () => {
  sites = await Sites.create("s1 - hq", ({ nodes }) => {
    nodes.s1!.max_message = "1KiB";
    nodes.hq!.queues = { small: { max_depth: 3 } };
  });
  await sites.start("s1", "hq");
  [s1, hq] = [`-n ${sites.address("s1")}`, `-n ${sites.address("hq")}`];
});
afterAll(cleanUp);

const numbered = (count: number) => Array.from({ length: count }, (_, line) => `${line} ${"x".repeat(200)}`);

describe.concurrent("sending and receiving", () => {
  test("a message arrives with all of its fields", async ({ expect }) => {
    const flags =
      "-H till=4 -H sum=a=b --type paid --content-type text/plain --priority 7 --reply-to answers@s1 --correlation-id q1";
    const sent = await sites.json(`${s1} send fields@hq tea ${flags}`);
    expect(sent).toEqual({ id: expect.stringMatching(/^s1\./), duplicate: false, recipients: 1 });
    expect(await sites.json(`${hq} receive fields`)).toEqual({
      id: sent.id,
      origin: "s1",
      sender: "cli",
      address: "fields@hq",
      path: ["s1", "hq"],
      createdAt: expect.any(String),
      priority: 7,
      attempt: 1,
      redelivered: false,
      headers: { till: "4", sum: "a=b" },
      body: "tea",
      type: "paid",
      contentType: "text/plain",
      replyTo: "answers@s1",
      correlationId: "q1",
    });
  });

  test("any bytes reach a pipe or a file unchanged", async ({ expect }) => {
    const input = Buffer.from(Array.from({ length: 256 }, (_, byte) => 255 - byte));
    await sites.run(`${hq} send bytes`, { input });
    expect((await sites.run(`${hq} receive bytes`)).bytes).toEqual(Buffer.concat([input, Buffer.from("\n")]));

    const { id } = await sites.json(`${hq} send bytes`, { input });
    expect((await sites.run(`${hq} receive bytes --out inbox`)).lines).toEqual([join("inbox", id)]);
    expect(readdirSync(join(sites.directory, "inbox"))).toEqual([id]);
    expect(readFileSync(join(sites.directory, "inbox", id))).toEqual(input);
  });

  test("--count takes no more than it is asked for, and --wait says when there are too few", async ({
    expect,
  }) => {
    await sites.run(`${hq} send counted --lines`, { input: "a\r\n\r\nc\r\nd" });
    expect((await sites.run(`${hq} receive counted --count 3`)).lines).toEqual(["a", "", "c"]);
    const rest = await sites.run(`${hq} receive counted --count 2 --wait 1s --json`);
    expect(rest.status).toBe(3);
    expect(JSON.parse(rest.stdout)).toMatchObject({ body: "d", redelivered: false });
    expect(await sites.run(`${hq} receive counted --follow --wait 0`)).toMatchObject({
      status: 0,
      stdout: "",
    });
  });

  test("what cannot be printed stays in the queue", async ({ expect }) => {
    await sites.run(`${hq} send unread --lines`, { input: "a\nb\n" });
    const receiver = sites.begin(`${hq} receive unread --follow`);
    receiver.child.stdout.destroy();
    expect(await receiver.ended).toMatchObject({ status: 0, stderr: "" });
    expect(await sites.depth("unread@hq")).toBe(2);
  });

  test("a receiver that is stopped midway leaves exactly what it has not printed", async ({ expect }) => {
    const lines = numbered(20_000);
    await sites.run(`${hq} send midway --lines`, { input: lines.join("\n") });
    const first = sites.begin(`${hq} receive midway --follow`);
    first.child.stdout.once("data", () => first.child.kill("SIGTERM"));
    expect(await first.ended).toMatchObject({ status: 0, stderr: "" });
    const second = await sites.run(`${hq} receive midway --count ${lines.length - first.lines.length}`);
    expect(first.stdout + second.stdout === `${lines.join("\n")}\n`).toBe(true);
  });

  test("lines go as they trickle in, and an interruption says which went", async ({ expect }) => {
    const sender = sites.begin(`${hq} send trickle --lines --json`);
    for (const count of [1, 2]) {
      sender.child.stdin.write("a\n");
      await until(() => sender.lines.length === count);
    }
    expect((await sender.signal("SIGINT")).status).toBe(1);
    expect(JSON.parse(sender.lines[1]!)).toMatchObject({ line: 2, id: expect.any(String) });
    expect(JSON.parse(sender.stderr)).toMatchObject({ code: "CLOSED", accepted: [[1, 2]], inDoubt: [] });
  });

  test("a full queue stops the lines, with an account of each", async ({ expect }) => {
    const { status, stderr } = await sites.run(`${hq} send small --lines`, { input: "1\n2\n3\n4\n5\n" });
    expect(status).toBe(4);
    expect(stderr).toMatch(/small@hq.* Lines accepted: 1-3\. Not accepted: 4 onwards\.\n$/);
    expect(await sites.depth("small@hq")).toBe(3);
  });

  test.for([
    ["send sales@hqq x", "UNKNOWN_NODE", "Did you mean hq?"],
    [`send sales@hq ${"x".repeat(1025)}`, "TOO_LARGE", "max_message"],
    ["receive sales@hq", "REFUSED", "Connect to hq"],
    ["queue show nothing", "NOT_FOUND", "nothing"],
  ])("the node refuses what it cannot do (%#)", async ([args, code, words], { expect }) => {
    const { status, stderr } = await sites.run(`${s1} ${args} --json`);
    expect(JSON.parse(stderr)).toEqual({ code, message: expect.stringContaining(words), retryable: false });
    expect(status).toBe(4);
  });

  test("a queue is looked at without change, and emptied only when that is confirmed", async ({ expect }) => {
    expect(await sites.json(`${hq} queue create stock`)).toEqual({ name: "stock@hq", created: true });
    await sites.run(`${hq} send stock --lines`, { input: "tea\n\x1b[2Jmilk\n" });
    expect((await sites.run(`${hq} queue peek stock`)).lines.slice(1)).toEqual([
      expect.stringMatching(/ tea$/),
      expect.stringMatching(/ \\u001b\[2Jmilk$/),
    ]);
    expect(await sites.run(`${hq} queue purge stock`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--yes"),
    });
    expect(await sites.json(`${hq} queue delete stock --dry-run`)).toMatchObject({
      messages: 2,
      dryRun: true,
    });
    expect(await sites.json(`${hq} queue show stock`)).toMatchObject({
      name: "stock@hq",
      kind: "local",
      depth: 2,
      bytes: 11,
      oldestMs: expect.any(Number),
      consumers: 0,
    });
    expect((await sites.run(`${hq} queue purge stock --yes`)).stdout).toBe(
      "Removed 2 messages from stock@hq.\n",
    );
  });
});

test("bench measures a link and leaves no queue behind", async () => {
  const result = await sites.json(`${s1} bench --to hq --count 2000 --size 100`);
  expect(result).toMatchObject({
    count: 2000,
    size: 100,
    messagesPerSecond: expect.any(Number),
    latencyMs: { median: expect.any(Number) },
  });
  expect((await sites.run(`${hq} queue ls`)).stdout).not.toContain("bench");
});

test("a paused link holds messages until it is resumed", async () => {
  await sites.run(`${s1} link pause hq`);
  await sites.run(`${s1} send held@hq wait`);
  expect(await sites.json(`${s1} link ls`)).toEqual([
    {
      peer: "hq",
      state: "paused",
      backup: false,
      failedOver: false,
      sinceMs: expect.any(Number),
      reason: expect.any(String),
      bytesSent: expect.any(Number),
      bytesReceived: expect.any(Number),
    },
  ]);
  expect(await sites.depth("to_hq@s1")).toBe(1);
  await sites.run(`${s1} link resume hq`);
  expect((await sites.run(`${hq} receive held`)).stdout).toBe("wait\n");
});
