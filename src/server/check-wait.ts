import { HopmqError } from "../model/errors.js";
import { formatDuration } from "../model/units.js";

/** For the time that an operator's call gives other nodes to answer. */
export function checkWait(waitMs: number, mostMs: number): number {
  if (waitMs <= mostMs) return waitMs;
  throw new HopmqError("BAD_ARGUMENT", `Wait for at most ${formatDuration(mostMs)}.`);
}
