import { hasExpired } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import type { Removal } from "../model/flow.js";
import { DEAD_LETTERS, INVALID_MESSAGES, isReservedQueue } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import type { ReportEvent } from "../model/report.js";
import { plural } from "../model/text.js";
import type { QueueSettings } from "../topology/topology.js";
import type { Refusal } from "./consumer.js";
import type { QueueContext } from "./context.js";
import { deadLetterOf, describeMessages } from "./entry.js";
import type { Arrival, Reason } from "./entry.js";
import { expiredIn } from "./lifetime.js";
import type { Event } from "./logbook-page.js";
import type { OpenEntry } from "./shelf.js";
import type { Shelves } from "./shelves.js";
import type { Tally } from "./tally.js";

export type Bin = typeof DEAD_LETTERS | typeof INVALID_MESSAGES;

export interface FatesParts {
  readonly context: QueueContext;
  readonly target: Target;
  readonly name: string;
  readonly settings: QueueSettings;
  readonly tally: Tally;
  readonly shelves: Shelves;
  /** Puts messages in one of the node's two queues for what has gone wrong. */
  readonly bin: (bin: Bin, arrival: Arrival) => void;
}

/**
 * Every way in which messages leave their place in a local queue. Unless a method says otherwise, they have been taken
 * from their shelf. The queue's `advance` has to follow.
 */
export class Fates {
  readonly #parts: FatesParts;

  constructor(parts: FatesParts) {
    this.#parts = parts;
  }

  consume(open: OpenEntry, offsets: Range): void {
    if (open.entry.header.report) this.#report("consumed", open.entry, [offsets]);
    this.#note("consumed", open.entry, [offsets]);
    this.#parts.tally.acknowledged += offsets.end - offsets.start;
    open.shelf.remove(open, offsets);
  }

  /** Those of a service or a name have been given to another queue. */
  passOn(open: OpenEntry, offsets: Range): void {
    this.#note("rerouted", open.entry, [offsets]);
    open.shelf.remove(open, offsets);
  }

  /** Takes up to `most` of an entry's waiting messages, removes them, and says how many that was. */
  discard(open: OpenEntry, reason: Removal, most = Infinity): number {
    let count = 0;
    for (let range = open.waiting.rangeFrom(0); range && count < most; range = open.waiting.rangeFrom(0)) {
      const offsets = { start: range.start, end: Math.min(range.end, range.start + most - count) };
      open.shelf.take(open, offsets);
      this.remove(open, offsets, reason);
      count += offsets.end - offsets.start;
    }
    return count;
  }

  remove(open: OpenEntry, offsets: Range, reason: Removal): void {
    this.#note(reason, open.entry, [offsets]);
    open.shelf.remove(open, offsets);
    this.#parts.tally.removed(reason, offsets.end - offsets.start);
  }

