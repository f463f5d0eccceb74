import { crc32 } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  BundleHeader,
  BundleHeaderSchema,
  LegSchema,
  Leg as WireLeg,
  Predecessor as WirePredecessor,
  Relay as WireRelay,
} from "../gen/hopmq/v1/bundle_pb.js";
import type { Clock } from "./clock.js";
import { demand, HopmqError } from "./errors.js";
import { readLargeBody, writeLargeBody } from "./large-body.js";
import type { LargeBody } from "./large-body.js";
import {
  MAX_ADDRESS_LENGTH,
  MAX_ATTEMPTS,
  MAX_BLOCK_BYTES,
  MAX_BUNDLE_MESSAGES,
  MAX_PRIORITY,
  MAX_RECIPIENT_CHARACTERS,
  MAX_RECIPIENTS,
} from "./limits.js";
import { FAN_OUT, isBoundAddress, isLaneQueue, isLocalQueue, isName } from "./names.js";
import { isToken } from "./random.js";
import { readReportRequest } from "./report.js";
import type { ReportRequest } from "./report.js";
import { quote } from "./text.js";
import { isTopic } from "./topic.js";
import { MAX_NUMBER, readNumber } from "./wire.js";

/** A queue on a node. */
export interface Target {
  readonly node: string;
  readonly queue: string;
}

/** A queue that a leg names, and the topic or the `user:` name by which it was reached, if any. */
export interface Recipient {
  readonly queue: string;
  readonly topic: string;
  readonly name?: string;
}

/** One destination of a bundle, and what to do there. A plain queue has neither of the last two. */
export interface Destination extends Target {
  readonly subscribers?: boolean;
  readonly recipients?: readonly Recipient[];
}

/** A destination, with the number of the bundle's first message in the flow that leads there. */
export interface Leg extends Destination {
  readonly first: number;
  /** Only the first bundle of a flow has it. */
  readonly predecessor?: Predecessor | undefined;
}

/** The flow that went the same way in an earlier run, and its last number. */
export interface Predecessor {
  readonly run: string;
  readonly last: number;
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
  /** By the clock of whoever has read the header. */
  readonly expiresAt?: number | undefined;
  /** When they may be delivered, by the same clock. */
  readonly dueAt?: number | undefined;
  readonly keyed?: boolean;
  readonly report?: ReportRequest | undefined;
  /** What those two were before the messages became dead letters, for their retry. */
  readonly formerExpiresAt?: number | undefined;
  readonly formerDueAt?: number | undefined;
  readonly relay?: Relay | undefined;
  readonly pardonedIn?: string;
  readonly copies?: number;
  readonly repeat?: boolean;
  /** Present if the one message has a large body. `bodyBytes` is then its size. */
  readonly large?: LargeBody | undefined;
  readonly invitation?: Invitation | undefined;
  readonly pass?: string | undefined;
}

export interface Invitation {
  readonly queue: string;
  readonly pass: string;
}

export interface Relay {
  readonly run: string;
  readonly path: readonly string[];
  readonly attempts: number;
}

/** The unit of storage and of transfer: a header, and a block of messages that only the two ends open. */
export interface Bundle {
  readonly header: Header;
  readonly block: Uint8Array;
}

/** Far above the hop limit, so that a later release may raise that without breaking this one's links. */
export const MAX_PATH_LENGTH = 255;

/** At most what encoding adds to the text of a header, and of each of its legs and the nodes of its path. */
const HEADER_FRAMING_BYTES = 240;
const ITEM_FRAMING_BYTES = 20;

/** How many runs back a publication can supersede. Only runs that published such a topic count. */
export const EARLIER_RUNS = 8;

/** The queue that a leg other than a fan-out leads to. */
export function queueOf({ queue, recipients }: Destination): string {
  return recipients?.[0]?.queue ?? queue;
}

export function hasExpired({ expiresAt }: Header, clock: Clock): boolean {
  return expiresAt !== undefined && expiresAt <= clock.now();
}

/** A dead letter neither expires nor waits nor is superseded. It keeps its times for its retry. */
export function asDeadLetter(header: Header): Header {
  return {
    ...header,
    expiresAt: undefined,
    dueAt: undefined,
    keepLatest: undefined,
    formerExpiresAt: header.expiresAt ?? header.formerExpiresAt,
    formerDueAt: header.dueAt ?? header.formerDueAt,
  };
}

