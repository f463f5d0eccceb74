import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Void as WireVoid, VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { formatTarget, readPredecessor, writePredecessor } from "./bundle.js";
import type { Header, Leg, Predecessor, Target } from "./bundle.js";
import { demand } from "./errors.js";
import { MAX_PRIORITY } from "./limits.js";
import { isLaneQueue, isName } from "./names.js";
import { isToken } from "./random.js";
import { Ranges } from "./ranges.js";
import type { Range } from "./ranges.js";
import { readRanges, writeRanges } from "./wire.js";

/** What one run of one origin sends to one target at one priority. Its messages are numbered from 1. */
export interface Flow extends Target {
  readonly origin: string;
  readonly run: string;
  readonly priority: number;
}

/** Why a message was removed without being consumed or dead-lettered. One that is reassigned goes another way. */
export type Removal =
  "dropped" | "expired" | "moved" | "reassigned" | "purged" | "superseded" | "unmatched" | "lost";

/** The reason of a void that is only a notice. Its messages keep their numbers, and may yet be retried. */
export const DEAD_LETTERED = "deadlettered";

const RANGES_SHOWN = 8;

/** Stands in for messages that were removed on their way, so that the destination's ledger has no gap. */
export interface Void {
  readonly flow: Flow;
  /** A Removal, DEAD_LETTERED, or one that only a newer release knows. */
  readonly reason: string;
  readonly numbers: readonly Range[];
  readonly hops: number;
  readonly predecessor?: Predecessor | undefined;
}

export function flowOf(header: Header, { node, queue }: Target): Flow {
  const { relay, path, priority } = header;
  return { origin: (relay && path[0]) ?? header.origin, run: (relay ?? header).run, node, queue, priority };
}

/** The numbers that a bundle has in the flow of one of its legs. */
export function numbersOf({ count }: Header, { first }: Leg): Range {
  return { start: first, end: first + count };
}

/** Stands in for all of a bundle on one of its legs. */
export function voidOf(header: Header, leg: Leg, reason: Removal | typeof DEAD_LETTERED): Void {
  const { predecessor } = leg;
  return { flow: flowOf(header, leg), reason, numbers: [numbersOf(header, leg)], hops: 0, predecessor };
}

/** `orders@mq3/4`: a lane's name in keys, in pauses and in logs. */
export function laneName(target: Target, priority: number): string {
  return `${formatTarget(target)}/${priority}`;
}

export function parseLaneName(name: string): { target: Target; priority: number } {
  const [queue = "", node = "", priority] = name.split(/[@/]/);
  return { target: { node, queue }, priority: Number(priority) };
}

export function flowName(flow: Flow): string {
  return `${laneName(flow, flow.priority)}/${flow.origin}/${flow.run}`;
}

export function parseFlowName(name: string): Flow {
  const { target, priority } = parseLaneName(name);
  const [, , origin = "", run = ""] = name.split("/");
  return { ...target, priority, origin, run };
}

/** A flow in the fields of a log's line, where `node` is the one that writes it. */
export function flowFields({ node, ...flow }: Flow): Omit<Flow, "node"> & { destination: string } {
  return { ...flow, destination: node };
}

/** For a log, as in "numbers 4-9 of run 4f9k2m7x0qzc of s1 for sales@hq/4". */
export function describeNumbers(flow: Flow, numbers: Ranges): string {
  const shown = new Ranges([...numbers].slice(0, RANGES_SHOWN));
  const more = shown.size < numbers.size ? ` and ${numbers.size - shown.size} more` : "";
  const which = `${numbers.size === 1 ? "number" : "numbers"} ${shown.toString()}${more}`;
  return `${which} of run ${flow.run} of ${flow.origin} for ${laneName(flow, flow.priority)}`;
}

export function readVoid(wire: WireVoid): Void {
  const { origin, run, node, queue, priority, reason, numbers, hops } = wire;
  demand(isName(origin) && isToken(run) && isName(node) && isLaneQueue(queue), "a void does not name a flow");
  demand(priority <= MAX_PRIORITY && isToken(reason) && numbers.length > 0, "a void is malformed");
  const flow = { origin, run, node, queue, priority };
  return { flow, reason, numbers: readRanges(numbers), hops, predecessor: readPredecessor(wire.predecessor) };
}

export function writeVoid({
  flow,
  reason,
  numbers,
  hops,
  predecessor,
}: Void): MessageInitShape<typeof VoidSchema> {
  return { ...flow, reason, numbers: writeRanges(numbers), hops, predecessor: writePredecessor(predecessor) };
}
