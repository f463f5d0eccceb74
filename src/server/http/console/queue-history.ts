import { every } from "../../../model/clock.js";
import type { Cancel, Clock } from "../../../model/clock.js";
import { HopmqError } from "../../../model/errors.js";
import { TEMPORARY_PREFIX } from "../../../model/names.js";
import { depthOf } from "../../../node/manage-queues.js";
import type { Queue } from "../../../queues/queues.js";
import { HISTORY_SAMPLE_MS, MAX_HISTORY_QUEUES, MAX_HISTORY_SAMPLES } from "../limits.js";

/** Its time is by the monotonic clock, or in an answer its age. */
type Sample = readonly [ms: number, depth: number, entered: number, acknowledged: number];

/** The last hour of a node's queues, in memory, so that the console has graphs from the moment that it is opened. */
export class QueueHistory {
  readonly #clock: Clock;
  #samples = new Map<string, Sample[]>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  follow(queues: () => Iterable<Queue>): Cancel {
    return every(this.#clock, HISTORY_SAMPLE_MS, () => {
      try {
        this.#sample([...queues()]);
      } catch (error) {
        // Between runs there is nothing to see.
        if (!(error instanceof HopmqError)) throw error;
      }
    });
  }

  /** Oldest first. */
  get queues(): { name: string; samples: Sample[] }[] {
    const now = this.#clock.now();
    return Array.from(this.#samples, ([name, samples]) => ({
      name,
      samples: samples.map(([ms, ...figures]) => [Math.round(now - ms), ...figures]),
    }));
  }

  /** If there are too many, it keeps the deepest, and then the busiest. */
  #sample(queues: readonly Queue[]): void {
    const now = this.#clock.now();
    const chosen = queues
      .filter(({ name }) => !name.startsWith(TEMPORARY_PREFIX))
      .map((queue) => ({ name: queue.name, depth: depthOf(queue), tally: queue.tally }))
      .sort((a, b) => b.depth - a.depth || b.tally.entered - a.tally.entered)
      .slice(0, MAX_HISTORY_QUEUES);
    this.#samples = new Map(
      chosen.map(({ name, depth, tally }) => {
        const earlier = this.#samples.get(name)?.slice(1 - MAX_HISTORY_SAMPLES) ?? [];
        return [name, [...earlier, [now, depth, tally.entered, tally.acknowledged]]];
      }),
    );
  }
}
