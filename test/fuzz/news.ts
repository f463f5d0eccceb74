import { toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { BindingSetSchema, DirectoryNewsSchema } from "../../src/gen/hopmq/v1/directory_pb.js";
import type { ParcelSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import { MAX_NUMBER } from "../../src/model/wire.js";
import type { LoadedDice } from "./loaded-dice.js";

type News = MessageInitShape<typeof DirectoryNewsSchema>;

const PATTERNS = ["**", "a.*", "a.b", "**.**.b", "*.".repeat(30) + "*"];
const FILTERS = ["true", "body.a > 1", "body.matches('(a*)*b')", "1 / 0 == 1", "(((", "[1].all(x, x)", "1"];

export function anyTopic(dice: LoadedDice) {
  return dice.chance(0.95) ? dice.pick(["a.b", "a.b", "a", "b.b.b"]) : dice.text();
}

export function anyWatch(dice: LoadedDice) {
  return {
    pattern: dice.chance(0.95) ? dice.pick(PATTERNS) : dice.text(),
    where: dice.chance(0.6) ? "" : dice.pick(FILTERS),
  };
}

export function anyBinding(dice: LoadedDice) {
  const { pattern, where } = anyWatch(dice);
  const queue = dice.chance(0.9)
    ? dice.pick(["shared", "other"])
    : dice.pick(["", "dead-letters", "to_mq2", "tmp.1"]);
  if (dice.chance(0.7)) return { address: `topic:${pattern}`, queue, where, group: dice.pick(["", "", "g"]) };
  return { address: dice.pick(["list:l", "list:l", "list:", "service:s", ""]), queue, where: "", group: "" };
}

function anyVerdict(dice: LoadedDice) {
  return { address: dice.pick(["down:", "held:"]) + dice.pick(["mq0", "mq1", "mq2", "nobody", "a b", ""]) };
}

export function anyChange(dice: LoadedDice) {
  return { run: dice.pick(["r", "s", "t"]), counter: anyCounter(dice) };
}

/** News in slices. `asked` says what the node is waiting to hear first. */
export function anyNews(
  dice: LoadedDice,
  asked: { keepsake?: boolean; summary?: boolean } = {},
): MessageInitShape<typeof ParcelSchema>[] {
  const offers = dice.some(4, () => ({
    ...(dice.chance(0.2) ? anyVerdict(dice) : anyBinding(dice)),
    transient: dice.chance(0.3),
  }));
  const places = () => dice.some(3, () => dice.below(offers.length + Number(dice.chance(0.05))));
  const change = {
    stamps: anyStamps(dice),
    incremental: dice.chance(0.1),
    added: places(),
    removed: places(),
  };
  const news: News = {
    ...dice.maybe(asked.keepsake ? 0.95 : 0.02, { returned: anyKeepsake(dice) }),
    ...dice.maybe(asked.summary ? 0.9 : 0.02, { summary: { stamps: anyStamps(dice) } }),
    ...dice.maybe(0.2, { keepsake: anyKeepsake(dice) }),
    ...dice.maybe(0.7, { offers, changes: [change] }),
    ...dice.maybe(0.3, {
      asks: anyStamps(dice),
      hearsay: anyStamps(dice),
      confirmations: anyStamps(dice).map((stamp) => ({ stamp, view: dice.pick([0, 1]) })),
    }),
    wantKeepsake: dice.chance(0.05),
    forgetOffers: dice.chance(0.1),
  };
  const bytes = dice.chance(0.03) ? dice.bytes(200) : dice.encode(DirectoryNewsSchema, news);
  const cut = dice.pick([0, dice.below(bytes.length)]);
  return [{ news: { bytes: bytes.subarray(0, cut) } }, { news: { bytes: bytes.subarray(cut), last: true } }];
}

/** The node's own record is among them, and that of a node which does not exist. */
function anyStamps(dice: LoadedDice) {
  return ["mq0", "mq1", "mq2", "mq9"]
    .filter(() => dice.chance(0.5))
    .map((node) => ({
      node,
      version: anyCounter(dice),
      mark: dice.pick([0, 1, 2 ** 32 - 1]),
      lapsed: dice.chance(0.2),
    }));
}

function anyKeepsake(dice: LoadedDice) {
  const bindings = dice.some(3, () => ({ ...anyBinding(dice), added: anyChange(dice) }));
  const set = dice.distort(
    BindingSetSchema,
    { bindings, history: dice.some(3, () => anyChange(dice)) },
    dice.pick([0, 0, 0.05]),
  );
  return {
    latest: anyChange(dice),
    contents: dice.chance(0.1) ? dice.bytes(60) : toBinary(BindingSetSchema, set),
  };
}

function anyCounter(dice: LoadedDice) {
  return BigInt(dice.chance(0.03) ? MAX_NUMBER - dice.below(2) : dice.below(50));
}
