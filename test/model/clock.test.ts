import { expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../src/model/clock.js";

const DAY_MS = 86_400_000;

test("a timer longer than the 24.8 days that Node can wait fires on time", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const task = vi.fn();
  systemClock.after(60 * DAY_MS, task);
  vi.advanceTimersByTime(60 * DAY_MS - 1);
  expect(task).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(task).toHaveBeenCalledOnce();
});
