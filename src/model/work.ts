import type { Clock } from "./clock.js";

/** A computation that may be long. It yields what each piece has cost, in steps of a few microseconds. */
export type Work<Result> = Generator<number, Result, undefined>;

/** Some milliseconds. Counting steps and not time keeps a simulated run repeatable. */
const STEPS_PER_SLICE = 4000;

/** Does work a slice at a time, so that heartbeats, consumers and links go on meanwhile. */
export class Slicer<Key extends object, Result extends object> {
  readonly #clock: Clock;
  readonly #begun = new WeakMap<Key, Work<Result>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Carries on with the work for `key`. If undefined, it is not finished: ask again from `wake`. */
  advance(key: Key, begin: () => Work<Result>, wake: () => void): Result | undefined {
    const work = this.#begun.get(key) ?? begin();
    this.#begun.delete(key);
    for (let steps = 0; steps < STEPS_PER_SLICE;) {
      const piece = work.next();
      if (piece.done) return piece.value;
      steps += piece.value;
    }
    this.#begun.set(key, work);
    this.#clock.soon(wake);
    return undefined;
  }
}
