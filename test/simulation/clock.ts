import type { Cancel, Clock } from "../../src/model/clock.js";
import { partitionPoint } from "../../src/model/sorted.js";

interface Timer {
  readonly dueMs: number;
  task: (() => void) | undefined;
}

const EPOCH_MS = Date.UTC(2030, 0, 1);

/** More than this without time moving is a loop that a real node would spin in. */
const MAX_EVENTS_AT_ONE_INSTANT = 1_000_000;

/** Between these, the real event loop gets a turn, so that the test runner stays alive. */
const EVENTS_PER_TURN = 20_000;

/** Time that jumps from one event to the next. All promise jobs that an event causes run before the next one. */
export class SimulatedClock implements Clock {
  /** The next to fire comes last. Timers that are due together fire in the order in which they were set. */
  readonly #timers: Timer[] = [];
  #nowMs = 0;

  now(): number {
    return this.#nowMs;
  }

  wall(): number {
    return EPOCH_MS + this.#nowMs;
  }

  after(ms: number, task: () => void): Cancel {
    const timer: Timer = { dueMs: this.#nowMs + Math.max(0, ms), task };
    const index = partitionPoint(this.#timers, ({ dueMs }) => dueMs > timer.dueMs);
    this.#timers.splice(index, 0, timer);
    return () => void (timer.task = undefined);
  }

  soon(task: () => void): void {
    this.after(0, task);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Lets time run until `work` settles. Rejects if an event throws, or after `limitMs` of simulated time. */
  run<Result>(work: Promise<Result>, limitMs: number): Promise<Result> {
    const endMs = this.#nowMs + limitMs;
    let settled = false;
    let events = 0;
    let eventsAtInstant = 0;
    return new Promise((resolve, reject) => {
      const step = (): void => {
        if (settled) return;
        try {
          const timer = this.#next();
          if (!timer || timer.dueMs > endMs) throw new Error(`Still waiting after ${limitMs / 1000} s.`);
          eventsAtInstant = timer.dueMs === this.#nowMs ? eventsAtInstant + 1 : 0;
          if (eventsAtInstant > MAX_EVENTS_AT_ONE_INSTANT)
            throw new Error("Events loop, and no time passes.");
          this.#nowMs = timer.dueMs;
          timer.task?.();
        } catch (error) {
          return reject(error);
        }
        if (++events % EVENTS_PER_TURN === 0) setImmediate(step);
        else afterPromiseJobs(step);
      };
      void work.then(resolve, reject).finally(() => (settled = true));
      afterPromiseJobs(step);
    });
  }

  #next(): Timer | undefined {
    let timer = this.#timers.pop();
    while (timer && !timer.task) timer = this.#timers.pop();
    return timer;
  }
}

const RESOLVED = Promise.resolve();

/** Node runs a tick that a promise job has asked for only once there are no promise jobs left. */
function afterPromiseJobs(task: () => void): void {
  void RESOLVED.then(() => process.nextTick(task));
}
