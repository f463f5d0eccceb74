import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  Probe as WireProbe,
  Sighting as WireSighting,
  SightingSchema,
} from "../gen/hopmq/v1/trace_pb.js";
import { demand } from "./errors.js";
import type { HopmqError } from "./errors.js";
import { MAX_ADDRESS_LENGTH, MAX_HOPS, MAX_PRIORITY } from "./limits.js";
import { FAN_OUT, isLaneQueue, isLocalQueue, isName } from "./names.js";
import { readFailure, readNumber, writeFailure } from "./wire.js";

// trace.proto describes both of these.

export interface Probe {
  readonly kind: "probe";
  readonly id: string;
  readonly lane: string;
  readonly queue: string;
  readonly priority: number;
}

export interface Sighting {
  readonly kind: "sighting";
  readonly id: string;
  readonly hop: number;
  readonly queue: string;
  readonly next: string;
  readonly depth?: number | undefined;
  readonly consumers?: number | undefined;
  readonly obstacle?: HopmqError | undefined;
  readonly last: boolean;
}

export function readProbe({ id, lane, queue, priority }: WireProbe): Probe {
  const isNamed = isLaneQueue(lane) && (queue === FAN_OUT || isLocalQueue(queue));
  demand(isNamed && priority <= MAX_PRIORITY, "a probe does not name a lane");
  return { kind: "probe", id, lane, queue, priority };
}

export function readSighting({
  id,
  hop,
  queue,
  next,
  depth,
  consumers,
  obstacle,
  last,
}: WireSighting): Sighting {
  demand(
    hop <= MAX_HOPS + 1 && queue.length <= MAX_ADDRESS_LENGTH && (next === "" || isName(next)),
    "a sighting is malformed",
  );
  const figures = { depth: depth === undefined ? undefined : readNumber(depth), consumers };
  return {
    kind: "sighting",
    id,
    hop,
    queue,
    next,
    ...figures,
    obstacle: obstacle && readFailure(obstacle),
    last,
  };
}

export function writeSighting({
  depth,
  obstacle,
  ...rest
}: Sighting): MessageInitShape<typeof SightingSchema> {
  return {
    ...rest,
    depth: depth === undefined ? undefined : BigInt(depth),
    obstacle: obstacle && writeFailure(obstacle),
  };
}