/** The legs of those of a bundle's messages that begin at `offset`. */
export function legsFrom({ legs }: Pick<Header, "legs">, offset: number): readonly Leg[] {
  return offset === 0
    ? legs
    : legs.map((leg) => ({ ...leg, first: leg.first + offset, predecessor: undefined }));
}

export function formatTarget({ queue, node }: Target): string {
  return `${queue}@${node}`;
}

export function messageId(origin: string, run: string, counter: number): string {
  return `${origin}.${run}.${counter}`;
}

export interface MessageId {
  readonly origin: string;
  readonly run: string;
  readonly counter: number;
}

/** A node's name may have dots, and a run's has none. */
export function parseMessageId(text: string): MessageId {
  const [, origin = "", run = "", digits] = /^(.+)\.([^.]+)\.(\d{1,15})$/.exec(text.trim().normalize()) ?? [];
  if (isName(origin) && isToken(run)) return { origin, run, counter: Number(digits) };
  throw new HopmqError("BAD_ARGUMENT", `${quote(text)} is not a message's id, such as mq1.7hq2m9k4x1zc.17.`);
}

export function isIntact({ header, block }: Bundle): boolean {
  return block.length === header.blockBytes && crc32(block) === header.checksum;
}

/** At least the size of a header when encoded. Long names can make it far larger than a small block. */
export function headerBytes(header: Header): number {
  const { origin, run, sender, address, path, keepLatest, relay } = header;
  const { count, characters } = reachOf(header);
  const names = [...path, ...(keepLatest?.earlierRuns ?? []), ...(relay ? [relay.run, ...relay.path] : [])];
  for (const { predecessor } of header.legs) if (predecessor) names.push(predecessor.run);
  if (header.report) names.push(header.report.replyTo, header.report.correlationId, ...header.report.events);
  if (header.invitation) names.push(header.invitation.queue, header.invitation.pass);
  if (header.pass) names.push(header.pass);
  let length = origin.length + run.length + sender.length + address.length + characters;
  for (const name of names) length += name.length;
  // A code unit takes up to three bytes.
  return HEADER_FRAMING_BYTES + ITEM_FRAMING_BYTES * (names.length + count) + 3 * length;
}

/** Turns a header from outside into one that can be trusted to be well formed. Its time to live counts from `now`. */
export function readHeader(wire: BundleHeader | undefined, now = 0): Header {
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
  const { pardonedIn } = wire;
  demand(pardonedIn === "" || isToken(pardonedIn), "a bundle's pardon is malformed");
  const { invitation, pass } = wire;
  const invites = !invitation || (isName(invitation.queue) && isToken(invitation.pass));
  demand(invites && (pass === "" || isToken(pass)), "a bundle's invitation or pass is malformed");
  const large = wire.large && readLargeBody(wire.large);
  demand(
    !large || (count === 1 && large.bytes > 0),
    "a large body is empty, or its bundle has other messages",
  );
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
    bodyBytes: large?.bytes ?? bodyBytes,
    large,
    topics,
    keepLatest: keepLatest && { earlierRuns },
    expiresAt: wire.ttlMs === undefined ? undefined : now + readNumber(wire.ttlMs),
    formerExpiresAt: wire.formerTtlMs === undefined ? undefined : now + readSigned(wire.formerTtlMs),
    formerDueAt: wire.formerDelayMs === undefined ? undefined : now + readNumber(wire.formerDelayMs),
    pardonedIn,
    dueAt: wire.delayMs === undefined ? undefined : now + readNumber(wire.delayMs),
    keyed: wire.keyed,
    report: wire.report && readReportRequest(wire.report),
    relay: wire.relay && readRelay(wire.relay),
    copies: wire.copies,
    repeat: wire.repeat,
    invitation,
    pass,
  };
}

function readRelay({ run, path, attempts }: WireRelay): Relay {
  const hasPath = path.length <= MAX_PATH_LENGTH && path.every(isName);
  demand(isToken(run) && hasPath && attempts <= MAX_ATTEMPTS, "a bundle's relay is malformed");
  return { run, path, attempts };
}

