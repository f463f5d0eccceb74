import { tooLarge } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { formatTarget } from "../model/bundle.js";
import type { Header, Leg } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { isReservedQueue } from "../model/names.js";
import { Ranges } from "../model/ranges.js";
import type { LocalQueue } from "../queues/local-queue.js";
import type { Queues } from "../queues/queues.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { noRoute } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import { transitRefusal } from "../routing/transit.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "./capacity.js";

/** Some of a bundle's messages, and the local queue that they enter. Dead letters have a `reason`. */
export interface Share {
  readonly queue: LocalQueue;
  readonly offsets: Ranges;
  readonly reason?: HopmqError;
}

/** The transmit queue for a leg that goes on, or why it cannot. */
export function wayOnward(plan: Plan, queues: Queues, header: Header, leg: Leg): TransmitQueue | HopmqError {
  const queue =
    transitRefusal(plan, leg.node, header.path.length) ?? queues.towards(leg.node) ?? noRoute(plan, leg.node);
  if (queue instanceof HopmqError || queue.settings.whenFull !== "dead-letter") return queue;
  // A bundle stays whole on its way, so the lane takes all of it or none.
  const capacity = capacityOfLane(queue, queue.lane(leg, header.priority), formatTarget(leg));
  return capacity.isEmpty || header.bodyBytes <= capacity.bytes ? queue : capacity.full();
}

/** Divides the messages at `offsets`, which have reached their node, between their queue and the dead letters. */
export function sharesOf(
  plan: Plan,
  queues: Queues,
  name: string,
  { bodies }: Messages,
  offsets: Ranges,
): Share[] {
  const queue = isReservedQueue(name) ? reserved(name) : queues.provide(name);
  if (queue instanceof HopmqError) return [{ queue: queues.deadLetters, offsets, reason: queue }];

  const { maxMessageBytes } = plan.settings;
  const shares: Share[] = [];
  for (const [offset, { length }] of bodies.entries()) {
    if (length <= maxMessageBytes || !offsets.has(offset)) continue;
    offsets.delete(offset);
    const reason = tooLarge(length, maxMessageBytes, plan.node);
    shares.push({
      queue: queues.deadLetters,
      offsets: new Ranges([{ start: offset, end: offset + 1 }]),
      reason,
    });
  }
  if (queue.settings.whenFull !== "dead-letter") return [...shares, { queue, offsets }];

  const capacity = capacityOfQueue(queue);
  const fitting = countFitting(
    capacity,
    bodies.filter((_, offset) => offsets.has(offset)),
  );
  shares.push({ queue, offsets: new Ranges(offsets.take(fitting)) });
  return offsets.size > 0
    ? [...shares, { queue: queues.deadLetters, offsets, reason: capacity.full(fitting) }]
    : shares;
}

function reserved(name: string): HopmqError {
  return new HopmqError("BAD_ADDRESS", `The queue name ${name} is reserved, so nothing can be sent to it.`);
}
