import type { Removal } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import type { Committer } from "../store/committer.js";
import type { Entry } from "./entry.js";
import type { OutboundLane } from "./outbound-lane.js";
import type { Queue } from "./queues.js";

/** An entry of either kind of queue, in the tick in which it is visited. */
export interface Waiting {
  readonly entry: Entry;
  /** The messages that are neither with a consumer nor on the line. */
  readonly offsets: Ranges;
  /** Whether they can only be removed all together. */
  readonly isWhole: boolean;
  remove(offsets: Range, reason: Removal): void;
}

export interface Walker {
  /** Deals with the messages and returns true, or passes `wake` on and returns false, to be shown the entry again. */
  visit(waiting: Waiting, wake: () => void): boolean;
  isDone(): boolean;
}

/** Visits each entry that waits in a queue now. Resolves when what the visits did is on disk. */
export async function walk(committer: Committer, queue: Queue, walker: Walker): Promise<void> {
  if (queue.kind === "local") {
    return queue.sift(
      (open, wake) => {
        const remove = (offsets: Range, reason: Removal): void => {
          open.shelf.take(open, offsets);
          queue.fates.remove(open, offsets, reason);
        };
        return walker.visit({ entry: open.entry, offsets: open.waiting, isWhole: false, remove }, wake);
      },
      () => walker.isDone(),
    );
  }
  const lanes = queue.lanes
    .sort((a, b) => b.priority - a.priority)
    .map((lane) => ({ outbound: queue.outbound(lane.target, lane.priority), end: lane.tail }));
  for (const { outbound, end } of lanes) if (outbound) await walkLane(outbound, end, walker);
  await committer.committed();
}

/** An entry is read again for every visit: meanwhile it may have been sent, or lost legs to another route. */
function walkLane(outbound: OutboundLane, end: number, walker: Walker): Promise<void> {
  const { lane } = outbound;
  return new Promise((resolve) => {
    const stepFrom = (position: number): void =>
      lane.look(position, 1, ([entry]) => {
        if (!entry || entry.position >= end || walker.isDone()) return resolve();
        const waiting: Waiting = {
          entry,
          offsets: new Ranges(entry.offsets),
          isWhole: true,
          remove: (_, reason) => outbound.withdraw(entry, reason),
        };
        if (!lane.isWaiting(entry) || walker.visit(waiting, () => stepFrom(entry.position)))
          stepFrom(entry.position + 1);
      });
    stepFrom(0);
  });
}
