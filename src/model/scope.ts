import type { Cancel, Clock } from "./clock.js";
import { toHopmqError } from "./errors.js";
import type { HopmqError } from "./errors.js";

/**
 * The lifetime of a group of parts that end together. Whatever calls back into them does so through the
 * scope, so nothing runs after the end, and a throw ends them all rather than leaving one half changed.
 */
export class Scope {
  /** Its timers are guarded, and are cancelled at the end. */
  readonly clock: Clock;
  readonly #cleanUps = new Set<(reason: HopmqError) => void>();
  #ended: HopmqError | undefined;

  constructor(clock: Clock) {
    this.clock = {
      now: () => clock.now(),
      wall: () => clock.wall(),
      soon: (task) => clock.soon(() => this.guard(task)),
      after: (ms, task) => {
        const cancel = clock.after(ms, () => {
          forget();
          this.guard(task);
        });
        const forget = this.onEnd(cancel);
        return () => {
          forget();
          cancel();
        };
      },
    };
  }

  /** Why the scope has ended, if it has. */
  get ended(): HopmqError | undefined {
    return this.#ended;
  }

  guard(task: () => void): void {
    if (this.#ended) return;
    try {
      task();
    } catch (error) {
      this.end(error);
    }
  }

  /** Hands the result of `work` to `then`, unless the scope has ended. A rejection ends it. */
  follow<T>(work: Promise<T>, then: (result: T) => void): void {
    work.then((result) => this.guard(() => then(result)), this.end);
  }

  onEnd(cleanUp: (reason: HopmqError) => void): Cancel {
    if (this.#ended) cleanUp(this.#ended);
    else this.#cleanUps.add(cleanUp);
    return () => void this.#cleanUps.delete(cleanUp);
  }

  readonly end = (reason: unknown): void => {
    if (this.#ended) return;
    const ended = toHopmqError(reason);
    this.#ended = ended;
    for (const cleanUp of this.#cleanUps) cleanUp(ended);
    this.#cleanUps.clear();
  };
}
