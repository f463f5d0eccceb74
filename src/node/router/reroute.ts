import { formatTarget } from "../../model/bundle.js";
import type { Bundle } from "../../model/bundle.js";
import type { QueueContext } from "../../queues/context.js";
import { describeMessages } from "../../queues/entry.js";
import type { Entry } from "../../queues/entry.js";
import type { Lane } from "../../queues/lane.js";
import { pace } from "../../queues/pace.js";
import { DAMAGED } from "../../store/block-cache.js";
import type { Router } from "./router.js";

/** Each step copies a block, and a batch holds them all. */
const STEPS_PER_COMMIT = 32;

/** Puts what an earlier topology left in a lane through the router again. What has no route is dead-lettered. */
export function reroute(
  { committer, blocks, damage, logbook }: QueueContext,
  router: Router,
  lane: Lane,
): Promise<void> {
  /** Taken from the lane, and waiting for the router. */
  let held: { entry: Entry; bundle: Bundle } | undefined;
  return pace(
    committer,
    (wake) => {
      if (lane.depth === 0) return "done";
      if (!held) {
        const entry = lane.next(wake);
        const block = entry && blocks.cache.get(entry, lane.upcoming, wake);
        if (!entry || !block) return "waiting";
        lane.take(entry);
        held = { entry, bundle: { header: entry.header, block } };
      }
      const { entry, bundle } = held;
      if (bundle.block === DAMAGED)
        damage.report(`The block of ${describeMessages(entry.header)} is damaged, and they are lost.`);
      else if (!router.route(bundle, wake)) return "waiting";
      lane.remove(entry);
      const event = bundle.block === DAMAGED ? "lost" : "rerouted";
      logbook.note(entry.header, entry.offsets, { event, lane: formatTarget(lane.target) });
      held = undefined;
      return "more";
    },
    STEPS_PER_COMMIT,
  );
}
