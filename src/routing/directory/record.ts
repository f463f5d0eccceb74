import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Offer as WireOffer, Stamp as WireStamp, StampSchema } from "../../gen/hopmq/v1/directory_pb.js";
import { readBinding } from "../../model/binding.js";
import { demand } from "../../model/errors.js";
import { isName } from "../../model/names.js";
import { readNumber } from "../../model/wire.js";
import type { Offer, Offers } from "./offers.js";

/** Names one version of one node's record. directory.proto describes each field. */
export interface Stamp {
  readonly node: string;
  readonly version: number;
  readonly mark: number;
  readonly lapsed: boolean;
}

/** What one node offers beyond what the topology declares for it. A record is never changed, only replaced. */
export interface NodeRecord extends Stamp {
  readonly offers: Offers;
}

/** Positive if `a` replaces `b`, and 0 if they are the same. Every node comes to the same answer. */
export function compareStamps(a: Stamp, b: Stamp | undefined): number {
  return b ? a.version - b.version || a.mark - b.mark || Number(a.lapsed) - Number(b.lapsed) : 1;
}

/** Whether `b` is only `a`, lapsed. */
export function revives(a: Stamp, b: Stamp | undefined): boolean {
  return b !== undefined && b.lapsed && compareStamps(a, { ...b, lapsed: false }) === 0;
}

/** The record without its transient offers. Undefined if it has none. */
export function lapsedRecord(record: NodeRecord): NodeRecord | undefined {
  const offers = new Map([...record.offers].filter(([, offer]) => !offer.transient));
  return offers.size < record.offers.size ? { ...record, offers, lapsed: true } : undefined;
}

export function readStamp(wire: WireStamp | undefined): Stamp {
  demand(wire !== undefined && isName(wire.node), "a record does not name its node");
  return { node: wire.node, version: readNumber(wire.version), mark: wire.mark, lapsed: wire.lapsed };
}

export function writeStamp({ node, version, mark, lapsed }: Stamp): MessageInitShape<typeof StampSchema> {
  return { node, version: BigInt(version), mark, lapsed };
}

export function readOffer(wire: WireOffer): Offer {
  return { ...readBinding(wire), transient: wire.transient };
}
