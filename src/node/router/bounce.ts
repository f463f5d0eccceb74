import type { Bounce } from "../../link/host.js";
import type { QueueContext } from "../../queues/context.js";
import { DAMAGED } from "../../store/block-cache.js";
import type { Router } from "./router.js";

/** A job: what a neighbour has refused becomes dead letters here, in the commit in which it leaves its lane. */
export function bounce(
  { blocks }: QueueContext,
  router: Router,
  { queue, consignment, nodes, reason }: Bounce,
  wake: () => void,
): boolean {
  const { lane, entry } = consignment;
  if (!lane.holds(entry)) return true;
  const block = blocks.cache.get(entry, [], wake);
  if (!block) return false;
  // It stays, and is reported as lost when the next session takes it.
  if (block === DAMAGED) return true;
  const legs = entry.header.legs.filter(({ node }) => nodes.has(node));
  if (!router.route({ header: { ...entry.header, legs }, block }, wake, reason)) return false;
  queue.giveUp(consignment);
  return true;
}
