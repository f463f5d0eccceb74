import type { MessageInitShape } from "@bufbuild/protobuf";
import type { SignalSchema } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import type { ParcelSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import type { LoadedDice } from "./loaded-dice.js";

/** What mq0 might say about flows, to its neighbour or to the node beyond. */
export function anySignal(dice: LoadedDice): MessageInitShape<typeof ParcelSchema>[] {
  const flow = { run: dice.pick(["r", "s"]), queue: dice.pick(["shared", "*"]), priority: 4 };
  const extent = { ...flow, last: dice.chance(0.2) ? dice.number(64) : BigInt(dice.below(200)) };
  const [id, stamp] = ["id", BigInt(dice.below(2))];
  const body = dice.pick<MessageInitShape<typeof SignalSchema>["body"]>([
    { case: "statement", value: { extent, stamp } },
    { case: "answer", value: { extent, stamp, missing: dice.ranges(), lost: dice.ranges(), way: ["mq9"] } },
    { case: "inquiry", value: { ...flow, id, node: dice.pick(["mq1", "mq2"]), numbers: dice.ranges() } },
    { case: "inquiry", value: { ...flow, id, node: "mq2" } },
    { case: "finding", value: { id, seen: dice.ranges() } },
    { case: "call", value: { id, queues: dice.pick([[], ["shared"]]), replay: dice.maybe(0.3, {}) } },
    { case: "roll", value: { id, extents: [extent] } },
  ]);
  const path = Array<string>(dice.pick([1, 1, 1, 31, 33, 34])).fill("mq0");
  return [{ signal: { path, to: dice.pick(["mq1", "mq1", "mq2", "mq0", "mq9"]), body } }];
}
