import { crc32 } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { BundleHeader, BundleHeaderSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { demand } from "./errors.js";
import { MAX_ADDRESS_LENGTH, MAX_BLOCK_BYTES, MAX_BUNDLE_MESSAGES, MAX_PRIORITY } from "./limits.js";
import { isName } from "./names.js";
import { isToken } from "./random.js";
import { readNumber } from "./wire.js";

/** A queue on a node. */
export interface Target {
  readonly node: string;
  readonly queue: string;
}

/** One destination of a bundle, with the number of its first message in the flow that leads there. */
export interface Leg extends Target {
  readonly first: number;
}

/** What the messages of a bundle share. bundle.proto describes each field. */
export interface Header {
  readonly origin: string;
  readonly run: string;
  readonly firstId: number;
  readonly count: number;
  readonly createdAtMs: number;
  readonly sender: string;
  readonly address: string;
  readonly priority: number;
  readonly path: readonly string[];
  readonly legs: readonly Leg[];
  readonly checksum: number;
  readonly blockBytes: number;
  readonly bodyBytes: number;
}

/** The unit of storage and of transfer: a header, and a block of messages that only the two ends open. */
export interface Bundle {
  readonly header: Header;
  readonly block: Uint8Array;
}

/** Far above the hop limit, so that a later release may raise that without breaking this one's links. */
export const MAX_PATH_LENGTH = 255;

/** At most what encoding adds to the text of a header, and of each of its legs and the nodes of its path. */
const HEADER_FRAMING_BYTES = 96;
const ITEM_FRAMING_BYTES = 20;

export function formatTarget({ queue, node }: Target): string {
  return `${queue}@${node}`;
}

export function messageId(origin: string, run: string, counter: number): string {
  return `${origin}.${run}.${counter}`;
}

export function isIntact({ header, block }: Bundle): boolean {
  return block.length === header.blockBytes && crc32(block) === header.checksum;
}

/** At least the size of a header when encoded. Long names can make it far larger than a small block. */
export function headerBytes({ origin, run, sender, address, path, legs }: Header): number {
  let length = origin.length + run.length + sender.length + address.length;
  for (const node of path) length += node.length;
  for (const { node, queue } of legs) length += node.length + queue.length;
  // A code unit takes up to three bytes.
  return HEADER_FRAMING_BYTES + ITEM_FRAMING_BYTES * (path.length + legs.length) + 3 * length;
}

/** Turns a header from outside into one that can be trusted to be well formed. */
export function readHeader(wire: BundleHeader | undefined): Header {
  demand(wire !== undefined, "a bundle has no header");
  const { origin, run, count, sender, address, priority, path, checksum, blockBytes, bodyBytes } = wire;
  demand(isName(origin) && isToken(run) && isName(sender), "a bundle's origin, run or sender is not a name");
  demand(count >= 1 && count <= MAX_BUNDLE_MESSAGES, "a bundle has no messages, or too many");
  demand(priority <= MAX_PRIORITY, "a bundle's priority is out of range");
  demand(address.length <= MAX_ADDRESS_LENGTH, "a bundle's address is too long");
  demand(path.length <= MAX_PATH_LENGTH && path.every(isName), "a bundle's path is not a list of nodes");
  demand(bodyBytes < blockBytes && blockBytes <= MAX_BLOCK_BYTES, "a bundle's size is impossible");
  const legs = wire.legs.map(({ node, queue, first }) => {
    demand(isName(node) && isName(queue) && first > 0n, "a bundle's leg is malformed");
    return { node, queue, first: readFirst(first, count) };
  });
  const firstId = readFirst(wire.firstId, count);
  const createdAtMs = readNumber(wire.createdAtMs);
  return {
    origin,
    run,
    firstId,
    count,
    createdAtMs,
    sender,
    address,
    priority,
    path,
    legs,
    checksum,
    blockBytes,
    bodyBytes,
  };
}

/** The end of the run is stored and sent too, so it has to be a number that can be read back. */
function readFirst(first: bigint, count: number): number {
  return readNumber(first + BigInt(count)) - count;
}

export function writeHeader(header: Header): MessageInitShape<typeof BundleHeaderSchema> {
  return {
    ...header,
    firstId: BigInt(header.firstId),
    createdAtMs: BigInt(header.createdAtMs),
    path: [...header.path],
    legs: header.legs.map((leg) => ({ ...leg, first: BigInt(leg.first) })),
  };
}
