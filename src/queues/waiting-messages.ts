import { decodeBlock, excerpt } from "../model/block.js";
import type { Messages } from "../model/block.js";
import type { Bundle } from "../model/bundle.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import type { Entry } from "./entry.js";
import type { Lane } from "./lane.js";

/** An entry that a local queue has taken from its lane. It stays in memory until its last message is settled. */
export interface OpenEntry {
  readonly lane: Lane;
  readonly entry: Entry;
  /** The offsets that no consumer holds. */
  readonly waiting: Ranges;
}

/** The messages of one priority of a local queue that no consumer holds, oldest first. */
export class WaitingMessages {
  readonly lane: Lane;
  /** The open entries that have waiting messages, by position. All are ahead of the lane's next. */
  readonly #open: OpenEntry[] = [];
  /** The block last opened: a consumer with a small prefetch comes back to it for each message. */
  #opened: { readonly block: Uint8Array; readonly messages: Messages } | undefined;

  constructor(lane: Lane) {
    this.lane = lane;
  }

  get isEmpty(): boolean {
    return this.#open.length === 0 && this.lane.nextPosition === undefined;
  }

  /** The entry of the oldest message. If undefined, it is being read: ask again from `wake`. */
  oldest(wake: () => void): OpenEntry | undefined {
    const entry = this.#open.length === 0 ? this.lane.next(wake) : undefined;
    if (entry) {
      this.lane.take(entry);
      this.#open.push({ lane: this.lane, entry, waiting: new Ranges(entry.offsets) });
    }
    return this.#open[0];
  }

  /** Up to `most` of the oldest entry's messages: consecutive ones, with the same number of attempts. */
  front({ entry, waiting }: OpenEntry, most: number): Range {
    const { start, end } = waiting.rangeFrom(0) ?? { start: 0, end: 0 };
    return { start, end: endOfEqualAttempts(entry, { start, end: Math.min(end, start + most) }) };
  }

  /** Takes those that `front` gives. */
  take(open: OpenEntry, most: number): Range {
    const { waiting } = open;
    const { start, end } = this.front(open, most);
    waiting.delete(start, end);
    if (waiting.size === 0) this.#open.shift();
    return { start, end };
  }

  /** Takes an entry out of turn, for its waiting messages to be removed. Undefined if it has none. */
  withdraw(entry: Entry): OpenEntry | undefined {
    if (this.lane.isWaiting(entry)) return { lane: this.lane, entry, waiting: new Ranges(entry.offsets) };
    const index = this.#open.findIndex((open) => open.entry.position === entry.position);
    return index < 0 ? undefined : this.#open.splice(index, 1)[0];
  }

  /** Returns messages to the place that they had. */
  putBack(open: OpenEntry, { start, end }: Range): void {
    if (open.waiting.size === 0) {
      const index = partitionPoint(this.#open, ({ entry }) => entry.position < open.entry.position);
      this.#open.splice(index, 0, open);
    }
    open.waiting.add(start, end);
  }

  /** The messages that `take` gave, as a bundle of their own. */
  excerpt({ entry, waiting }: OpenEntry, block: Uint8Array, offsets: Range): Bundle {
    const bundle = excerpt({ header: entry.header, block }, offsets, () => {
      if (this.#opened?.block !== block) this.#opened = { block, messages: decodeBlock(block) };
      return this.#opened.messages;
    });
    if (waiting.size === 0) this.#opened = undefined;
    return bundle;
  }
}

/** Where the messages from `start` on stop having the same number of attempts. */
export function endOfEqualAttempts({ attempts }: Entry, { start, end }: Range): number {
  if (attempts.length === 0) return end;
  let offset = start;
  while (offset < end && attempts[offset] === attempts[start]) offset++;
  return offset;
}
