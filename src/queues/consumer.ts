import assert from "node:assert";
import type { Bundle } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import { MiB } from "../model/units.js";
import type { Reason } from "./entry.js";

/** Consecutive messages of one bundle, for a consumer or a peek. */
export interface Delivery {
  readonly bundle: Bundle;
  readonly attempt: number;
  readonly deadLetter: Reason | undefined;
}

/** What becomes of a delivered message. One that the application never saw does not count as an attempt. */
export type Verdict = "acknowledged" | "retry" | "unseen";

/** Where a consumer's messages go. Its owner calls `sent` once they are on disk and have left memory. */
export type DeliverySink = (delivery: Delivery, sent: () => void) => void;

interface Lease {
  readonly firstTag: number;
  readonly offsets: Range;
  readonly settle: (offsets: Range, verdict: Verdict) => void;
  unsettled: number;
}

/** A consumer that stops reading is sent no more than this. */
const MAX_UNSENT_BYTES = 4 * MiB;

/** One client's hold on a local queue: its credit, and the messages that it has not settled. */
export class Consumer {
  readonly #sink: DeliverySink;
  readonly #changed: () => void;
  readonly #held = new Ranges();
  /** In the order of their tags. */
  readonly #leases: Lease[] = [];
  #nextTag = 0;
  #credit = 0;
  #unsentBytes = 0;
  #creditBytes = Infinity;

  /** `changed` tells the queue that there may be something to deliver. */
  constructor(sink: DeliverySink, changed: () => void) {
    this.#sink = sink;
    this.#changed = changed;
  }

  /** How many messages it can take now. */
  get room(): number {
    return this.#unsentBytes < MAX_UNSENT_BYTES && this.#creditBytes > 0 ? this.#credit : 0;
  }

  /** From now on it is sent this much, and as much more as it frees. */
  limitBytes(windowBytes: number): void {
    this.#creditBytes = windowBytes;
  }

  deliver(delivery: Delivery, offsets: Range, settle: Lease["settle"]): void {
    const count = offsets.end - offsets.start;
    const bytes = delivery.bundle.block.length;
    this.#leases.push({ firstTag: this.#nextTag, offsets, settle, unsettled: count });
    this.#held.add(this.#nextTag, this.#nextTag + count);
    this.#nextTag += count;
    this.#credit -= count;
    this.#unsentBytes += bytes;
    this.#creditBytes -= bytes;
    this.#sink(delivery, () => {
      const wasBlocked = this.#unsentBytes >= MAX_UNSENT_BYTES;
      this.#unsentBytes -= bytes;
      if (wasBlocked) this.#changed();
    });
  }

  /** Tags that are settled already are passed over. */
  settle(acknowledge: readonly Range[], retry: readonly Range[]): void {
    for (const tags of acknowledge) this.#settle(tags, "acknowledged");
    for (const tags of retry) this.#settle(tags, "retry");
  }

  /** Lets the queue deliver `credit` more messages, and act on what has been settled. */
  grant(credit: number, freedBytes: number): void {
    const allowed = this.#held.size + this.#credit + credit <= MAX_PREFETCH;
    demand(allowed, `a consumer asked to hold more than ${MAX_PREFETCH} messages`);
    this.#credit += credit;
    this.#creditBytes += freedBytes;
    this.#changed();
  }

  /** Gives back all that it holds. Messages from `firstUnseen` on never reached the application. */
  release(firstUnseen: number): void {
    this.#credit = 0;
    this.#settle({ start: 0, end: firstUnseen }, "retry");
    this.#settle({ start: firstUnseen, end: Infinity }, "unseen");
  }

  #settle(tags: Range, verdict: Verdict): void {
    for (const { start, end } of this.#held.within(tags.start, tags.end)) {
      this.#held.delete(start, end);
      for (let tag = start; tag < end;) {
        const index = this.#indexOfLease(tag);
        const lease = this.#leases[index];
        assert(lease, "a tag has no lease");
        const offset = lease.offsets.start + tag - lease.firstTag;
        const count = Math.min(end - tag, lease.offsets.end - offset);
        lease.unsettled -= count;
        if (lease.unsettled === 0) this.#leases.splice(index, 1);
        lease.settle({ start: offset, end: offset + count }, verdict);
        tag += count;
      }
    }
  }

  #indexOfLease(tag: number): number {
    return partitionPoint(this.#leases, (lease) => lease.firstTag <= tag) - 1;
  }
}
