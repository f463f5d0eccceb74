import type { IntroduceResponse } from "../../gen/hopmq/v1/doctor_pb.js";
import type { Clock } from "../../model/clock.js";
import { EXAMINATION_MS, SYNC_SAMPLES } from "./limits.js";

/** A neighbour's clock, against this machine's. */
export interface ClockReading {
  readonly peer: string;
  readonly aheadMs: number;
  /** How far off that may be: half the round trip. */
  readonly errorMs: number;
}

/** To be called as the answer comes. `askedAt` is on the monotonic clock. */
export function readClock(clock: Clock, askedAt: number, { node, wallMs }: IntroduceResponse): ClockReading {
  const errorMs = (clock.now() - askedAt) / 2;
  return { peer: node, aheadMs: Number(wallMs) + errorMs - clock.wall(), errorMs };
}

/** How long `sync` usually takes, or Infinity if not one has ended in time. */
export async function timeSyncs(clock: Clock, sync: () => Promise<void>): Promise<number> {
  const timesMs: number[] = [];
  const deadline = clock.now() + EXAMINATION_MS;
  const sample = async (): Promise<void> => {
    while (timesMs.length < SYNC_SAMPLES && clock.now() < deadline) {
      const startedAt = clock.now();
      await sync();
      timesMs.push(clock.now() - startedAt);
    }
  };
  await inTime(clock, sample());
  return timesMs.toSorted((a, b) => a - b)[Math.floor(timesMs.length / 2)] ?? Infinity;
}

/** Gives nothing if the work outlasts an examination. What is being examined may well hang. */
export function inTime<Result>(clock: Clock, work: Promise<Result>): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(EXAMINATION_MS, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}