function readLeg(wire: WireLeg, count: number): Leg {
  const { node, queue, first, subscribers, recipients, predecessor } = wire;
  demand(isName(node) && isLaneQueue(queue) && first > 0n, "a bundle's leg is malformed");
  const leg = { node, queue, first: readFirst(first, count), predecessor: readPredecessor(predecessor) };
  if (isName(queue) || (recipients.length === 0 && isBoundAddress(queue))) return leg;
  demand(queue === FAN_OUT || recipients.length === 1, "a bundle's leg does not name one queue");
  return { ...leg, subscribers: subscribers && queue === FAN_OUT, recipients: recipients.map(readRecipient) };
}

export function readPredecessor(wire: WirePredecessor | undefined): Predecessor | undefined {
  if (!wire) return undefined;
  demand(isToken(wire.run), "a flow's predecessor is not a run");
  return { run: wire.run, last: readFirst(wire.last, 1) };
}

export function writePredecessor(
  predecessor: Predecessor | undefined,
): { run: string; last: bigint } | undefined {
  return predecessor && { run: predecessor.run, last: BigInt(predecessor.last) };
}

function readRecipient({ queue, topic, name }: Required<Recipient>): Recipient {
  const reached = (topic === "" || isTopic(topic)) && (name === "" || isBoundAddress(name));
  demand(isLocalQueue(queue) && reached, "a bundle's recipient is malformed");
  return name === "" ? { queue, topic } : { queue, topic, name };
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
    for (const each of recipients)
      characters += each.queue.length + each.topic.length + (each.name?.length ?? 0);
  }
  return { count, characters };
}

/** The end of the run is stored and sent too, so it has to be a number that can be read back. */
function readFirst(first: bigint, count: number): number {
  return readNumber(first + BigInt(count)) - count;
}

function readSigned(value: bigint): number {
  return value < 0n ? -readNumber(-value) : readNumber(value);
}

function timeLeft(
  until: number | undefined,
  now: number,
  round: (ms: number) => number,
  leastMs = 0,
): bigint | undefined {
  return until === undefined
    ? undefined
    : BigInt(Math.min(Math.max(leastMs, round(until - now)), MAX_NUMBER));
}

/** Every field is spelt out. To spread the header and add to it takes V8 ten times as long, at each hop of each bundle. */
export function writeHeader(header: Header, now = 0): MessageInitShape<typeof BundleHeaderSchema> {
  const { relay, large, keepLatest } = header;
  return {
    origin: header.origin,
    run: header.run,
    firstId: BigInt(header.firstId),
    count: header.count,
    createdAtMs: BigInt(header.createdAtMs),
    sender: header.sender,
    address: header.address,
    priority: header.priority,
    path: [...header.path],
    legs: header.legs.map(writeLeg),
    checksum: header.checksum,
    blockBytes: header.blockBytes,
    bodyBytes: large ? 0 : header.bodyBytes,
    large: large && writeLargeBody(large),
    topics: [...header.topics],
    keepLatest: keepLatest && { earlierRuns: [...keepLatest.earlierRuns] },
    ttlMs: timeLeft(header.expiresAt, now, Math.floor),
    delayMs: timeLeft(header.dueAt, now, Math.ceil),
    formerTtlMs: timeLeft(header.formerExpiresAt, now, Math.floor, -MAX_NUMBER),
    formerDelayMs: timeLeft(header.formerDueAt, now, Math.ceil),
    pardonedIn: header.pardonedIn,
    keyed: header.keyed,
    report: header.report,
    relay: relay && { ...relay, path: [...relay.path] },
    copies: header.copies,
    repeat: header.repeat,
    invitation: header.invitation,
    pass: header.pass,
  } satisfies Record<Exclude<keyof BundleHeader, `$${string}`>, unknown>;
}

function writeLeg({
  node,
  queue,
  first,
  subscribers,
  recipients,
  predecessor,
}: Leg): MessageInitShape<typeof LegSchema> {
  return {
    node,
    queue,
    first: BigInt(first),
    subscribers,
    recipients: recipients?.slice(),
    predecessor: writePredecessor(predecessor),
  };
}
