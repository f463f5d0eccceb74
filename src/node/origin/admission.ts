import { tooLarge } from "../../model/block.js";
import type { Sized } from "../../model/block.js";
import { formatTarget, queueOf } from "../../model/bundle.js";
import type { Destination } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_LANES } from "../../model/limits.js";
import { FAN_OUT, REPLIES } from "../../model/names.js";
import { withCommas } from "../../model/text.js";
import type { Lane } from "../../queues/lane.js";
import type { Queues } from "../../queues/queues.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import type { Stretch } from "../../routing/addresses/resolve.js";
import type { Totals } from "../../store/totals.js";
import type { Audience } from "../router/audience.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "../router/capacity.js";
import type { Capacity } from "../router/capacity.js";
import { laneTarget } from "../router/divide-legs.js";
import { neverFits } from "../space.js";
import type { Space } from "../space.js";

export interface Gate {
  readonly plan: Plan;
  readonly queues: Queues;
  readonly totals: Totals;
  readonly space: Space;
}

/** Cuts out, as refusals, the messages that are larger than this node takes. */
export function refuseOversized(plan: Plan, stretch: Stretch, bodies: readonly Sized[]): Stretch[] {
  const pieces: Stretch[] = [];
  let { start } = stretch;
  for (let offset = start; offset < stretch.end; offset++) {
    const way = oversized(plan, bodies[offset]?.length ?? 0);
    if (!way) continue;
    pieces.push({ ...stretch, start, end: offset });
    pieces.push({ start: offset, end: offset + 1, way });
    start = offset + 1;
  }
  return [...pieces, { ...stretch, start }].filter((piece) => piece.start < piece.end);
}

/** Why this node never takes a body of this size from its senders, if that is so. */
export function oversized(plan: Plan, bytes: number): HopmqError | undefined {
  const { maxMessageBytes } = plan.settings;
  return bytes > maxMessageBytes ? tooLarge(bytes, maxMessageBytes, plan.node) : neverFits(plan, bytes);
}

/** Messages that are about to be numbered. */
export interface Applicants {
  readonly legs: readonly Destination[];
  readonly priority: number;
  readonly bodies: readonly Sized[];
  /** What their block takes beside the bodies. It is negative for a large body, which is on disk already. */
  readonly overheadBytes: number;
  /** The queues here that a fan-out leads to. */
  readonly audience: Audience | undefined;
}

type Bound = Pick<Applicants, "legs" | "priority" | "audience">;

/** How many of the messages, from the first, are taken now, and why not the rest. */
export function admit(gate: Gate, applicants: Applicants): { count: number; refusal?: HopmqError } {
  const { legs, priority, bodies } = applicants;
  const [leg] = legs;
  // One full queue among many must not refuse the message for all of them.
  const queue = !leg || leg.queue === FAN_OUT ? undefined : capacityOf(gate, leg, priority);
  if (queue instanceof HopmqError) return { count: 0, refusal: queue };
  const onDisk = countWithRoom(gate, applicants);
  const count = Math.min(onDisk, queue ? countFitting(queue, bodies) : Infinity);
  if (count === bodies.length) return { count };
  return { count, refusal: count === onDisk ? gate.space.refusal() : queue?.full(count) };
}

function countWithRoom(gate: Gate, applicants: Applicants): number {
  const { bodies, overheadBytes } = applicants;
  const within = (bytes: number): number =>
    countFitting({ depth: Infinity, bytes: bytes - overheadBytes, isEmpty: false }, bodies);
  const count = within(gate.space.roomForSends);
  return count === bodies.length ? count : Math.max(count, within(roomOnLoan(gate, applicants)));
}

/** A consumer that sends before it acknowledges could otherwise never drain the queue that has filled the node. */
export function roomOnLoan(gate: Gate, bound: Bound): number {
  const consuming = [...gate.queues].some(({ kind, inFlight }) => kind === "local" && inFlight > 0);
  return consuming ? gate.space.allowanceFor(fullestLane(gate, bound)) : -Infinity;
}

/** What the largest of the lanes that the messages would join takes up. */
function fullestLane({ queues }: Gate, { legs, priority, audience }: Bound): number {
  const here = (name: string): Lane | undefined =>
    queues.local(name)?.lanes.find((lane) => lane.priority === priority);
  const lanes = Array.from(audience?.keys() ?? [], here);
  for (const leg of legs) {
    const onward = queues.onward(leg, priority);
    lanes.push(onward ? onward.lane(laneTarget(onward, leg), priority) : here(queueOf(leg)));
  }
  return lanes.reduce((most, lane) => Math.max(most, lane?.diskBytes ?? 0), 0);
}

/** Undefined if the queue does not refuse its senders when it is full. */
export function capacityOf(
  { plan, queues, totals }: Gate,
  target: Destination,
  priority: number,
): Capacity | HopmqError | undefined {
  if (target.node === plan.node) {
    if (target.queue === REPLIES) return undefined;
    const queue = queues.expect(queueOf(target));
    if (queue instanceof HopmqError) return queue;
    return queue.settings.whenFull === "hold" ? capacityOfQueue(queue) : undefined;
  }
  const queue = queues.towards(target.node);
  if (!queue || !plan.network.nodes.has(target.node)) return noRoute(plan, target.node);
  const lane = queue.lane(target, priority);
  if (!lane && totals.lanes >= MAX_LANES) {
    const lanes = `${plan.node} holds messages for ${withCommas(MAX_LANES)} different queues and priorities`;
    return new HopmqError("LIMIT_REACHED", `${lanes}, and can take no more. Wait for some to be delivered.`);
  }
  return queue.settings.whenFull === "hold" ? capacityOfLane(queue, lane, formatTarget(target)) : undefined;
}
