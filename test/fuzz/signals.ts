import type { MessageInitShape } from "@bufbuild/protobuf";
import type { SignalSchema } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import type { ParcelSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import type { LoadedDice } from "./loaded-dice.js";

/** What mq0 might say about flows or for an operator, to its neighbour or to the node beyond. */
export function anySignal(dice: LoadedDice): MessageInitShape<typeof ParcelSchema>[] {
  const flow = { run: dice.pick(["r", "s"]), queue: dice.pick(["shared", "*"]), priority: 4 };
  const extent = { ...flow, last: dice.chance(0.2) ? dice.number(64) : BigInt(dice.below(200)) };
  const [id, stamp] = ["id", BigInt(dice.below(2))];
  const total = dice.pick([0, 10, 5000, 9000, 2 ** 31]);
  const [offset, ofAnswer] = [dice.pick([0, 0, 4096, 8192]), dice.chance(0.3)];
  const bytes = Uint8Array.from({ length: Math.min(4096, Math.abs(total - offset)) }, () => dice.below(32));
  const body = dice.pick<MessageInitShape<typeof SignalSchema>["body"]>([
    { case: "statement", value: { extent, stamp } },
    { case: "answer", value: { extent, stamp, missing: dice.ranges(), lost: dice.ranges(), way: ["mq9"] } },
    { case: "inquiry", value: { ...flow, id, node: dice.pick(["mq1", "mq2"]), numbers: dice.ranges() } },
    { case: "inquiry", value: { ...flow, id, node: "mq2" } },
    { case: "finding", value: { id, seen: dice.ranges() } },
    { case: "call", value: { id, queues: dice.pick([[], ["shared"]]), replay: dice.maybe(0.3, {}) } },
    { case: "roll", value: { id, extents: [extent] } },
    { case: "part", value: { id, ofAnswer, total, offset, bytes } },
    { case: "pull", value: { id, ofAnswer, offset } },
    { case: "setback", value: { id, failure: { code: "UNREACHABLE" }, neighbour: "mq9" } },
    { case: "probe", value: { ...flow, id, lane: flow.queue } },
    { case: "sighting", value: { id, hop: dice.below(3) } },
  ]);
  const path = Array<string>(dice.pick([1, 1, 1, 31, 33, 34])).fill("mq0");
  return [{ signal: { path, to: dice.pick(["mq1", "mq1", "mq2", "mq0", "mq9"]), body } }];
}
