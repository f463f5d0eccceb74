import type { Clock } from "../model/clock.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { Alarm } from "./alarm.js";

/** Leases that begin within this share of one lease end together, which bounds how many are kept apart. */
const GRAIN = 1 / 50;

/**
 * When the messages that one consumer holds are taken back from it.
 *
 * A lease runs from when the application takes the message. Those that were only fetched ahead keep theirs for as long
 * as the application gets on with any, or a slow one would lose them before it came to them.
 */
export class Leases {
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #held: Ranges;
  readonly #lapse: (tags: Range[]) => void;
  /** The tags before each `end` that the application has taken, and when they lapse. */
  readonly #taken: { end: number; readonly until: number }[] = [];
  /** By tag. */
  readonly #extended = new Map<number, number>();
  #seen = 0;
  #aheadUntil = 0;
  readonly #alarm: Alarm;

  /** `held` is the consumer's own set of tags. */
  constructor(clock: Clock, leaseMs: number, held: Ranges, lapse: (tags: Range[]) => void) {
    this.#clock = clock;
    this.#leaseMs = leaseMs;
    this.#held = held;
    this.#lapse = lapse;
    this.#alarm = new Alarm(clock, () => this.#review());
  }

  /** More are about to be delivered. That keeps none alive that were delivered before. */
  delivering(): void {
    if (this.#held.firstFrom(this.#seen) === undefined) this.progressed();
  }

  /** The application has taken the messages before this tag. */
  seen(end: number): void {
    if (end <= this.#seen) return;
    this.#seen = end;
    const until = this.#clock.now() + this.#leaseMs;
    const last = this.#taken.at(-1);
    if (last && last.until >= until) last.end = end;
    else this.#taken.push({ end, until: until + GRAIN * this.#leaseMs });
    this.progressed();
  }

  /** The application has done something. */
  progressed(until = this.#clock.now() + this.#leaseMs): void {
    this.#aheadUntil = Math.max(this.#aheadUntil, until);
    this.#alarm.set(until);
  }

  extend(tag: number, forMs = this.#leaseMs): void {
    if (!this.#held.has(tag)) return;
    const until = this.#clock.now() + forMs;
    this.#extended.set(tag, Math.max(until, this.#extended.get(tag) ?? 0));
    this.progressed(until);
  }

  /** These are no longer held. */
  settled({ start, end }: Range): void {
    for (let tag = start; tag < end && this.#extended.size > 0; tag++) this.#extended.delete(tag);
  }

  stop(): void {
    this.#alarm.stop();
  }

  #review(): void {
    const now = this.#clock.now();
    let overdue = 0;
    for (const { end, until } of this.#taken) if (until <= now) overdue = end;
    // The last that is overdue is kept, since an extension may outlast it.
    while ((this.#taken[1]?.until ?? Infinity) <= now) this.#taken.shift();
    const lapsed = new Ranges(this.#held.within(0, overdue));
    if (this.#aheadUntil <= now)
      for (const { start, end } of this.#held.within(this.#seen, Infinity)) lapsed.add(start, end);
    const deadlines = [this.#aheadUntil, ...this.#taken.slice(0, 2).map(({ until }) => until)];
    for (const [tag, until] of this.#extended) {
      if (until <= now) continue;
      lapsed.delete(tag);
      deadlines.push(until);
    }
    this.#alarm.set(deadlines.reduce((first, at) => (at > now ? Math.min(first, at) : first), Infinity));
    if (lapsed.size > 0) this.#lapse([...lapsed]);
  }
}
