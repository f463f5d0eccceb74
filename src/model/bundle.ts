import { crc32 } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { BundleHeader, BundleHeaderSchema, Leg as WireLeg } from "../gen/hopmq/v1/bundle_pb.js";
import { demand } from "./errors.js";
import {
  MAX_ADDRESS_LENGTH,
  MAX_BLOCK_BYTES,
  MAX_BUNDLE_MESSAGES,
  MAX_PRIORITY,
  MAX_RECIPIENT_CHARACTERS,
  MAX_RECIPIENTS,
} from "./limits.js";
import { FAN_OUT, isName } from "./names.js";
import { isToken } from "./random.js";
import { isTopic } from "./topic.js";
import { readNumber } from "./wire.js";

/** A queue on a node. */
export interface Target {
  readonly node: string;
  readonly queue: string;
}

/** A queue that a fan-out names. `topic` is empty unless a group's member was reached by one. */
export interface Recipient {
  readonly queue: string;
  readonly topic: string;
}

/** One destination of a bundle, and what to do there. The last two are set only where the queue is FAN_OUT. */
export interface Destination extends Target {
  readonly subscribers?: boolean;
  readonly recipients?: readonly Recipient[];
}

/** A destination, with the number of the bundle's first message in the flow that leads there. */
export interface Leg extends Destination {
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
  readonly topics: readonly string[];
  readonly keepLatest: { readonly earlierRuns: readonly string[] } | undefined;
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

/** How many runs back a publication can supersede. Only runs that published such a topic count. */
export const EARLIER_RUNS = 8;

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
export function headerBytes(header: Header): number {
  const { origin, run, sender, address, path, keepLatest } = header;
  const { count, characters } = reachOf(header);
  const names = [...path, ...(keepLatest?.earlierRuns ?? [])];
  let length = origin.length + run.length + sender.length + address.length + characters;
  for (const name of names) length += name.length;
  // A code unit takes up to three bytes.
  return HEADER_FRAMING_BYTES + ITEM_FRAMING_BYTES * (names.length + count) + 3 * length;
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
  const { topics, keepLatest } = wire;
  demand(topics.every(isTopic), "a bundle's topic is malformed");
  const earlierRuns = keepLatest?.earlierRuns ?? [];
  const superseding = topics.length === 1 && earlierRuns.length <= EARLIER_RUNS && earlierRuns.every(isToken);
  demand(keepLatest === undefined || superseding, "a bundle cannot supersede as it says");
  const legs = wire.legs.map((leg) => readLeg(leg, count));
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
    topics,
    keepLatest: keepLatest && { earlierRuns },
  };
}

function readLeg({ node, queue, first, subscribers, recipients }: WireLeg, count: number): Leg {
  demand(isName(node) && (isName(queue) || queue === FAN_OUT) && first > 0n, "a bundle's leg is malformed");
  if (queue !== FAN_OUT) return { node, queue, first: readFirst(first, count) };
  const named = recipients.map((recipient) => ({ queue: recipient.queue, topic: recipient.topic }));
  const wellFormed = ({ queue: name, topic }: Recipient): boolean =>
    isName(name) && (topic === "" || isTopic(topic));
  demand(named.every(wellFormed), "a bundle's recipient is malformed");
  return { node, queue, first: readFirst(first, count), subscribers, recipients: named };
}

interface Reaching {
  readonly legs: readonly Destination[];
  readonly topics: readonly string[];
}

export function isWithinReach(header: Reaching): boolean {
  const { count, characters } = reachOf(header);
  return count <= MAX_RECIPIENTS && characters <= MAX_RECIPIENT_CHARACTERS;
}

/** How many nodes, queues and topics a header names, and the characters that takes. */
export function reachOf({ legs, topics }: Reaching): { count: number; characters: number } {
  let count = legs.length + topics.length;
  let characters = topics.reduce((sum, topic) => sum + topic.length, 0);
  for (const { node, queue, recipients = [] } of legs) {
    count += recipients.length;
    characters += node.length + queue.length;
    for (const recipient of recipients) characters += recipient.queue.length + recipient.topic.length;
  }
  return { count, characters };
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
    legs: header.legs.map((leg) => ({
      ...leg,
      first: BigInt(leg.first),
      recipients: leg.recipients?.slice(),
    })),
    topics: [...header.topics],
    keepLatest: header.keepLatest && { earlierRuns: [...header.keepLatest.earlierRuns] },
  };
}
