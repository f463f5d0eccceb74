import { sizesOf, tooLarge } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import { formatTarget } from "../../model/bundle.js";
import type { Header, Leg, Target } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { FAN_OUT, INVALID_MESSAGES, isReservedQueue, TEMPORARY_PREFIX } from "../../model/names.js";
import { common, Ranges } from "../../model/ranges.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { Queues } from "../../queues/queues.js";
import type { TransmitQueue } from "../../queues/transmit-queue.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import { transitRefusal } from "../../routing/transit.js";
import type { Audience } from "./audience.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "./capacity.js";
import type { Screening } from "./screening.js";

/** The legs that go on in one lane of a transmit queue. They share an entry, and so cross the link as one copy. */
export interface Onward {
  readonly queue: TransmitQueue;
  readonly target: Target;
  readonly legs: Leg[];
}

/** A leg that goes no further: it has reached its node, or else cannot for a `reason`. */
export interface Ending {
  readonly leg: Leg;
  readonly reason?: HopmqError;
}

/** Some of a bundle's messages, and the local queue that they enter. Dead letters have a `reason`. */
export interface Share {
  readonly queue: LocalQueue;
  /** Where they were meant to go. */
  readonly leg: Leg;
  readonly topics: readonly string[];
  readonly offsets: Ranges;
  readonly reason?: HopmqError;
}

/** The next hop: divides a bundle's legs into those that go on, by lane, and those that end here. With a `refusal`, all do. */
export function divideLegs(
  plan: Plan,
  queues: Queues,
  header: Header,
  refusal?: HopmqError,
): { onward: Onward[]; endings: Ending[] } {
  const onward = new Map<TransmitQueue | Leg, Onward>();
  const endings: Ending[] = [];
  for (const leg of header.legs) {
    const way = refusal ?? (leg.node === plan.node ? undefined : wayOnward(plan, queues, header, leg));
    if (way === undefined || way instanceof HopmqError) {
      endings.push({ leg, reason: way });
      continue;
    }
    const key = leg.queue === FAN_OUT ? way.queue : leg;
    const known = onward.get(key);
    if (known) known.legs.push(leg);
    else onward.set(key, way);
  }
  return { onward: [...onward.values()], endings };
}

function wayOnward(plan: Plan, queues: Queues, header: Header, leg: Leg): Onward | HopmqError {
  const queue =
    transitRefusal(plan, leg.node, header.path.length) ??
    queues.onward(leg, header.priority) ??
    noRoute(plan, leg.node);
  if (queue instanceof HopmqError) return queue;
  const way = { queue, target: leg.queue === FAN_OUT ? queue.shared : leg, legs: [leg] };
  if (queue.settings.maxLaneBytes === Infinity || !turnsAway(queue.settings.whenFull, leg)) return way;
  // A bundle stays whole on its way, so the lane takes all of it or none.
  const capacity = capacityOfLane(queue, queue.lane(way.target, header.priority), formatTarget(way.target));
  return capacity.isEmpty || header.bodyBytes <= capacity.bytes ? way : capacity.full();
}

/** Nothing can hold a shared lane without holding up everyone in it, so there `hold` dead-letters too. */
function turnsAway(whenFull: LocalQueue["settings"]["whenFull"], leg: Leg): boolean {
  return whenFull === "dead-letter" || (whenFull === "hold" && leg.queue === FAN_OUT);
}

/** Messages that have reached their node, and are new to it. */
export interface Arrived {
  readonly leg: Leg;
  readonly messages: Messages;
  readonly offsets: Ranges;
  /** Unless the leg is to a plain queue. */
  readonly audience: Audience | undefined;
  readonly screening: Screening | undefined;
  /** With a plain queue there are none, unless an operator has moved or retried a publication. */
  readonly topics: readonly string[];
}

/** Divides messages between the queues that want them and the dead letters. */
export function sharesOf(plan: Plan, queues: Queues, arrived: Arrived): Share[] {
  const { leg, offsets, audience } = arrived;
  if (!audience)
    return sharesOfQueue(plan, queues, arrived, { leg, topics: arrived.topics.slice(0, 1), offsets });
  return [...audience].flatMap(([queue, claim]) => {
    const aim = {
      leg: { node: leg.node, queue, first: leg.first },
      topics: claim.topic === "" ? [] : [claim.topic],
    };
    const shares = sharesOfQueue(plan, queues, arrived, { ...aim, offsets: common(claim.offsets, offsets) });
    // A watch only looks on, and a requester may have gone, so what they cannot take is nobody's dead letter.
    if (queue.startsWith(TEMPORARY_PREFIX)) return shares.filter(({ reason }) => !reason);
    if (claim.undecided.size === 0) return shares;
    return [
      ...shares,
      { ...aim, queue: queues.deadLetters, offsets: common(claim.undecided, offsets), reason: claim.reason },
    ];
  });
}

function sharesOfQueue(plan: Plan, queues: Queues, arrived: Arrived, wanted: Omit<Share, "queue">): Share[] {
  const bodies = sizesOf(arrived.messages);
  const { offsets, leg } = wanted;
  const deadLetters = (dead: Ranges, reason: HopmqError): Share => ({
    ...wanted,
    queue: queues.deadLetters,
    offsets: dead,
    reason,
  });
  const isTemporary = arrived.audience !== undefined && leg.queue.startsWith(TEMPORARY_PREFIX);
  const queue = isTemporary
    ? queues.local(leg.queue)
    : isReservedQueue(leg.queue)
      ? reserved(leg.queue)
      : queues.expect(leg.queue);
  if (queue === undefined) return [];
  if (queue instanceof HopmqError) return [deadLetters(offsets, queue)];

  const { maxMessageBytes } = plan.settings;
  const shares: Share[] = [];
  for (const [offset, { length }] of bodies.entries()) {
    if (length <= maxMessageBytes || !offsets.has(offset)) continue;
    offsets.delete(offset);
    shares.push(
      deadLetters(
        new Ranges([{ start: offset, end: offset + 1 }]),
        tooLarge(length, maxMessageBytes, plan.node),
      ),
    );
  }
  for (const { offsets: rejected, reason } of arrived.screening?.get(leg.queue) ?? []) {
    const invalid = common(rejected, offsets);
    for (const { start, end } of invalid) offsets.delete(start, end);
    if (invalid.size > 0)
      shares.push({ ...deadLetters(invalid, reason), queue: queues.bin(INVALID_MESSAGES) });
  }
  const { whenFull, maxDepth, maxBytes } = queue.settings;
  if (Math.min(maxDepth, maxBytes) === Infinity || !turnsAway(whenFull, arrived.leg))
    return [...shares, { ...wanted, queue }];

  const capacity = capacityOfQueue(queue);
  const fitting = countFitting(
    capacity,
    bodies.filter((_, offset) => offsets.has(offset)),
  );
  shares.push({ ...wanted, queue, offsets: new Ranges(offsets.take(fitting)) });
  return offsets.size > 0 ? [...shares, deadLetters(offsets, capacity.full(fitting))] : shares;
}

function reserved(name: string): HopmqError {
  return new HopmqError("BAD_ADDRESS", `The queue name ${name} is reserved, so nothing can be sent to it.`);
}
