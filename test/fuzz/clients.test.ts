import { crc32 } from "node:zlib";
import { toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import {
  MessagingService,
  ReceiveRequestSchema,
  SendRequestSchema,
} from "../../src/gen/hopmq/v1/messaging_pb.js";
import { anyBlock } from "./blocks.js";
import { LoadedDice, seeds } from "./loaded-dice.js";
import { anyBinding, anyWatch } from "./news.js";
import { feed, withstand } from "./withstand.js";

const ADDRESSES = [
  "shared",
  "shared@mq1",
  "shared@mq2",
  "other@mq2",
  "shared@*",
  "topic:a.b",
  "list:l",
  "other,topic:a",
];

function* sending(dice: LoadedDice) {
  if (dice.chance(0.9)) yield dice.encode(SendRequestSchema, { open: { name: "stranger" } });
  for (let sequence = 0n; sequence < 12n;) {
    const submissions = dice.some(3, () => {
      const { block } = anyBlock(dice);
      const address = dice.chance(0.8) ? dice.pick(ADDRESSES) : dice.text();
      return { sequence: ++sequence - BigInt(dice.chance(0.1)), address, block, checksum: crc32(block) };
    });
    yield dice.encode(SendRequestSchema, { submissions, answered: BigInt(dice.below(12)) });
  }
}

function* receiving(dice: LoadedDice) {
  const open = dice.chance(0.6) ? { queue: "shared" } : { watch: anyWatch(dice) };
  if (dice.chance(0.9)) yield dice.encode(ReceiveRequestSchema, { open, credit: 3 });
  const tags = (odds: number) => (dice.chance(odds) ? dice.ranges() : []);
  for (let count = 0; count < 8; count++) {
    const finish = dice.chance(0.1) ? { firstUnseen: BigInt(dice.below(8)) } : undefined;
    const refusals = [
      {
        tags: tags(0.5),
        kind: dice.below(5),
        why: "x".repeat(dice.below(3000)),
        delayMs: BigInt(dice.below(3)),
      },
    ];
    const extensions = [{ tag: BigInt(dice.below(8)), forMs: BigInt(dice.below(3)) << 62n }];
    const seen = dice.below(2) ? BigInt(dice.below(20)) : undefined;
    const request = { acknowledge: tags(0.15), refusals, extensions, seen, credit: dice.below(6), finish };
    yield dice.encode(ReceiveRequestSchema, request);
  }
}

test.each(seeds(4))("a node withstands hostile senders, receivers and operators (seed %i)", async (seed) => {
  const dice = new LoadedDice(seed);
  const pauseMs = () => dice.pick([0, 0, 1, 30]);
  const endings = new Set<string>();
  await withstand(async (sites) => {
    const operate = () => {
      const method = dice.chance(0.2) ? AdminService.method.bind : dice.pick(AdminService.methods);
      const queue = dice.pick(["shared", "other", "to_mq0", "dead-letters"]);
      const cursor = {
        priority: 4,
        lane: "shared@mq1/4",
        position: BigInt(dice.below(3)),
        offset: dice.below(30),
      };
      const binding = anyBinding(dice);
      const paged = method.input.field.cursor?.message
        ? cursor
        : dice.pick(["", "shared\0topic:a", dice.text()]);
      const request = {
        ...binding,
        binding,
        queue,
        count: 5,
        cursor: paged,
        peer: "mq0",
        paused: true,
      } as never;
      const frame = toBinary(method.input, dice.distort(method.input, request, 0.3));
      return feed(sites, method, [dice.chance(0.2) ? dice.mangle(frame) : frame], () => 30);
    };
    const send = () => feed(sites, MessagingService.method.send, sending(dice), pauseMs);
    const receive = () => feed(sites, MessagingService.method.receive, receiving(dice), pauseMs);
    const repeat = async (call: () => Promise<string>) => {
      for (let count = 0; count < 12; count++) endings.add(await call());
    };
    await Promise.all([send, send, receive, receive, operate, operate, operate].map(repeat));
  });
  expect(endings).toContain("PROTOCOL_ERROR");
});
