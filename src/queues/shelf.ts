import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import type { Blocks } from "../store/blocks.js";
import type { Arrival, Entry } from "./entry.js";
import type { Lane } from "./lane.js";

/** An entry that is in memory because somebody is busy with it. There is never a second copy that is changed. */
export interface OpenEntry {
  readonly shelf: Shelf;
  readonly entry: Entry;
  /** The offsets that no consumer holds. */
  readonly waiting: Ranges;
  /** Whether its turn has come, after which it stays open to its end. */
  reached: boolean;
  /** How many have opened it ahead of its turn. */
  readers: number;
}

/** As a `Reaper`, for whichever shelf the entries are on. */
export type ShelfReaper = (shelf: Shelf, expired: readonly Entry[]) => readonly Entry[];

/** Given in place of an entry that is being read: ask again from `wake`. */
export const READING = "reading";

/** One lane of a local queue, and which of its messages no consumer holds. */
export class Shelf {
  readonly lane: Lane;
  readonly #blocks: Blocks;
  readonly #removed: (shelf: Shelf) => void;
  /** By position. */
  readonly #open = new Map<number, OpenEntry>();
  /** Those that have been reached and have waiting messages, in order. All are ahead of the lane's next. */
  readonly #line: OpenEntry[] = [];

  /** `removed` is called whenever messages have gone from it. */
  constructor(lane: Lane, blocks: Blocks, removed: (shelf: Shelf) => void = () => {}) {
    this.lane = lane;
    this.#blocks = blocks;
    this.#removed = removed;
  }

  /** The first entry with waiting messages that comes after `position`. */
  after(position: number, wake: () => void): OpenEntry | typeof READING | undefined {
    for (;;) {
      const open = this.#line[partitionPoint(this.#line, ({ entry }) => entry.position <= position)];
      if (open || this.lane.nextPosition === undefined) return open;
      const entry = this.lane.next(wake);
      if (!entry) return READING;
      this.lane.take(entry);
      const reached = this.#adopt(entry);
      reached.reached = true;
      if (reached.waiting.size > 0) this.#line.push(reached);
    }
  }

  oldest(wake: () => void): OpenEntry | typeof READING | undefined {
    return this.after(-1, wake);
  }

  /** How many messages wait in the entries that have been reached, up to this position. */
  waitingUpTo(position: number): number {
    let count = 0;
    for (const { entry, waiting } of this.#line) {
      if (entry.position > position) break;
      count += waiting.size;
    }
    return count;
  }

  /** Opens an entry ahead of its turn, until `close`. It must have been read in this tick, or be open already. */
  open(entry: Entry): OpenEntry {
    const open = this.#adopt(entry);
    open.readers++;
    return open;
  }

  close(open: OpenEntry): void {
    open.readers--;
    this.#forgetIfIdle(open);
  }

  /** Waiting messages stop waiting. They are on disk until they are removed. */
  take(open: OpenEntry, { start, end }: Range): void {
    open.waiting.delete(start, end);
    if (open.reached && open.waiting.size === 0) this.#line.splice(this.#indexInLine(open), 1);
  }

  /** Returns messages to the place that they had. */
  putBack(open: OpenEntry, { start, end }: Range): void {
    if (open.reached && open.waiting.size === 0) this.#line.splice(this.#indexInLine(open), 0, open);
    open.waiting.add(start, end);
    this.#forgetIfIdle(open);
  }

  /** Removes messages that have been taken. */
  remove(open: OpenEntry, offsets: Range): void {
    const isLast = open.entry.offsets.size === offsets.end - offsets.start;
    this.lane.removeMessages(open.entry, offsets);
    this.#gone(open, isLast);
  }

  /** Removes messages that have been taken, for another lane. They keep their attempts, and a hold on the block. */
  extract(open: OpenEntry, offsets: Range): Arrival {
    const { entry } = open;
    const isLast = entry.offsets.size === offsets.end - offsets.start;
    if (isLast) {
      this.lane.detach(entry);
    } else {
      if (!entry.shared) this.#blocks.share(entry);
      entry.shared = true;
      this.#blocks.hold(entry, +1);
      this.lane.removeMessages(entry, offsets);
    }
    this.#gone(open, isLast);
    return { ...entry, offsets: new Ranges([offsets]), attempts: entry.attempts.slice() };
  }

  #adopt(entry: Entry): OpenEntry {
    const known = this.#open.get(entry.position);
    const open = known ?? {
      shelf: this,
      entry,
      waiting: new Ranges(entry.offsets),
      reached: false,
      readers: 0,
    };
    this.#open.set(entry.position, open);
    return open;
  }

  #gone(open: OpenEntry, isLast: boolean): void {
    if (isLast) this.#open.delete(open.entry.position);
    else this.#forgetIfIdle(open);
    this.#removed(this);
  }

  #forgetIfIdle({ entry, waiting, reached, readers }: OpenEntry): void {
    if (!reached && readers === 0 && waiting.size === entry.offsets.size) this.#open.delete(entry.position);
  }

  #indexInLine({ entry: { position } }: OpenEntry): number {
    return partitionPoint(this.#line, ({ entry }) => entry.position < position);
  }
}

/** Where the messages from `start` on stop having the same number of attempts. */
export function endOfEqualAttempts({ attempts }: Entry, { start, end }: Range): number {
  if (attempts.length === 0) return end;
  let offset = start;
  while (offset < end && attempts[offset] === attempts[start]) offset++;
  return offset;
}
