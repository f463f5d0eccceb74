import { Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { lastDue } from "../../topology/recurrence.js";
import type { Recurrence } from "../../topology/recurrence.js";

/** A due time is missed once it is this far past. */
const GRACE_MS = 60_000;

/** Each absence and each step of the clock can leave a gap. The earliest are closed, which can only skip a time. */
const MAX_STRETCHES = 16;

export interface Due {
  readonly atMs: number;
  readonly missed: boolean;
}

/**
 * Which of a schedule's due times are done with. That is a set of stretches of the wall clock, and not one mark: a
 * clock that had been years ahead for a minute would otherwise silence the schedule for those years.
 */
export class Calendar {
  readonly #recurrence: Recurrence;
  readonly #done: Ranges;
  /** Working out a time in a zone is slow, and the question is nearly always the last one. */
  #memo: { readonly afterMs: number; readonly nextMs: number | undefined } | undefined;

  constructor(recurrence: Recurrence, done: Iterable<Range>) {
    this.#recurrence = recurrence;
    this.#done = new Ranges(done);
  }

  get done(): Iterable<Range> {
    return this.#done;
  }

  /** Whether it has begun by this moment. A clock that has gone back may say not. */
  hasBegun(nowMs: number): boolean {
    return this.#stretchAt(nowMs) !== undefined;
  }

  /** Nothing up to this moment is owed. */
  begin(nowMs: number): void {
    this.#cover(nowMs, nowMs + 1);
  }

  /** The first due time that is not done with, as seen from this moment. It may be past. */
  next(nowMs: number): number | undefined {
    const afterMs = (this.#stretchAt(nowMs)?.end ?? nowMs + 1) - 1;
    if (this.#memo?.afterMs !== afterMs) this.#memo = { afterMs, nextMs: this.#recurrence(afterMs) };
    return this.#memo.nextMs;
  }

  /** The time to deal with now: the first that is not missed, or else the last that is. */
  due(nowMs: number): Due | undefined {
    const first = this.next(nowMs) ?? Infinity;
    if (first > nowMs) return undefined;
    const timely = first > nowMs - GRACE_MS ? first : (this.#recurrence(nowMs - GRACE_MS) ?? Infinity);
    if (timely <= nowMs) return { atMs: timely, missed: false };
    return { atMs: lastDue(this.#recurrence, first, nowMs), missed: true };
  }

  finish({ atMs }: Due): void {
    const followsOn = this.next(atMs) === atMs;
    this.#cover((followsOn ? this.#stretchAt(atMs)?.end : undefined) ?? atMs, atMs + 1);
  }

  #stretchAt(nowMs: number): Range | undefined {
    return [...this.#done].findLast(({ start }) => start <= nowMs);
  }

  #cover(start: number, end: number): void {
    this.#done.add(start, end);
    const [first, second] = this.#done;
    if (first && second && this.#done.pieces > MAX_STRETCHES) this.#done.add(first.end, second.start);
  }
}
