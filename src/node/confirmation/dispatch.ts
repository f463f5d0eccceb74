import type { Header, Target } from "../../model/bundle.js";
import { timestamp } from "../../model/clock.js";
import { allOffsets } from "../../queues/entry.js";
import type { Entry } from "../../queues/entry.js";
import { laneTarget } from "../router/divide-legs.js";
import type { ConfirmationParts } from "./parts.js";

const LOOK_AGAIN_MS = 50;

/**
 * Whether a copy fits into its lane now. If not, ask again from `wake`. All at once, copies would overfill a lane
 * with a limit, which may then drop them.
 */
export function hasRoom(
  { context, queues }: ConfirmationParts,
  target: Target,
  { priority, bodyBytes }: Header,
  wake: () => void,
): boolean {
  const queue = queues.onward(target, priority);
  const lane = queue?.lane(laneTarget(queue, target), priority);
  if (!queue || !lane || lane.bytes + bodyBytes <= queue.settings.maxLaneBytes) return true;
  context.clock.after(LOOK_AGAIN_MS, wake);
  return false;
}

/** Gives a kept entry to the transmit queue, under this header. No block is copied. */
export function dispatch({ context, queues }: ConfirmationParts, kept: Entry, header: Header): void {
  const [leg] = header.legs;
  const queue = leg && queues.onward(leg, header.priority);
  if (!queue) return;
  context.blocks.hold(kept, 1);
  queue.append(laneTarget(queue, leg), {
    ...kept,
    header,
    offsets: allOffsets(header),
    arrivedAtMs: timestamp(context.clock),
  });
}
