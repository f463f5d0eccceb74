import assert from "node:assert";
import type { Bundle } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import { MiB } from "../model/units.js";
import type { Reason } from "./entry.js";
import { Leases } from "./leases.js";
import type { Selection } from "./selection.js";

/** Consecutive messages of one bundle, for a consumer or a peek. */
export interface Delivery {
  readonly bundle: Bundle;
  readonly attempt: number;
  readonly deadLetter: Reason | undefined;
}

/** A consumer's word on messages that it has not processed. Without `delayMs`, a retry waits as the queue says. */
export interface Refusal {
  readonly kind: "retry" | "dead-letter" | "invalid";
  readonly why: string;
  readonly delayMs?: number | undefined;
}

/** What becomes of a delivered message. One that the application never saw does not count as an attempt. */
export type Verdict = "acknowledged" | "abandoned" | "unseen" | Refusal;

/** Where a consumer's messages go. */
export interface DeliverySink {
  /** Its owner calls `sent` once they are on disk and have left memory. */
  deliver(delivery: Delivery, sent: () => void): void;
  /** These have been taken back, because their leases ran out. */
  lapsed(tags: readonly Range[]): void;
  /** No more will come. A sink that fetches ahead should give back what the application has not seen. */
  recall?(): void;
}

/** What a client says in one request, beside its credit. messaging.proto describes each part. */
export interface Report {
  readonly acknowledge: readonly Range[];
  readonly refusals: readonly (Refusal & { readonly tags: readonly Range[] })[];
  readonly extensions: readonly { readonly tag: number; readonly forMs: number | undefined }[];
  readonly seen: number | undefined;
  readonly ready: boolean;
  readonly givesBack?: boolean;
}

interface ConsumerParts {
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly selection: Selection | undefined;
  /** Keeps the queue from advancing, until the result is called. */
  readonly suspend: () => () => void;
}

interface Loan {
  readonly firstTag: number;
  readonly offsets: Range;
  readonly settle: (offsets: Range, verdict: Verdict) => void;
  unsettled: number;
}

/** A consumer that stops reading is sent no more than this. */
const MAX_UNSENT_BYTES = 4 * MiB;

/** One client's hold on a local queue: its credit, and the messages that it has not settled. */
export class Consumer {
  /** Undefined if it takes every message. */
  readonly selection: Selection | undefined;
  /** Whether it holds a message that may have been bringing consumers down. */
  hasSuspect = false;
  readonly #sink: DeliverySink;
  readonly #changed: () => void;
  readonly #suspend: () => () => void;
  readonly #held = new Ranges();
  readonly #leases: Leases;
  /** In the order of their tags. */
  readonly #loans: Loan[] = [];
  #nextTag = 0;
  #credit = 0;
  #unsentBytes = 0;
  #creditBytes = Infinity;
  #reportsSeen = false;
  /** It has let a lease run out. Were it given more while it hangs, it would use up their attempts. */
  #stalled = false;

  /** `changed` tells the queue that there may be something to deliver. */
  constructor(
    sink: DeliverySink,
    changed: () => void,
    { clock, leaseMs, selection, suspend }: ConsumerParts,
  ) {
    this.selection = selection;
    this.#sink = sink;
    this.#changed = changed;
    this.#suspend = suspend;
    this.#leases = new Leases(clock, leaseMs, this.#held, (tags) => this.#lapse(tags));
  }

  /** How many messages it can take now. */
  get room(): number {
    return this.#unsentBytes < MAX_UNSENT_BYTES && this.#creditBytes > 0 && !this.#stalled ? this.#credit : 0;
  }

  /** From now on it is sent this much, and as much more as it frees. */
  limitBytes(windowBytes: number): void {
    this.#creditBytes = windowBytes;
  }

  deliver(delivery: Delivery, offsets: Range, settle: Loan["settle"]): void {
    const count = offsets.end - offsets.start;
    const bytes = delivery.bundle.block.length;
    this.#leases.delivering();
    this.#loans.push({ firstTag: this.#nextTag, offsets, settle, unsettled: count });
    this.#held.add(this.#nextTag, this.#nextTag + count);
    this.#nextTag += count;
    if (!this.#reportsSeen) this.#leases.seen(this.#nextTag);
    this.#credit -= count;
    this.#unsentBytes += bytes;
    this.#creditBytes -= bytes;
    this.#sink.deliver(delivery, () => {
      const wasBlocked = this.#unsentBytes >= MAX_UNSENT_BYTES;
      this.#unsentBytes -= bytes;
      if (wasBlocked) this.#changed();
    });
  }

  /** Tags that are settled already, or have lapsed, are passed over. `grant` has to follow. */
  hear({ acknowledge, refusals, extensions, seen, ready, givesBack }: Report): void {
    this.#reportsSeen ||= seen !== undefined;
    if (seen !== undefined) this.#leases.seen(Math.min(seen, this.#nextTag));
    if (ready) this.#stalled = false;
    if (acknowledge.length + refusals.length > 0) this.#leases.progressed();
    for (const tags of acknowledge) this.#settle(tags, "acknowledged");
    for (const refusal of refusals) for (const tags of refusal.tags) this.#settle(tags, refusal);
    for (const { tag, forMs } of extensions) this.#leases.extend(tag, forMs);
    if (givesBack && seen !== undefined) this.#settle({ start: seen, end: Infinity }, "unseen");
  }

  recall(): void {
    this.#sink.recall?.();
  }

  holds(tag: number): boolean {
    return this.#held.has(tag);
  }

  /** For a transaction, which comes by another stream than the consumer's own. The queue stands still until the result is called. */
  acknowledge(tags: Iterable<Range>): () => void {
    const resume = this.#suspend();
    this.#leases.progressed();
    for (const range of tags) this.#settle(range, "acknowledged");
    return resume;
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
    this.#leases.stop();
    this.selection?.end();
    this.#settle({ start: 0, end: firstUnseen }, "abandoned");
    this.#settle({ start: firstUnseen, end: Infinity }, "unseen");
  }

  #lapse(lapsed: readonly Range[]): void {
    this.#stalled = this.#reportsSeen;
    this.#sink.lapsed(lapsed);
    for (const tags of lapsed) this.#settle(tags, "abandoned");
    this.#changed();
  }

  #settle(tags: Range, verdict: Verdict): void {
    for (const held of this.#held.within(tags.start, tags.end)) {
      const { start, end } = held;
      this.#held.delete(start, end);
      this.#leases.settled(held);
      for (let tag = start; tag < end;) {
        const index = partitionPoint(this.#loans, ({ firstTag }) => firstTag <= tag) - 1;
        const loan = this.#loans[index];
        assert(loan, "a tag has no loan");
        const offset = loan.offsets.start + tag - loan.firstTag;
        const count = Math.min(end - tag, loan.offsets.end - offset);
        loan.unsettled -= count;
        if (loan.unsettled === 0) this.#loans.splice(index, 1);
        loan.settle({ start: offset, end: offset + count }, verdict);
        tag += count;
      }
    }
  }
}
