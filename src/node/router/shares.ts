import { sizesOf, tooLarge } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import type { Leg } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { INVALID_MESSAGES, isReservedQueue, TEMPORARY_PREFIX } from "../../model/names.js";
import { common, Ranges } from "../../model/ranges.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { Queues } from "../../queues/queues.js";
import type { Plan } from "../../routing/plan.js";
import type { Audience } from "./audience.js";
import { capacityOfQueue, takeFitting, turnsAway } from "./capacity.js";
import type { Screening } from "./screening.js";

/** Some of a bundle's messages, and the local queue that they enter. Dead letters have a `reason`. */
export interface Share {
  readonly queue: LocalQueue;
  /** Where they were meant to go. */
  readonly leg: Leg;
  readonly topics: readonly string[];
  readonly offsets: Ranges;
  readonly reason?: HopmqError;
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
  return [...audience].flatMap(([queue, portion]) => {
    const aim = {
      leg: { node: leg.node, queue, first: leg.first },
      topics: portion.topic === "" ? [] : [portion.topic],
    };
    const shares = sharesOfQueue(plan, queues, arrived, {
      offsets: common(portion.offsets, offsets),
      ...aim,
    });
    // A watch only looks on, and a requester may have gone, so what they cannot take is nobody's dead letter.
    if (queue.startsWith(TEMPORARY_PREFIX)) return shares.filter(({ reason }) => !reason);
    if (portion.undecided.size === 0) return shares;
    return [
      ...shares,
      {
        ...aim,
        queue: queues.deadLetters,
        offsets: common(portion.undecided, offsets),
        reason: portion.reason,
      },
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
  const queue = queueFor(queues, arrived, leg.queue);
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
    return [...shares, { queue, ...wanted }];

  const capacity = capacityOfQueue(queue);
  const fitting = takeFitting(capacity, bodies, offsets);
  shares.push({ ...wanted, queue, offsets: fitting });
  return offsets.size > 0 ? [...shares, deadLetters(offsets, capacity.full(fitting.size))] : shares;
}

/** Undefined for a temporary queue that has gone, which a message does not create again. */
function queueFor(queues: Queues, { audience }: Arrived, name: string): LocalQueue | HopmqError | undefined {
  if (audience && name.startsWith(TEMPORARY_PREFIX)) return queues.local(name);
  if (!isReservedQueue(name)) return queues.expect(name);
  return new HopmqError("BAD_ADDRESS", `The queue name ${name} is reserved, so nothing can be sent to it.`);
}
