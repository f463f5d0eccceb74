import { Cron } from "croner";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";

/** The first due time after a moment, if there is one. Both are milliseconds since 1970. */
export type Recurrence = (afterMs: number) => number | undefined;

export const DEFAULT_TIMEZONE = "UTC";

/** Due times are whole seconds. */
const RESOLUTION_MS = 1000;

/** Keeps out dates, which croner would take for a single due time. */
const CRON = /^[\w\s*?,/#+@-]+$/;

/** Any moment will do from which every pattern that has no year comes round. */
const SOME_MOMENT_MS = Date.UTC(2000, 0);

export function checkTimezone(timeZone: string): string {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(timeZone)} is not a time zone. Write one such as Europe/Paris.`,
    );
  }
}

export function parseRecurrence(pattern: string, timezone: string): Recurrence {
  const zone = checkTimezone(timezone) === "UTC" ? { utcOffset: 0 } : { timezone };
  const cron = parseCron(pattern, zone);
  const recurrence: Recurrence = (afterMs) => cron.nextRun(new Date(afterMs))?.getTime();
  if (recurrence(SOME_MOMENT_MS) !== undefined) return recurrence;
  throw new HopmqError("BAD_ARGUMENT", `${quote(pattern)} is never due. Check its day and its month.`);
}

/** The last due time from `firstMs`, which is one, up to `nowMs`. There may be years of seconds between them. */
export function lastDue(recurrence: Recurrence, firstMs: number, nowMs: number): number {
  if ((recurrence(firstMs) ?? Infinity) > nowMs) return firstMs;
  let [last, bound] = [firstMs, nowMs];
  while (bound - last >= RESOLUTION_MS) {
    const middle = Math.floor((last + bound) / 2);
    const next = recurrence(middle) ?? Infinity;
    if (next <= nowMs) last = next;
    else bound = middle;
  }
  return last;
}

function parseCron(pattern: string, zone: { utcOffset: number } | { timezone: string }): Cron {
  try {
    // With this rule "30 2,14 * * *" is two times of day, and keeps both when the clocks change.
    if (CRON.test(pattern))
      return new Cron(pattern, { ...zone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" });
  } catch {
    // Its messages speak of its own options.
  }
  throw new HopmqError(
    "BAD_ARGUMENT",
    `${quote(pattern)} is not a cron pattern. ` +
      'Write minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7), such as "30 2 * * *".',
  );
}
