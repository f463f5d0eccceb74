import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { MessagingService, SendRequestSchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { CheckRequestSchema, TransactionService } from "../../src/gen/hopmq/v1/transaction_pb.js";
import { encodeBlock } from "../../src/model/block.js";
import { LoadedDice, seeds } from "./loaded-dice.js";
import { feed, withstand } from "./withstand.js";

const ADDRESSES = ["shared", "shared@mq2", "shared@*", "topic:a.b", "list:none", "service:s"];

const { check, listPrepared, decidePrepared } = TransactionService.method;

function anyGroup(dice: LoadedDice, run: string) {
  const members = dice.some(3, () => dice.some(3, () => dice.below(2)));
  const order = members.flat().map((part, _, all) => (all.includes(0) ? part : 0));
  const parts = [0, 1]
    .filter((part) => order.includes(part))
    .map((part) => {
      const bodies = order.filter((each) => each === part).map(() => dice.bytes(9));
      const block = encodeBlock({ bodies, properties: [] });
      return {
        address: dice.chance(0.9) ? dice.pick(ADDRESSES) : dice.text(),
        block,
        checksum: crc32(block),
      };
    });
  const group = { parts, order, sizes: members.map(({ length }) => length) };
  if (dice.chance(0.6))
    return { ...group, preparation: { producer: "shop", checkAfterMs: BigInt(1 + dice.below(20)) } };
  const sizes = members.map(() => dice.below(2));
  const tags = sizes.filter(Boolean).map(() => BigInt(dice.below(4)));
  return { ...group, acknowledgements: { consumers: [`${run}.1`], sizes, tags, order: tags.map(() => 0) } };
}

function anyDecisions(dice: LoadedDice, run: string, answers: number[]) {
  const ids = dice.some(6, () => `mq1.${run}.${1 + dice.below(12)}-${dice.below(4)}`);
  return { ids, decisions: ids.map(() => dice.pick(answers)) };
}

test.each(seeds(1))(
  "a node withstands malformed transactions, decisions and answers (seed %i)",
  async (seed) => {
    const dice = new LoadedDice(seed);
    const endings = new Set<string>();
    let undecided = 0;
    await withstand(async (sites) => {
      const { run } = await sites.ask("mq1", AdminService.method.getNode, {});
      const pauseMs = () => dice.pick([0, 1, 30]);
      function* sending() {
        yield dice.encode(SendRequestSchema, { open: { name: "stranger" } });
        for (let sequence = 1n; sequence < 8n; sequence++) {
          const asked = dice.chance(0.7)
            ? { group: anyGroup(dice, run) }
            : { decisions: anyDecisions(dice, run, [1, 2]) };
          yield dice.encode(SendRequestSchema, {
            submissions: [{ sequence: sequence - BigInt(dice.chance(0.1)), ...asked }],
          });
        }
      }
      function* answering() {
        yield dice.encode(CheckRequestSchema, { open: { producer: "shop" } });
        for (let count = 0; count < 8; count++)
          yield dice.encode(CheckRequestSchema, { answers: anyDecisions(dice, run, [0, 0, 1, 2]) });
      }
      const calls = [
        () => feed(sites, MessagingService.method.send, sending(), pauseMs),
        () => feed(sites, check, answering(), pauseMs),
        () =>
          feed(sites, listPrepared, [dice.encode(listPrepared.input, { cursor: dice.number(64) })], () => 30),
        () =>
          feed(
            sites,
            decidePrepared,
            [dice.encode(decidePrepared.input, { decisions: anyDecisions(dice, run, [1, 2]) })],
            () => 30,
          ),
      ];
      await Promise.all(
        calls.map(async (call) => {
          for (let count = 0; count < 12; count++) endings.add(await call());
        }),
      );
      const ids = (await sites.ask("mq1", listPrepared, {})).transactions.map(({ id }) => id);
      await sites.ask("mq1", decidePrepared, { decisions: { ids, decisions: ids.map(() => 1) } });
      undecided += ids.length;
    });
    expect(endings).toContain("PROTOCOL_ERROR");
    expect(undecided).toBeGreaterThan(0);
  },
);
