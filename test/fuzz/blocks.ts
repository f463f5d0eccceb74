import { BlockSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import type { LoadedDice } from "./loaded-dice.js";

/** A block that may be anything, with the figures that it would have if it were sound. */
export function anyBlock(dice: LoadedDice) {
  const bodies = dice.some(6, () => dice.bytes(dice.pick([0, 20, 300])));
  const label = () => ({ headers: [{ name: "n", value: "v" }], type: "t", replyTo: "shared@mq1" });
  const properties = dice.pick([[], [label()], bodies.map(label)]);
  return {
    block: dice.encode(BlockSchema, { bodies, properties }),
    count: bodies.length,
    bodyBytes: bodies.reduce((sum, body) => sum + body.length, 0),
  };
}
