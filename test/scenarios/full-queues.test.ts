import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { LedgerRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { readRanges } from "../../src/model/wire.js";
import { PREFIX } from "../../src/store/keys.js";
import { decodeRecord } from "../../src/store/record.js";
import { failure, numbered } from "../support/messages.js";
import { padded, SECOND, story } from "./story.js";
import type { Settings, Story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

function withQueue(sales: object): [string, Settings] {
  return [CHAIN, { nodes: { hq: { queues: { sales } } } }];
}

function withLane(when_full: string): [string, Settings] {
  return [CHAIN, { links: { "r1 - hq": { max_lane_bytes: "1000B", when_full } } }];
}

function ledgersAtHq(net: Story) {
  const { contents } = net.site("hq").disk;
  return net
    .keys("hq", PREFIX.ledger)
    .map((key) => readRanges(decodeRecord(key, LedgerRecordSchema, contents.get(key)!)!.numbers));
}

const LANE = { max_lane_bytes: "2000B" };

story(
  "a full queue holds its own messages back, in order, and no others",
  [
    CHAIN,
    { nodes: { hq: { queues: { audit: { max_depth: 10 } } } }, links: { "s1 - r1": LANE, "r1 - hq": LANE } },
  ],
  async (net) => {
    const sales = await net.consume("sales@hq");
    const { accepted, error } = await net.sendUntilRefused("s1", "audit@hq", padded(100, 100), 50);
    expect(error).toEqual(failure("QUEUE_FULL", "audit@hq"));
    expect(accepted).toHaveLength(10 + 20 + 20);
    expect((await net.link("r1", "hq")).reason).toContain("audit@hq is full");

    for (const [index, body] of numbered(20).entries()) {
      await expect(net.send("s1", "audit@hq", ["x".repeat(100)])).rejects.toEqual(failure("QUEUE_FULL"));
      await net.send("s1", "sales@hq", [body]);
      await net.until(() => sales.count > index, 20);
    }
    expect(sales.texts).toEqual(numbered(20));
    expect((await net.drain("audit@hq")).texts).toEqual(accepted);
    await net.send("s1", "audit@hq", ["taken again"]);
  },
);

story(
  "a message too large for its destination is dead-lettered once, and the link stays up",
  [CHAIN, { nodes: { hq: { max_message: "1MB" } } }],
  async (net) => {
    await net.send("s1", "sales@hq", ["before", Buffer.alloc(2_000_000), "after"]);
    expect((await net.drain("sales@hq")).texts).toEqual(["before", "after"]);
    const { messages } = await net.drain("dead-letters@hq");
    expect(messages.map(({ reason, body }) => [reason, body.length])).toEqual([["TOO_LARGE", 2_000_000]]);
    expect(net.logged(/is (down|stalled)/)).toEqual([]);
  },
);

story(
  "a queue that drops its oldest keeps the newest, and counts the rest",
  withQueue({ max_depth: 10, when_full: "drop-oldest" }),
  async (net) => {
    await net.sendApart("s1", "sales@hq", numbered(100), 7);
    await net.settle();
    await net.reboot("hq");
    expect((await net.queue("sales@hq")).removed).toEqual({ dropped: 90n });
    expect((await net.drain("sales@hq")).texts).toEqual(numbered(100).slice(90));
  },
);

story(
  "a queue that dead-letters splits a bundle, and stores its block once",
  withQueue({ max_bytes: "1000B", when_full: "dead-letter" }),
  async (net) => {
    const bodies = padded(25, 100);
    await net.send("s1", "sales@hq", bodies);
    await net.settle();
    expect(net.keys("hq", PREFIX.block)).toHaveLength(1);
    expect((await net.drain("sales@hq")).texts).toEqual(bodies.slice(0, 10));
    const dead = await net.drain("dead-letters@hq");
    expect(dead.texts).toEqual(bodies.slice(10));
    expect(dead.messages[0]).toMatchObject({ reason: "QUEUE_FULL", address: "sales@hq" });
    await net.until(() => net.keys("hq", PREFIX.block).length === 0, SECOND);
  },
);

story(
  "a lane that drops its oldest sends one void, which closes the ledger",
  withLane("drop-oldest"),
  async (net) => {
    const bodies = padded(100, 100);
    net.network.cut("r1", "hq");
    await net.sendApart("s1", "sales@hq", bodies);
    await net.pass(SECOND);
    expect(net.keys("r1", PREFIX.void)).toHaveLength(1);
    await net.reboot("r1");
    net.network.heal("r1", "hq");
    expect((await net.drain("sales@hq")).texts).toEqual(bodies.slice(90));
    expect((await net.queue("to_hq@r1")).removed).toEqual({ dropped: 90n });
    expect((await net.queue("sales@hq")).voided).toEqual({ dropped: 90n });
    expect(ledgersAtHq(net)).toEqual([[{ start: 1, end: 101 }]]);
  },
);

story("a void that overtakes earlier messages does not shut them out", CHAIN, async (net) => {
  net.network.cut("r1", "hq");
  await net.send("s1", "sales@hq", ["first"]);
  await net.pass(SECOND);
  net.network.cut("s1", "r1");
  await net.send("s1", "sales@hq", ["second", "third"]);
  expect((await net.ask("s1", AdminService.method.purgeQueue, { queue: "to_r1" })).messages).toBe(2n);
  net.network.heal("s1", "r1");
  await net.until(() => net.keys("r1", PREFIX.void).length === 1);
  net.network.heal("r1", "hq");
  expect((await net.drain("sales@hq")).texts).toEqual(["first"]);
  expect((await net.queue("sales@hq")).voided).toEqual({ purged: 2n });
  expect(ledgersAtHq(net)).toEqual([[{ start: 1, end: 4 }]]);
});

story("a lane that dead-letters does so at its own node", withLane("dead-letter"), async (net) => {
  const bodies = padded(25, 100);
  net.network.cut("r1", "hq");
  await net.sendApart("s1", "sales@hq", bodies);
  await net.pass(SECOND);
  net.network.heal("r1", "hq");
  expect((await net.drain("sales@hq")).texts).toEqual(bodies.slice(0, 10));
  const dead = await net.drain("dead-letters@r1");
  expect(dead.texts).toEqual(bodies.slice(10));
  expect(dead.messages[0]).toMatchObject({ reason: "QUEUE_FULL", path: ["s1", "r1"] });
});
