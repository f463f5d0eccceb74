import { crc32 } from "node:zlib";
import { expect } from "vitest";
import { EntryRecordSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX, TOTALS_KEY } from "../../src/store/keys.js";
import { decodeRecord, encodeRecord } from "../../src/store/record.js";
import { failure } from "../support/messages.js";
import { SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const CHAIN = "s1 - r1 - hq";

/** Leaves three bundles waiting at `host`, on its disk and not in its memory. */
async function holdThree(net: Story, host: string): Promise<void> {
  if (host === "r1") net.network.cut("r1", "hq");
  await net.sendApart("s1", "sales@hq", ["first", "second", "third"]);
  await net.pass(SECOND);
  await net.restart(host);
}

async function expectNamed(net: Story, host: string, words: RegExp): Promise<void> {
  expect(net.logged(new RegExp(`STORE_DAMAGED.*${words.source}`), host)).not.toEqual([]);
  await net.restart(host);
  const { damage } = await net.ask(host, AdminService.method.getNode, {});
  expect(damage.map(({ description }) => description)).toContainEqual(expect.stringMatching(words));
}

for (const host of ["r1", "hq"]) {
  for (const harm of ["corrupt", "drop"] as const) {
    const how = harm === "corrupt" ? "damaged" : "missing";

    story(`a ${how} block at ${host} is named and counted, and the rest flows`, CHAIN, async (net) => {
      await holdThree(net, host);
      net.site(host).disk[harm](net.keys(host, PREFIX.block)[1]!);
      const peek = net.peek(host === "hq" ? "sales@hq" : "to_hq@r1");
      await expect(peek).rejects.toEqual(failure("STORE_DAMAGED", "sales@hq"));
      net.network.heal("r1", "hq");
      expect((await net.drain("sales@hq")).texts).toEqual(["first", "third"]);
      const { removed, voided } = await net.queue("sales@hq");
      expect({ ...removed, ...voided }).toEqual({ lost: 1n });
      await expectNamed(net, host, /The block of message s1.*2 for sales@hq is damaged/);
    });

    story(`a ${how} entry at ${host} is named, and the rest flows`, CHAIN, async (net) => {
      await holdThree(net, host);
      const { disk } = net.site(host);
      const block = net.keys(host, PREFIX.block)[1]!;
      disk[harm](net.keys(host, PREFIX.entry)[1]!);
      net.network.heal("r1", "hq");
      const sales = await net.consume("sales@hq");
      await net.until(() => sales.count === 2);
      await net.settle();
      expect(sales.texts).toEqual(["first", "third"]);
      await expectNamed(net, host, /sales@hq\/4 has lost 1 message/);
      // Its block is left for salvage.
      expect(net.keys(host, PREFIX.block)).toEqual([block]);
      disk.drop(block);
    });

    for (const prefix of [PREFIX.lane, TOTALS_KEY]) {
      story(
        `a ${how} count under ${prefix} at ${host} is made afresh, and nothing is lost`,
        CHAIN,
        async (net) => {
          await holdThree(net, host);
          await net.restart(host, () => net.site(host).disk[harm](net.keys(host, prefix)[0]!));
          net.network.heal("r1", "hq");
          await net.send("s1", "sales@hq", ["fourth"]);
          expect((await net.drain("sales@hq")).texts).toEqual(["first", "second", "third", "fourth"]);
          await expectNamed(net, host, /count/);
        },
      );
    }
  }
}

story("a damaged ledger is named, and its flow goes on", CHAIN, async (net) => {
  await holdThree(net, "hq");
  net.site("hq").disk.corrupt(net.keys("hq", PREFIX.ledger)[0]!);
  await net.send("s1", "sales@hq", ["fourth"]);
  expect((await net.drain("sales@hq")).texts).toEqual(["first", "second", "third", "fourth"]);
  await expectNamed(net, "hq", /will be delivered again/);
});

story(
  "a damaged counter of a shared block is made afresh",
  ["s1 - hq", { nodes: { hq: { queues: { sales: { max_depth: 1, when_full: "dead-letter" } } } } }],
  async (net) => {
    await net.send("s1", "sales@hq", ["fits", "does not"]);
    await net.settle();
    net.site("hq").disk.corrupt(net.keys("hq", PREFIX.holders)[0]!);
    const sales = await net.consume("sales@hq");
    await net.pass(10 * SECOND);
    expect(new Set(sales.texts)).toEqual(new Set(["fits"]));
    expect((await net.drain("dead-letters@hq")).texts).toEqual(["does not"]);
    await expectNamed(net, "hq", /damaged/);
    expect(net.keys("hq", PREFIX.block)).toEqual([]);
  },
);

story("an origin whose own records are damaged goes on, and reuses no number", CHAIN, async (net) => {
  await holdThree(net, "s1");
  await net.restart("s1", () => {
    for (const key of [...net.keys("s1", PREFIX.flow), ...net.keys("s1", PREFIX.producer)])
      net.site("s1").disk.corrupt(key);
  });
  await net.pass(5 * SECOND);
  await net.send("s1", "sales@hq", ["fourth"]);
  expect((await net.drain("sales@hq")).texts).toEqual(["first", "second", "third", "fourth"]);
  await expectNamed(net, "s1", /o\/sales@hq\/4/);
});

story(
  "a malformed block that expires on its way does not stop the node when its dead letters are read",
  [CHAIN, { nodes: { hq: { queues: { sales: { on_expiry: "dead-letter" } } } } }],
  async (net) => {
    net.network.cut("r1", "hq");
    for (const bodies of [["a", "b"], ["sound"]]) await net.send("s1", "sales@hq", bodies, { ttl: "1m" });
    await net.pass(SECOND);
    // As if s1 had sent nonsense under a true checksum.
    await net.restart("r1", () => {
      const { contents } = net.site("r1").disk;
      const key = net.keys("r1", PREFIX.entry)[0]!;
      const entry = decodeRecord(key, EntryRecordSchema, contents.get(key)!)!;
      const block = new Uint8Array(entry.header!.blockBytes).fill(255);
      entry.header!.checksum = crc32(block);
      (contents as Map<string, Uint8Array>)
        .set(net.keys("r1", PREFIX.block)[0]!, block)
        .set(key, encodeRecord(key, EntryRecordSchema, entry));
    });
    await net.until(async () => (await net.queue("dead-letters@r1")).depth === 3);
    const seen: string[] = [];
    (await net.client("r1")).consume("dead-letters", (message) => seen.push(message.text()), { prefetch: 1 });
    await net.until(() => seen.length > 0, 10 * SECOND);
    expect([seen, (await net.queue("dead-letters@r1")).removed]).toEqual([["sound"], { lost: 2n }]);
  },
);
