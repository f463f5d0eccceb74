import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/model/clock.js";

/** A clock that stands still until it is told to `pass` some time. */
export function steppedClock(): Clock & { pass(ms: number): Promise<void> } {
  const timers = new Set<{ dueMs: number; task: () => void }>();
  let nowMs = 0;
  const after = (ms: number, task: () => void) => {
    const timer = { dueMs: nowMs + Math.max(0, ms), task };
    timers.add(timer);
    return () => void timers.delete(timer);
  };
  return {
    now: () => nowMs,
    wall: () => nowMs,
    after,
    soon: (task) => void after(0, task),
    async pass(ms) {
      const endMs = nowMs + ms;
      for (;;) {
        await setImmediate();
        const [next] = [...timers].sort((a, b) => a.dueMs - b.dueMs);
        if (!next || next.dueMs > endMs) break;
        timers.delete(next);
        nowMs = next.dueMs;
        next.task();
      }
      nowMs = endMs;
    },
  };
}
