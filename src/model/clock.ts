export type Cancel = () => void;

/** All that the code knows of time. It is passed in, so that a simulator can supply its own. */
export interface Clock {
  /** Milliseconds on the monotonic clock. Every timer and every duration uses this one. */
  now(): number;
  /** Milliseconds since 1970. It may be wrong and it may jump, so it only ever labels things. */
  wall(): number;
  after(ms: number, task: () => void): Cancel;
  /** Runs `task` once the input that is already waiting has been handled. */
  soon(task: () => void): void;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  after(ms, task) {
    let timer: NodeJS.Timeout;
    const wait = (leftMs: number): void => {
      timer =
        leftMs > LONGEST_TIMER_MS
          ? setTimeout(wait, LONGEST_TIMER_MS, leftMs - LONGEST_TIMER_MS)
          : setTimeout(task, Math.max(0, leftMs));
    };
    wait(ms);
    return () => clearTimeout(timer);
  },
  soon: (task) => void setImmediate(task),
};

/** The wall clock as records and frames have it: whole, and not before 1970. */
export function timestamp(clock: Clock): number {
  return Math.max(0, Math.floor(clock.wall()));
}

/** Runs `task` every `ms` until cancelled, which the task itself may do. */
export function every(clock: Clock, ms: number, task: () => void): Cancel {
  const tick = (): void => {
    cancel = clock.after(ms, tick);
    task();
  };
  let cancel = clock.after(ms, tick);
  return () => cancel();
}

/** Returns a function that runs `task` soon: once, however often it is called meanwhile. */
export function coalesce(clock: Clock, task: () => void): () => void {
  let due = false;
  const run = (): void => {
    due = false;
    task();
  };
  return () => {
    if (due) return;
    due = true;
    clock.soon(run);
  };
}
