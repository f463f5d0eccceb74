import { tooLarge } from "../model/block.js";
import { formatTarget } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { MAX_LANES } from "../model/limits.js";
import { FAN_OUT } from "../model/names.js";
import { withCommas } from "../model/text.js";
import type { Queues } from "../queues/queues.js";
import { noRoute } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import type { Stretch } from "../routing/resolve.js";
import type { Totals } from "../store/totals.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "./capacity.js";
import type { Capacity } from "./capacity.js";

export interface Gate {
  readonly plan: Plan;
  readonly queues: Queues;
  readonly totals: Totals;
}

/** Cuts out, as refusals, the messages that are larger than this node takes. */
export function refuseOversized(
  { node, settings }: Plan,
  stretch: Stretch,
  bodies: readonly Uint8Array[],
): Stretch[] {
  const pieces: Stretch[] = [];
  let { start } = stretch;
  for (let offset = start; offset < stretch.end; offset++) {
    const length = bodies[offset]?.length ?? 0;
    if (length <= settings.maxMessageBytes) continue;
    pieces.push({ ...stretch, start, end: offset });
    pieces.push({ start: offset, end: offset + 1, way: tooLarge(length, settings.maxMessageBytes, node) });
    start = offset + 1;
  }
  return [...pieces, { ...stretch, start }].filter((piece) => piece.start < piece.end);
}

/** How many of `bodies`, from the first, their target takes now, and why not the rest. */
export function admit(
  gate: Gate,
  target: Target,
  priority: number,
  bodies: readonly Uint8Array[],
): { count: number; refusal?: HopmqError } {
  // One full queue among many must not refuse the message for all of them.
  const capacity = target.queue === FAN_OUT ? undefined : capacityOf(gate, target, priority);
  if (capacity instanceof HopmqError) return { count: 0, refusal: capacity };
  const count = capacity ? countFitting(capacity, bodies) : bodies.length;
  return count < bodies.length ? { count, refusal: capacity?.full(count) } : { count };
}

/** Undefined if the queue does not refuse its senders when it is full. */
function capacityOf(
  { plan, queues, totals }: Gate,
  target: Target,
  priority: number,
): Capacity | HopmqError | undefined {
  if (target.node === plan.node) {
    const queue = queues.provide(target.queue);
    if (queue instanceof HopmqError) return queue;
    return queue.settings.whenFull === "hold" ? capacityOfQueue(queue) : undefined;
  }
  const queue = queues.towards(target.node);
  if (!queue) return noRoute(plan, target.node);
  const lane = queue.lane(target, priority);
  if (!lane && totals.lanes >= MAX_LANES) {
    const lanes = `${plan.node} holds messages for ${withCommas(MAX_LANES)} different queues and priorities`;
    return new HopmqError("LIMIT_REACHED", `${lanes}, and can take no more. Wait for some to be delivered.`);
  }
  return queue.settings.whenFull === "hold" ? capacityOfLane(queue, lane, formatTarget(target)) : undefined;
}
