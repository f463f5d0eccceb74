import { expect } from "vitest";
import type { SendOptions } from "../../src/client/index.js";
import { numbered } from "../support/messages.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const CHAIN = "s1 - r1 - hq";
const ALL: SendOptions = { report: ["arrived", "consumed", "expired", "dead-lettered"], replyTo: "news" };

/** Each as "EVENT QUEUE", and its reason if it has one. */
async function news(net: Story): Promise<string[]> {
  await net.pass(3 * SECOND);
  await net.settle();
  return (await net.peek("news@s1")).map((message) => {
    const { event, queue, reason = "" } = message.json() as Record<string, string>;
    return `${event} ${queue} ${reason}`.trim();
  });
}

story("a report is an ordinary message, to the origin's queue of that name", CHAIN, async (net) => {
  const client = await net.client("s1");
  const sent = await Promise.all([
    client.send("q@hq", "a", { ...ALL, priority: 7 }),
    client.send("q@hq", "b", { report: ["consumed"], replyTo: "news", correlationId: "b", priority: 7 }),
    client.send("q@hq", "c", { replyTo: "news", priority: 7 }),
  ]);
  await net.drain("q@hq");
  expect(await news(net)).toEqual(["arrived q@hq", "consumed q@hq", "consumed q@hq"]);
  const reports = await net.peek("news@s1");
  expect(reports.map(({ correlationId }) => correlationId)).toEqual([sent[0].id, sent[0].id, "b"]);
  expect(reports[0]).toMatchObject({
    type: "hopmq.report.arrived",
    sender: "report",
    origin: "hq",
    priority: 7,
    replyTo: undefined,
  });
  expect(reports[2]?.json()).toEqual({
    event: "consumed",
    id: sent[1].id,
    address: "q@hq",
    node: "hq",
    queue: "q@hq",
    at: expect.stringMatching(/^2030-01-01T/),
  });
  await net.drain("news@s1");
  expect(await news(net)).toEqual([]);
});

story("the node on the way where a message expires says so", CHAIN, async (net) => {
  net.network.cut("r1", "hq");
  await net.send("s1", "q@hq", ["a"], { ...ALL, ttl: "1m" });
  await net.pass(2 * MINUTE);
  net.network.heal("r1", "hq");
  expect(await news(net)).toEqual(["expired to_hq@r1"]);
});

story(
  "a dead letter is reported with its reason, and reading it is not consuming it",
  [CHAIN, { nodes: { hq: { max_message: "400B", queues: { aging: { on_expiry: "dead-letter" } } } } }],
  async (net) => {
    await net.send("s1", "q@hq", padded(1, 500), ALL);
    await net.send("s1", "q@hq", ["poison"], ALL);
    for await (const message of (await net.client("hq")).receive("q")) {
      await message.invalid("no");
      break;
    }
    await net.send("s1", "aging@hq", ["old"], { ...ALL, ttl: "1s" });
    await net.pass(3 * SECOND);
    await net.drain("dead-letters@hq");
    expect(await news(net)).toEqual([
      "dead-lettered dead-letters@hq TOO_LARGE",
      "arrived q@hq",
      "dead-lettered invalid-messages@hq INVALID",
      "arrived aging@hq",
      "expired aging@hq",
      "dead-lettered dead-letters@hq EXPIRED",
    ]);
  },
);

story("each queue of a fan-out reports, and a name only where it is bound", CHAIN, async (net) => {
  await net.send("s1", "a@r1,b@hq", ["x"], ALL);
  await net.send("s1", "user:ann", ["y"], ALL);
  await net.pass(SECOND);
  await (await net.client("hq")).bind("user:ann", "inbox");
  expect(await news(net)).toEqual(["arrived a@r1", "arrived b@hq", "arrived inbox@hq"]);
});

story("power cuts neither lose a report nor double it", "s1 - hq", async (net) => {
  await net.consume("q@hq");
  for (let round = 0; round < 16; round++) {
    await net.send("hq", "q", numbered(3), { ...ALL, replyTo: "news@s1" });
    await net.pass(round / 2);
    await net.reboot("hq");
    await net.until(async () => (await net.queue("q@hq")).depth === 0);
  }
  await news(net);
  const reports = (await net.peek("news@s1")).map(({ type, correlationId }) => `${type} ${correlationId}`);
  expect([reports.length, new Set(reports).size]).toEqual([96, 96]);
});

story(
  "a node with no room still takes acknowledgements, and sends their reports",
  ["s1 - hq", { nodes: { hq: { max_disk: "256KiB" } } }],
  async (net) => {
    net.network.cut("s1", "hq");
    let accepted = 0;
    const send = () => net.send("hq", "q", padded(1, 2000), { report: ["consumed"], replyTo: "news@s1" });
    await expect(
      (async () => {
        for (;;) await send().then(() => accepted++);
      })(),
    ).rejects.toMatchObject({ code: "DISK_FULL" });
    const inbox = await net.consume("q@hq");
    await net.until(async () => inbox.count === accepted && (await net.queue("q@hq")).depth === 0);
    net.network.heal("s1", "hq");
    expect(await news(net)).toHaveLength(accepted);
  },
);

story("a report that can go nowhere is counted, and holds up no other", "s1 - hq", async (net) => {
  await net.send("s1", "q@hq", ["a"], { ...ALL, replyTo: "list:nobody" });
  await net.send("s1", "q@hq", ["b"], ALL);
  expect(await news(net)).toEqual(["arrived q@hq"]);
  expect(await net.undelivered("hq")).toEqual({ unreported: 1n });
});

story("reports that could not be made are refused", "s1 - hq", async (net) => {
  const mistakes: [object, RegExp][] = [
    [{ report: ["arrived"] }, /reply address/],
    [{ ...ALL, report: ["arived"] }, /Did you mean arrived/],
    [{ ...ALL, report: "arrived" }, /must be a list/],
    [{ ...ALL, correlationId: "x".repeat(257) }, /at most 256/],
  ];
  for (const [options, complaint] of mistakes)
    await expect(net.send("s1", "q", [""], options)).rejects.toThrow(complaint);
});
