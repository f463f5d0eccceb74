import { failureOf } from "./api.js";
import type { Failure } from "./api.js";

const PAUSE_MS = 2000;

/** Runs `task` now, and again after each pause, until the result is called. A tab that nobody sees asks for nothing. */
export function poll(task: () => Promise<void>, done: (failure: Failure | undefined) => void): () => void {
  let stopped = false;
  const round = async (): Promise<void> => {
    if (stopped) return;
    const failure = await task().then(() => undefined, failureOf);
    if (stopped) return;
    done(failure);
    // A hidden tab gets no frames.
    setTimeout(() => requestAnimationFrame(() => void round()), PAUSE_MS);
  };
  void round();
  return () => void (stopped = true);
}
