import type { Cancel, Clock } from "../model/clock.js";
import type { Totals } from "../store/totals.js";
import type { Lane } from "./lane.js";

/** Removes what has expired from the head of a lane. Returns when the new head will, if it has been read and does. */
export type Sweep = () => number | undefined;

const SWEEP_MS = 1000;

/** Also how often the steady time is saved, which bounds what a step of the wall clock can add to it. */
const LONGEST_REST_MS = 60_000;

/**
 * Sweeps the lanes that hold messages with a time to live. It only keeps depths and disks honest: what has expired
 * is never delivered or sent on, swept or not.
 */
export class Expiry {
  readonly #clock: Clock;
  readonly #totals: Totals;
  readonly #lanes = new Map<Lane, { readonly sweep: Sweep; dueAt: number }>();
  #cancel: Cancel | undefined;
  #savedAt: number;

  constructor(clock: Clock, totals: Totals) {
    this.#clock = clock;
    this.#totals = totals;
    this.#savedAt = clock.now();
  }

  /** Sweeps the lane until it is empty. A later `sweep` takes the place of an earlier one. */
  watch(lane: Lane, sweep: Sweep): void {
    this.#lanes.set(lane, { sweep, dueAt: 0 });
    this.#schedule();
  }

  #schedule(): void {
    this.#cancel ??= this.#clock.after(SWEEP_MS, () => this.#sweepAll());
  }

  #sweepAll(): void {
    const now = this.#clock.now();
    this.#cancel = undefined;
    for (const [lane, watched] of this.#lanes) {
      if (lane.depth === 0) this.#lanes.delete(lane);
      else if (now >= watched.dueAt) watched.dueAt = Math.min(watched.sweep() ?? now, now + LONGEST_REST_MS);
    }
    if (this.#lanes.size === 0) return;
    if (now - this.#savedAt >= LONGEST_REST_MS) {
      this.#savedAt = now;
      this.#totals.save();
    }
    this.#schedule();
  }
}