  /** If an entry has expired, takes and removes its waiting messages. */
  expire(open: OpenEntry): boolean {
    if (!hasExpired(open.entry.header, this.#parts.context.clock)) return false;
    for (let range = open.waiting.rangeFrom(0); range; range = open.waiting.rangeFrom(0)) {
      open.shelf.take(open, range);
      this.bury(open.shelf.extract(open, range));
    }
    return true;
  }

  /** Ends messages that have expired and are in no lane, with their hold on the block. */
  bury(expired: Arrival): void {
    const { context, target, name, settings, tally, bin } = this.#parts;
    this.#report("expired", expired, expired.offsets);
    this.#note("expired", expired, expired.offsets);
    if (settings.onExpiry === "dead-letter")
      return bin(DEAD_LETTERS, deadLetterOf(expired, target, expiredIn(name)));
    context.blocks.release(expired);
    tally.removed("expired", expired.offsets.size);
  }

  /** Takes and removes the waiting messages of an entry whose block is damaged. */
  lose(open: OpenEntry): void {
    const { context, name } = this.#parts;
    const lost = plural(this.discard(open, "lost"), "message");
    context.damage.report(
      `The block of ${describeMessages(open.entry.header)} is damaged: ${name} has lost ${lost}.`,
    );
  }

  reject(open: OpenEntry, offsets: Range, bin: Bin, reason: Reason): void {
    this.#note("dead-lettered", open.entry, [offsets]);
    this.#parts.bin(bin, deadLetterOf(open.shelf.extract(open, offsets), this.#parts.target, reason));
  }

  /** `why` is what the consumer said of the last attempt. Without it, the consumer said nothing. */
  exhaust(open: OpenEntry, offsets: Range, why?: string): void {
    const tries = plural(open.entry.attempts[offsets.start] ?? 0, "attempt");
    const last =
      why === undefined
        ? " At the last, its consumer went away or let the lease run out."
        : why && ` The last failed: ${why}`;
    const message = `No consumer of ${this.#parts.name} acknowledged it in ${tries}.${last}`;
    this.reject(open, offsets, DEAD_LETTERS, { code: "RETRIES_EXHAUSTED", message });
  }

  /** One whose time is up is not: it expires, as it would after any earlier attempt. */
  isExhausted({ entry }: OpenEntry, offset: number): boolean {
    const { context, settings } = this.#parts;
    return (
      (entry.attempts[offset] ?? 0) >= settings.retry.attempts && !hasExpired(entry.header, context.clock)
    );
  }

  /**
   * A consumer has refused messages that have the same attempts. One with an order `key` is alone. Returns whether
   * they are to be put back where they were.
   */
  refuse(open: OpenEntry, offsets: Range, { kind, why, delayMs }: Refusal, key: string): boolean {
    const { name } = this.#parts;
    const said = (verdict: string): string => `A consumer of ${name} ${verdict}${why ? `: ${why}` : "."}`;
    if (kind === "invalid")
      this.reject(open, offsets, INVALID_MESSAGES, { code: "INVALID", message: said("found it invalid") });
    else if (kind === "dead-letter")
      this.reject(open, offsets, DEAD_LETTERS, { code: "REJECTED", message: said("gave it up") });
    else if (this.isExhausted(open, offsets.start)) this.exhaust(open, offsets, why);
    else return this.#retry(open, offsets, delayMs, key);
    return false;
  }

  /** Moves one message in behind those of its key that wait for a retry. */
  divert(open: OpenEntry, offset: number, key: string): void {
    const arrival = open.shelf.extract(open, { start: offset, end: offset + 1 });
    this.#parts.shelves.keys.append(key, {
      ...arrival,
      header: { ...arrival.header, keepLatest: undefined },
    });
  }

  /** What is done with a dead letter or in a watch is no news to the sender. */
  #report(event: ReportEvent, { header }: Arrival, offsets: Iterable<Range>): void {
    const { context, target, name } = this.#parts;
    if (!isReservedQueue(target.queue)) context.reports.note(event, header, offsets, name);
  }

  #note(event: Event, { header }: Arrival, offsets: Iterable<Range>): void {
    this.#parts.context.logbook.note(header, offsets, { event, queue: this.#parts.name });
  }

  #retry(open: OpenEntry, offsets: Range, delayMs: number | undefined, key: string): boolean {
    const { context, settings, shelves } = this.#parts;
    const { entry, shelf } = open;
    this.#note("retried", entry, [offsets]);
    const { backoffMs } = settings.retry;
    const excused = entry.attempts[offsets.start] ?? 0;
    const waitMs = delayMs ?? backoffMs[Math.min(excused, backoffMs.length) - 1] ?? 0;
    // One that will not live until then comes back in time to expire.
    const dueAt = Math.min(context.clock.now() + waitMs, entry.header.expiresAt ?? Infinity);
    const changes = { header: { ...entry.header, dueAt }, excused };
    // A due time is the whole entry's. The last of a burst has one to itself, and stays where it can be superseded.
    const isLatest =
      entry.header.keepLatest !== undefined && entry.offsets.size === offsets.end - offsets.start;
    if (key === "" ? isLatest : shelves.keys.hasLane(entry.header.priority, key)) {
      shelf.lane.update(Object.assign(entry, changes));
      return true;
    }
    const arrival = {
      ...shelf.extract(open, offsets),
      excused,
      header: { ...changes.header, keepLatest: undefined },
    };
    if (key === "") shelves.append(arrival);
    else shelves.keys.append(key, arrival);
    return false;
  }
}
