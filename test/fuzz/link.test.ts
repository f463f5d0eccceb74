import { crc32, deflateRawSync } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { BundleHeaderSchema, VoidSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { CargoSchema, FrameSchema, LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import type { ParcelSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import { DEAD_LETTERED } from "../../src/model/flow.js";
import { MAX_FIELDS, MAX_FRAME_BYTES } from "../../src/model/limits.js";
import { anyBlock } from "./blocks.js";
import { LoadedDice, seeds } from "./loaded-dice.js";
import { anyChange, anyNews, anyTopic } from "./news.js";
import { anySignal } from "./signals.js";
import { feed, withstand } from "./withstand.js";

type Parcel = MessageInitShape<typeof ParcelSchema>;

const HELLO = { protocol: 1, oldestProtocol: 1, network: "test", node: "mq0", run: "r", peer: "mq1" };

/** Too many bytes, and too many empty parcels. */
const BOMBS = [Buffer.alloc(MAX_FRAME_BYTES + 1), Buffer.alloc(4 * MAX_FIELDS, Buffer.of(0x0a, 0))].map(
  (plain) => deflateRawSync(plain),
);

function anyTarget(dice: LoadedDice) {
  return {
    node: dice.pick(["mq1", "mq1", "mq2", "mq2", "mq0", "mq9"]),
    queue: dice.pick(["shared", "shared", "other", "dead-letters", "to_mq2", "*"]),
  };
}

/** Runs that follow themselves, or each other, too. */
function anyPredecessor(dice: LoadedDice) {
  return dice.maybe(0.3, { run: dice.pick(["r", "s", "t"]), last: BigInt(dice.below(3)) });
}

/** What a header has when its address is any but a single queue. */
function anyFanOut(dice: LoadedDice, counter: () => bigint) {
  const recipient = () => ({
    queue: dice.pick(["shared", "shared", "other", "dead-letters", "to_mq2", "tmp.1"]),
    topic: dice.pick(["", anyTopic(dice)]),
  });
  const nodes = ["mq1", "mq2", dice.pick(["mq0", "mq0", "mq9", "mq9", "mq1"])].filter(() => dice.chance(0.8));
  const keepLatest = dice.maybe(0.5, { earlierRuns: dice.pick([[], ["r", "s"]]) });
  return {
    run: dice.pick(["r", "s"]),
    legs: nodes.map((node) => ({
      node,
      queue: "*",
      first: counter(),
      predecessor: anyPredecessor(dice),
      subscribers: dice.chance(0.7),
      recipients: dice.pick([[], dice.some(3, recipient)]),
    })),
    topics: dice.some(keepLatest ? 1 : 3, () => anyTopic(dice)),
    keepLatest,
  };
}

/** Mostly with a true checksum, or it would get no further than that. */
function anyBundle(dice: LoadedDice): Parcel[] {
  const { block, ...figures } = anyBlock(dice);
  const counter = () => (dice.chance(0.15) ? dice.number(64) : BigInt(1 + dice.below(200)));
  const sound = {
    ...figures,
    origin: "mq0",
    run: "r",
    sender: "client",
    address: "shared@mq1",
    firstId: counter(),
    priority: dice.pick([4, 4, 9]),
    path: Array(dice.pick([1, 1, 1, 1, 1, 1, 30, 31, 253, 254, 255])).fill("mq0"),
    legs: dice.some(3, () => ({ ...anyTarget(dice), first: counter(), predecessor: anyPredecessor(dice) })),
    checksum: crc32(block),
    blockBytes: block.length,
    ...dice.maybe(0.5, anyFanOut(dice, counter)),
  };
  const header = dice.distort(BundleHeaderSchema, sound, dice.pick([0, 0, 0.05]));
  const serial = BigInt(dice.below(1000));
  const cut = dice.pick([block.length, dice.below(block.length)]);
  const rest = cut < block.length && dice.chance(0.9) ? [{ serial, slice: block.subarray(cut) }] : [];
  return [{ serial, header, slice: block.subarray(0, cut) }, ...rest];
}

function anyVoid(dice: LoadedDice): Parcel[] {
  const sound = {
    ...anyTarget(dice),
    origin: "mq0",
    run: "r",
    priority: 4,
    reason: dice.pick(["lost", DEAD_LETTERED]),
    predecessor: anyPredecessor(dice),
    numbers: dice.ranges(),
  };
  return [{ serial: BigInt(dice.below(1000)), void: dice.distort(VoidSchema, sound, dice.pick([0, 0.1])) }];
}

function anyFrame(dice: LoadedDice): MessageInitShape<typeof FrameSchema> {
  const parcels = () =>
    dice
      .some(2, () => dice.pick([anyBundle, anyBundle, anyBundle, anyVoid, anyNews, anySignal])(dice))
      .flat();
  if (dice.chance(0.005)) return { deflatedCargo: dice.pick(BOMBS) };
  if (dice.chance(0.5)) return { cargo: { parcels: parcels() } };
  return dice.pick([
    () => ({ deflatedCargo: deflateRawSync(dice.encode(CargoSchema, { parcels: parcels() })) }),
    () => ({ committed: dice.ranges(), received: BigInt(dice.below(2)) }),
    () => ({ pauses: { paused: [{ lane: dice.text(), reason: dice.text() }], resumed: [dice.text()] } }),
    () => ({ credit: dice.number(64), probe: dice.chance(0.5), alive: dice.chance(0.5) }),
    () => dice.distort(FrameSchema, {}, 0.2),
  ])();
}

function* session(dice: LoadedDice, run: string, graphDigest: Uint8Array) {
  const kept = dice.maybe(0.3, anyChange(dice));
  const digests = {
    directoryDigest: dice.bytes(20),
    graphDigest: dice.pick([graphDigest, graphDigest, dice.bytes(20)]),
  };
  if (dice.chance(0.9)) yield dice.encode(FrameSchema, { hello: { ...HELLO, ...digests, kept } });
  const partial = dice.some(3, () => ({ serial: BigInt(dice.below(6)), offset: dice.below(100) }));
  const resume = { run, committed: dice.pick([[], dice.ranges()]), partial };
  yield dice.encode(FrameSchema, { resume, credit: dice.pick([1n, 1_000_000n]) });
  if (dice.chance(0.8))
    yield dice.encode(FrameSchema, {
      cargo: { parcels: anyNews(dice, { keepsake: kept !== undefined, summary: true }) },
    });
  for (let count = 0; count < 12; count++) yield dice.encode(FrameSchema, anyFrame(dice));
}

test.each(seeds(8))("a node withstands a hostile neighbour (seed %i)", async (seed) => {
  const dice = new LoadedDice(seed);
  const endings = new Set<string>();
  await withstand(async (sites) => {
    const { run } = await sites.ask("mq1", AdminService.method.getNode, {});
    const { stream, heard } = sites.dial("mq1", LinkService.method.session);
    stream.send({ hello: HELLO });
    await sites.until(() => heard.length > 0);
    stream.close();
    const { graphDigest } = heard[0]!.hello!;
    for (let count = 0; count < 25; count++) {
      endings.add(
        await feed(sites, LinkService.method.session, session(dice, run, graphDigest), () =>
          dice.pick([0, 1, 1, 30]),
        ),
      );
    }
    // The node's answer to a forged record of its own may take a second, and has to be read back.
    await sites.pass(1100);
  });
  expect(endings).toContain("PROTOCOL_ERROR");
});
