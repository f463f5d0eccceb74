import type { TotalsRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Clock } from "../model/clock.js";

/** A wall clock that says a node was off for longer than this is taken to be wrong. */
const LONGEST_PLAUSIBLE_ABSENCE_MS = 366 * 24 * 3_600_000;

/**
 * A monotonic clock that goes on from run to run, so that a stored message can say when it expires. Only the wall
 * clock knows how long the node was off, and that time counts if it is plausible.
 *
 * A store that has no time begins with the wall clock's. One whose record of it was damaged is then about right.
 */
export function steadyClock(clock: Clock, { steadyMs, wallMs }: TotalsRecord): Clock {
  const absenceMs =
    steadyMs === 0n ? Math.max(0, clock.wall() - Number(wallMs)) : plausibleMsSince(clock, Number(wallMs));
  // All rounding is down, so that nothing that waits for a time comes before it.
  const offsetMs = Math.floor(Number(steadyMs) + absenceMs - clock.now());
  return {
    now: () => clock.now() + offsetMs,
    wall: () => clock.wall(),
    after: (ms, task) => clock.after(ms, task),
    soon: (task) => clock.soon(task),
  };
}

/** How long ago that was by the wall clock, or 0 if the answer cannot be believed. */
export function plausibleMsSince(clock: Clock, wallMs: number): number {
  const absenceMs = clock.wall() - wallMs;
  return absenceMs > 0 && absenceMs <= LONGEST_PLAUSIBLE_ABSENCE_MS ? absenceMs : 0;
}
