import { create, toJson as protoToJson } from "@bufbuild/protobuf";
import type { Nodes } from "../../client/line.js";
import { readDeliveryFrom } from "../../client/read-delivery.js";
import { LegSchema } from "../../gen/hopmq/v1/bundle_pb.js";
import type { BundleHeader } from "../../gen/hopmq/v1/bundle_pb.js";
import type { Delivery } from "../../gen/hopmq/v1/messaging_pb.js";
import { asJsonLine } from "../json-line.js";
import { toJson } from "../terminal/output.js";

/** A line for each message: what `--json` prints of it, and what else an import needs. */
export async function* linesOf(delivery: Delivery, nodes: Nodes): AsyncGenerator<string> {
  const header = delivery.bundle?.header;
  const ttlMs = header?.ttlMs ?? header?.formerTtlMs;
  const delayMs = Number(header?.delayMs ?? header?.formerDelayMs ?? 0) || undefined;
  const times = { ttlMs: ttlMs === undefined ? undefined : Math.max(0, Number(ttlMs)), delayMs };
  const report = header?.report?.events;
  let text = "";
  for (const [offset, message] of readDeliveryFrom(nodes, delivery).entries()) {
    const fields = { ...message.toJSON(), ...times, report, way: header && wayOf(header, offset) };
    // A large message is alone in its delivery.
    if (message.large) yield* asJsonLine(fields, message.stream());
    text += `${message.large ? "" : toJson(fields)}\n`;
  }
  yield text;
}

/** A message that became a dead letter on its way keeps its numbers, so that it arrives once when it is retried. */
function wayOf({ legs: [leg], path, topics, relay }: BundleHeader, offset: number): object | undefined {
  if (!leg || leg.node === path.at(-1)) return undefined;
  const own =
    offset === 0
      ? leg
      : create(LegSchema, { ...leg, first: leg.first + BigInt(offset), predecessor: undefined });
  return {
    leg: protoToJson(LegSchema, own),
    topics,
    relay: relay && { run: relay.run, after: relay.path.length },
  };
}
