import type { Clock } from "../model/clock.js";
import type { Arrival, Reason } from "./entry.js";

/**
 * The times that messages have in the queue that they are entering. Their age there counts from when they are due, and
 * they wait for no longer than they live.
 */
export function withQueueTimes(arrival: Arrival, maxAgeMs: number, clock: Clock): Arrival {
  const { header } = arrival;
  if (header.dueAt === undefined && maxAgeMs === Infinity) return arrival;
  const now = clock.now();
  const endsAt = Math.min(header.expiresAt ?? Infinity, Math.max(now, header.dueAt ?? now) + maxAgeMs);
  const dueAt = header.dueAt === undefined ? undefined : Math.min(header.dueAt, endsAt);
  return { ...arrival, header: { ...header, dueAt, expiresAt: endsAt < Infinity ? endsAt : undefined } };
}

export function expiredIn(queue: string): Reason {
  return { code: "EXPIRED", message: `It expired in ${queue}, before any consumer had acknowledged it.` };
}
