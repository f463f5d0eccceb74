import type { Clock } from "../model/clock.js";
import { MAX_DELAY_MS } from "../model/limits.js";
import { readMoment } from "../model/moment.js";
import { quote } from "../model/text.js";
import { formatDuration, parseDuration } from "../model/units.js";
import { badArgument, checkLifetime } from "./arguments.js";
import type { Instructions, SendOptions } from "./label.js";

/** When a message that is sent now falls due and expires, by the monotonic clock. */
export function timesOf(
  { ttl, delay, deliverAt }: SendOptions,
  clock: Clock,
): Pick<Instructions, "dueAt" | "expiresAt"> {
  if (delay !== undefined && deliverAt !== undefined)
    throw badArgument("A message has a delay or a time to be delivered at. Give one or the other.");
  // The wall clock is read first, so that a pause between the two readings makes the message late and not early.
  const delayMs =
    deliverAt === undefined ? millisecondsOf(delay ?? 0) : Math.max(0, parseMoment(deliverAt) - clock.wall());
  if (delayMs > MAX_DELAY_MS)
    throw badArgument(`A message can wait for at most ${formatDuration(MAX_DELAY_MS)}.`);
  const lifeMs = ttl === undefined ? Infinity : checkLifetime(ttl, "ttl");
  if (lifeMs <= delayMs) {
    const times = `A message with a ttl of ${formatDuration(lifeMs)} would expire before it is due, in ${formatDuration(delayMs)}`;
    throw badArgument(`${times}. Both count from now, so give a longer ttl.`);
  }
  const now = clock.now();
  return {
    dueAt: delayMs > 0 ? now + delayMs : undefined,
    expiresAt: ttl === undefined ? undefined : now + lifeMs,
  };
}

/** In milliseconds since 1970. */
function parseMoment(moment: Date | string | number): number {
  const ms =
    moment instanceof Date ? moment.getTime() : typeof moment === "string" ? readMoment(moment) : moment;
  if (Number.isFinite(ms)) return ms;
  throw badArgument(
    `${quote(String(moment))} is not a time. Write a date and a time with its offset, such as 2030-01-31T09:00Z or 2030-01-31T10:00+01:00.`,
  );
}

function millisecondsOf(delay: string | number): number {
  const ms = typeof delay === "string" ? parseDuration(delay) : delay;
  if (typeof ms === "number" && ms >= 0) return ms;
  throw badArgument(
    `delay must be a duration such as "30s", or a number of milliseconds, not ${quote(String(delay))}.`,
  );
}
