import type { Sized } from "../../model/block.js";
import type { Leg } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { FAN_OUT } from "../../model/names.js";
import { Ranges } from "../../model/ranges.js";
import { withCommas } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import type { Lane } from "../../queues/lane.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { TransmitQueue } from "../../queues/transmit-queue.js";

/** How much more a queue or a lane can take, and what to say of the rest. */
export interface Capacity {
  readonly depth: number;
  readonly bytes: number;
  readonly isEmpty: boolean;
  /** `taken` is how many messages did fit. */
  full(taken?: number): HopmqError;
}

export function capacityOfQueue({ name, depth, bytes, settings }: LocalQueue): Capacity {
  return {
    depth: settings.maxDepth - depth,
    bytes: settings.maxBytes - bytes,
    isEmpty: depth === 0,
    full(taken = 0) {
      const limit =
        depth + taken >= settings.maxDepth
          ? `max_depth of ${withCommas(settings.maxDepth)}`
          : `max_bytes of ${formatSize(settings.maxBytes)}`;
      return new HopmqError(
        "QUEUE_FULL",
        `${name} has reached its ${limit}. Consume from it, or raise the limit.`,
      );
    },
  };
}

export function capacityOfLane(
  { name, settings }: TransmitQueue,
  lane: Lane | undefined,
  target: string,
): Capacity {
  return {
    depth: Infinity,
    bytes: settings.maxLaneBytes - (lane?.bytes ?? 0),
    isEmpty: lane === undefined,
    full: () =>
      new HopmqError(
        "QUEUE_FULL",
        `What waits for ${target} in ${name} has reached the link's max_lane_bytes of ` +
          `${formatSize(settings.maxLaneBytes)}. Check the link and that queue, or raise the limit.`,
      ),
  };
}

/** How many of `bodies`, from the first, fit. What is empty takes one of any size, or that would never get in. */
export function countFitting(
  { depth, bytes, isEmpty }: Omit<Capacity, "full">,
  bodies: readonly Sized[],
): number {
  let count = 0;
  let left = bytes;
  for (const body of bodies) {
    left -= body.length;
    if (count >= depth || (left < 0 && !(isEmpty && count === 0))) break;
    count++;
  }
  return count;
}

/** Takes out of `offsets` each message that would fit if it came by itself. Those of a bundle may be different clients'. */
export function takeFitting(
  { depth, bytes, isEmpty }: Capacity,
  bodies: readonly Sized[],
  offsets: Ranges,
): Ranges {
  const taken = new Ranges();
  let left = bytes;
  for (const [offset, { length }] of bodies.entries()) {
    if (taken.size >= depth) break;
    if (!offsets.has(offset) || (length > left && !(isEmpty && taken.size === 0))) continue;
    left -= length;
    taken.add(offset);
    offsets.delete(offset);
  }
  return taken;
}

/**
 * Whether what does not fit becomes a dead letter. Nothing can hold a shared lane without holding up everyone in it,
 * so there `hold` dead-letters too.
 */
export function turnsAway(whenFull: LocalQueue["settings"]["whenFull"], leg: Leg): boolean {
  return whenFull === "dead-letter" || (whenFull === "hold" && leg.queue === FAN_OUT);
}
