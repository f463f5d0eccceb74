import type { Committer } from "../store/committer.js";
import { pace } from "./pace.js";
import type { OpenEntry, Shelf } from "./shelf.js";

/** Deals with an entry's waiting messages and returns true, or passes `wake` on to a read and returns false. */
export type Visit = (open: OpenEntry, wake: () => void) => boolean;

const ENTRIES_AT_ONCE = 256;

/**
 * Visits each entry that is on these shelves now and has waiting messages, a step at a time, until `isDone`. Resolves
 * when what the visits did is on disk. One that moves to another shelf meanwhile, as when it falls due, is missed.
 */
export function sift(
  committer: Committer,
  shelves: readonly Shelf[],
  visit: Visit,
  isDone = (): boolean => false,
): Promise<void> {
  const walks = shelves.map((shelf) => ({ shelf, from: 0, end: shelf.lane.tail })).reverse();
  /** The next is the last. */
  let opened: OpenEntry[] = [];
  return pace(committer, (wake) => {
    const open = opened.at(-1);
    if (open) {
      if (!isDone() && open.waiting.size > 0 && !visit(open, wake)) return "waiting";
      open.shelf.close(open);
      opened.pop();
      return "more";
    }
    const walk = walks.at(-1);
    if (!walk || isDone()) return "done";
    const { shelf, end } = walk;
    shelf.lane.look(walk.from, ENTRIES_AT_ONCE, (entries) => {
      opened = entries
        .filter(({ position }) => position < end)
        .map((entry) => shelf.open(entry))
        .reverse();
      walk.from = (entries.at(-1)?.position ?? end) + 1;
      if (walk.from >= end) walks.pop();
      wake();
    });
    return "waiting";
  });
}
