import { create, toJson as protoToJson } from "@bufbuild/protobuf";
import { readDelivery } from "../../client/read-delivery.js";
import { LegSchema } from "../../gen/hopmq/v1/bundle_pb.js";
import type { BundleHeader } from "../../gen/hopmq/v1/bundle_pb.js";
import type { Delivery } from "../../gen/hopmq/v1/messaging_pb.js";
import { HopmqError } from "../../model/errors.js";
import { toJson } from "../terminal/output.js";

/** A line for each message: what `--json` prints of it, and what else an import needs. */
export function linesOf(delivery: Delivery): string[] {
  const header = delivery.bundle?.header;
  if (header?.large)
    throw new HopmqError("TOO_LARGE", "A large message cannot be exported. Use hopmq receive --out.");
  const ttlMs = header?.ttlMs ?? header?.formerTtlMs;
  const delayMs = Number(header?.delayMs ?? header?.formerDelayMs ?? 0) || undefined;
  const times = { ttlMs: ttlMs === undefined ? undefined : Number(ttlMs), delayMs };
  return readDelivery(delivery).map(
    (message, offset) =>
      `${toJson({ ...message.toJSON(), ...times, way: header && wayOf(header, offset) })}\n`,
  );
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
