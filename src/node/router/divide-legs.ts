import { formatTarget } from "../../model/bundle.js";
import type { Header, Leg, Target } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { FAN_OUT } from "../../model/names.js";
import type { Queues } from "../../queues/queues.js";
import type { TransmitQueue } from "../../queues/transmit-queue.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import { transitRefusal } from "../../routing/transit.js";
import { capacityOfLane, turnsAway } from "./capacity.js";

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

/** What names the lane of a transmit queue that a leg goes in. Fan-out legs share one, whatever their nodes. */
export function laneTarget(queue: TransmitQueue, target: Target): Target {
  return target.queue === FAN_OUT ? queue.shared : target;
}

function wayOnward(plan: Plan, queues: Queues, header: Header, leg: Leg): Onward | HopmqError {
  const queue =
    transitRefusal(plan, leg.node, header.path.length) ??
    queues.onward(leg, header.priority) ??
    noRoute(plan, leg.node);
  if (queue instanceof HopmqError) return queue;
  const way = { queue, target: laneTarget(queue, leg), legs: [leg] };
  if (queue.settings.maxLaneBytes === Infinity || !turnsAway(queue.settings.whenFull, leg)) return way;
  // A bundle stays whole on its way, so the lane takes all of it or none.
  const capacity = capacityOfLane(queue, queue.lane(way.target, header.priority), formatTarget(way.target));
  return capacity.isEmpty || header.bodyBytes <= capacity.bytes ? way : capacity.full();
}
