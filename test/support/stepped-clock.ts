import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/model/clock.js";
import { partitionPoint } from "../../src/model/sorted.js";

/** A clock that stands still until it is told to `pass` some time. */
export function steppedClock(): Clock & { pass(ms: number): Promise<void> } {
  /** The soonest last. A node at its limit of lanes has 50,000. */
  const timers: { dueMs: number; task: (() => void) | undefined }[] = [];
  let nowMs = 0;
  const after = (ms: number, task: () => void) => {
    const timer: (typeof timers)[number] = { dueMs: nowMs + Math.max(0, ms), task };
    const place = partitionPoint(timers, ({ dueMs }) => dueMs > timer.dueMs);
    timers.splice(place, 0, timer);
    return () => void (timer.task = undefined);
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
        while (timers.length > 0 && !timers.at(-1)!.task) timers.pop();
        const next = timers.at(-1);
        if (!next?.task || next.dueMs > endMs) break;
        timers.pop();
        nowMs = next.dueMs;
        next.task();
      }
      nowMs = endMs;
    },
  };
}
