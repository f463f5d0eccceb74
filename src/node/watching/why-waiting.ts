import { formatTarget } from "../../model/bundle.js";
import { isBoundAddress } from "../../model/names.js";
import { plural } from "../../model/text.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { Queue } from "../../queues/queues.js";
import type { TransmitQueue } from "../../queues/transmit-queue.js";
import type { Run } from "../run.js";

/** status.proto describes these, as fields of a Backlog. */
export interface Wait {
  readonly reason: string;
  readonly unread?: boolean;
  readonly full?: boolean;
  readonly notDue?: boolean;
}

/** Why the messages of a queue that has some are still there. */
export function whyWaiting(run: Run, queue: Queue): Wait {
  return queue.kind === "local" ? whyUndelivered(run, queue) : whyUnsent(run, queue);
}

function whyUndelivered({ context }: Run, queue: LocalQueue): Wait {
  const pause = context.pauses.reasonOf(queue.name);
  const wait = whyUnconsumed(queue);
  if (pause === undefined) return wait;
  return { ...wait, full: true, reason: `${wait.reason} Its senders are held back: ${pause}.` };
}

function whyUnconsumed({ lanes, held, consumers, inFlight, target }: LocalQueue): Wait {
  const ready = lanes.reduce((sum, { depth }) => sum + depth, 0);
  if (ready > 0 && consumers === 0) {
    const reason = isBoundAddress(target.queue)
      ? "Nobody that can be reached has this address."
      : "Nobody reads it.";
    return { reason, unread: true };
  }
  if (held > 0)
    return { reason: `Strict order holds ${plural(held, "message")} back, behind some that are missing.` };
  if (ready === 0) return { reason: "They wait for their time: a delay, or the next retry.", notDue: true };
  if (inFlight === 0)
    return { reason: `It has ${plural(consumers, "consumer")}, and none takes these. Check their filters.` };
  return {
    reason: `It has ${plural(consumers, "consumer")}, with ${plural(inFlight, "message")} not yet acknowledged.`,
  };
}

function whyUnsent({ links }: Run, queue: TransmitQueue): Wait {
  const link = links.get(queue.shared.node)?.report;
  if (!link) return { reason: "No route to their node is known." };
  const { peer, state, reason } = link;
  if (state !== "up") return { reason: `The link to ${peer} is ${state}. ${reason}`.trimEnd() };
  for (const lane of queue.lanes) {
    const pause = queue.pauseOf(lane);
    if (pause !== undefined)
      return { reason: `${peer} has paused ${formatTarget(lane.target)}: ${pause}.`, full: true };
  }
  return { reason: `They are leaving as fast as the line and ${peer} take them.` };
}
