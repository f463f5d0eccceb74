import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Range as WireRange } from "../gen/hopmq/v1/bundle_pb.js";
import type {
  Extent as WireExtent,
  ExtentSchema,
  ReplayOrder as WireReplayOrder,
  Signal as WireSignal,
  SignalSchema,
} from "../gen/hopmq/v1/confirmation_pb.js";
import { isErrandWord, readErrandWord, writeErrandWord } from "./errand.js";
import type { ErrandWord } from "./errand.js";
import { demand } from "./errors.js";
import type { Flow } from "./flow.js";
import { MAX_HOPS, MAX_PRIORITY, MAX_SIGNAL_ITEMS } from "./limits.js";
import { isLaneQueue, isName } from "./names.js";
import { isToken } from "./random.js";
import type { Range } from "./ranges.js";
import { MAX_NUMBER, readNumber, readRanges, writeRanges } from "./wire.js";

// confirmation.proto describes each of these.

export interface Extent {
  readonly flow: Flow;
  readonly last: number;
}

export interface Statement extends Extent {
  readonly kind: "statement";
  readonly stamp: number;
}

export interface Answer extends Extent {
  readonly kind: "answer";
  readonly stamp: number;
  readonly missing: readonly Range[];
  readonly lost: readonly Range[];
  readonly way: readonly string[];
}

export interface Inquiry {
  readonly kind: "inquiry";
  readonly id: string;
  readonly flow: Flow;
  readonly numbers: readonly Range[];
}

export interface Finding {
  readonly kind: "finding";
  readonly id: string;
  readonly seen: readonly Range[];
  readonly again: boolean;
}

export interface ReplayOrder {
  readonly sinceMs: number | undefined;
  readonly dryRun: boolean;
}

export interface Call {
  readonly kind: "call";
  readonly id: string;
  readonly queues: readonly string[];
  readonly replay?: ReplayOrder | undefined;
}

export interface Roll {
  readonly kind: "roll";
  readonly id: string;
  readonly extents: readonly Extent[];
  readonly replayed: number;
}

export type FlowWord = Statement | Answer | Inquiry | Finding | Call | Roll;

export type Word = FlowWord | ErrandWord;

/** A word on its way from one node to another. */
export interface Signal<Said extends Word = Word> {
  readonly from: string;
  readonly to: string;
  /** The nodes that have passed it on. */
  readonly way: readonly string[];
  readonly word: Said;
}

/** Undefined if only a newer release knows what it says. Nobody can speak of a flow of which it is not an end. */
export function readSignal({ path, to, body }: WireSignal): Signal | undefined {
  const [from = "", ...way] = path;
  demand(isName(to) && isName(from) && isWay(way), "a signal does not say whose it is, or for whom");
  const word = readWord(body, from, to);
  return word && { from, to, way, word };
}

export function writeSignal({ from, to, way, word }: Signal): MessageInitShape<typeof SignalSchema> {
  return { path: [from, ...way], to, body: writeWord(word) };
}

export function readReplayOrder(order: WireReplayOrder | undefined): ReplayOrder {
  const { sinceMs, dryRun = false } = order ?? {};
  return { sinceMs: sinceMs === undefined ? undefined : readNumber(sinceMs), dryRun };
}

function readWord(body: WireSignal["body"], from: string, to: string): Word | undefined {
  const { case: kind, value } = body;
  if (value && "id" in value) demand(isToken(value.id), "a signal's id is malformed");
  switch (kind) {
    case "statement":
      return { kind, ...readExtent(value.extent, from, to), stamp: readNumber(value.stamp) };
    case "answer": {
      const { extent, stamp, missing, lost, way } = value;
      demand(isWay(way), "an answer's way is not a list of nodes");
      const numbers = { missing: readNumbers(missing), lost: readNumbers(lost) };
      return { kind, ...readExtent(extent, to, from), stamp: readNumber(stamp), ...numbers, way };
    }
    case "inquiry":
      return {
        kind,
        id: value.id,
        flow: readFlow(value, from, value.node),
        numbers: readNumbers(value.numbers),
      };
    case "finding":
      return { kind, id: value.id, seen: readNumbers(value.seen), again: value.again };
    case "call": {
      const { id, queues, replay } = value;
      const isCounted = replay ? queues.length === 1 : queues.length <= MAX_SIGNAL_ITEMS;
      demand(isCounted && queues.every(isLaneQueue), "a call does not name its queues");
      return { kind, id, queues, replay: replay && readReplayOrder(replay) };
    }
    case "roll": {
      demand(value.extents.length <= MAX_SIGNAL_ITEMS, "a roll has too many flows");
      const extents = value.extents.map((extent) => readExtent(extent, from, to));
      return { kind, id: value.id, extents, replayed: readNumber(value.replayed) };
    }
    default:
      return readErrandWord(body);
  }
}

function writeWord(word: Word): MessageInitShape<typeof SignalSchema>["body"] {
  if (isErrandWord(word)) return writeErrandWord(word);
  switch (word.kind) {
    case "statement":
      return { case: word.kind, value: { extent: writeExtent(word), stamp: BigInt(word.stamp) } };
    case "answer": {
      const numbers = { missing: writeRanges(word.missing), lost: writeRanges(word.lost) };
      const value = { extent: writeExtent(word), stamp: BigInt(word.stamp), ...numbers, way: [...word.way] };
      return { case: word.kind, value };
    }
    case "inquiry":
      return { case: word.kind, value: { ...word.flow, id: word.id, numbers: writeRanges(word.numbers) } };
    case "finding":
      return { case: word.kind, value: { ...word, seen: writeRanges(word.seen) } };
    case "call": {
      const { id, queues, replay } = word;
      const sinceMs = replay?.sinceMs === undefined ? undefined : BigInt(replay.sinceMs);
      return {
        case: word.kind,
        value: { id, queues: [...queues], replay: replay && { ...replay, sinceMs } },
      };
    }
    case "roll": {
      const { id, extents, replayed } = word;
      return {
        case: word.kind,
        value: { id, extents: extents.map(writeExtent), replayed: BigInt(replayed) },
      };
    }
  }
}

function readExtent(extent: WireExtent | undefined, origin: string, node: string): Extent {
  // The end of its range is stored and sent too.
  demand(extent !== undefined && extent.last < MAX_NUMBER, "a signal has no flow, or too long a one");
  return { flow: readFlow(extent, origin, node), last: Number(extent.last) };
}

function writeExtent({ flow, last }: Extent): MessageInitShape<typeof ExtentSchema> {
  return { ...flow, last: BigInt(last) };
}

function readFlow(
  { run, queue, priority }: Omit<Flow, "origin" | "node">,
  origin: string,
  node: string,
): Flow {
  const isNamed = isToken(run) && isName(node) && node !== origin && isLaneQueue(queue);
  demand(isNamed && priority <= MAX_PRIORITY, "a signal does not name a flow");
  return { origin, run, node, queue, priority };
}

function readNumbers(ranges: readonly WireRange[]): Range[] {
  demand(ranges.length <= MAX_SIGNAL_ITEMS, "a signal has too many ranges");
  return readRanges(ranges);
}

function isWay(nodes: readonly string[]): boolean {
  return nodes.length <= MAX_HOPS && nodes.every(isName);
}
