import type { Leg } from "../model/bundle.js";
import type { QueueContext } from "./context.js";
import type { Entry } from "./entry.js";
import type { OutboundLane } from "./outbound-lane.js";
import type { TransmitQueue } from "./transmit-queue.js";

/** One shared lane, and where legs are to go from it. */
export interface Split {
  readonly source: TransmitQueue;
  readonly priority: number;
  /** Undefined for a leg that stays. */
  readonly wayOf: (leg: Leg) => TransmitQueue | undefined;
}

/** An entry may have hundreds of legs, so this bounds both the memory and the batch. */
const ENTRIES_PER_COMMIT = 256;

/**
 * Moves legs out of a shared lane, oldest first. Only entries are written: blocks stay where they are, and are never
 * read. `done` is called at the very moment when no leg is left to move, newly appended ones included.
 */
export function splitLane(context: QueueContext, split: Split, done: () => void): void {
  const { source, priority } = split;
  let outbound: OutboundLane | undefined;
  let unread = 0;
  /** The first position that an entry which stays could move up to. */
  let free: number | undefined;

  function isDone(): boolean {
    // A lane that has emptied is begun afresh under the same name.
    const current = source.outbound(source.shared, priority);
    if (current !== outbound) [outbound, unread, free] = [current, 0, undefined];
    return !outbound || unread >= outbound.lane.tail;
  }

  function step(): void {
    const reading = isDone() ? undefined : outbound;
    if (!reading) return done();
    reading.lane.catchUp(unread, ENTRIES_PER_COMMIT, (entries, end) => {
      for (const entry of entries)
        free = reading.narrow(entry, handOn(context, split, entry), free ?? entry.position);
      unread = end;
      reading.review();
      source.offer(reading);
      if (isDone()) done();
      else context.committer.afterCommit(step);
    });
  }

  step();
}

/** Appends the legs that go elsewhere to their lanes, and returns those that stay. */
function handOn({ blocks }: QueueContext, { wayOf }: Split, entry: Entry): Leg[] {
  const parts = new Map<TransmitQueue | undefined, Leg[]>();
  for (const leg of entry.header.legs) {
    const way = wayOf(leg);
    const part = parts.get(way);
    if (part) part.push(leg);
    else parts.set(way, [leg]);
  }
  if (parts.size > 1) blocks.hold(entry, parts.size - 1);
  for (const [queue, legs] of parts)
    queue?.append(queue.shared, { ...entry, header: { ...entry.header, legs } });
  return parts.get(undefined) ?? [];
}
