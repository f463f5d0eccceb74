// The library is called from plain JavaScript too, so it trusts no type.
import { HopmqError } from "../model/errors.js";
import { MAX_CLIENT_HEARTBEAT_MS, MAX_TTL_MS, MIN_CLIENT_HEARTBEAT_MS } from "../model/limits.js";
import { didYouMean, quote, withCommas } from "../model/text.js";
import { formatDuration, parseDuration } from "../model/units.js";

/** Refuses an option that `method` does not have. To ignore it would be to break a promise in silence. */
export function checkOptions(options: unknown, known: readonly string[], method: string): void {
  if (!isRecord(options)) throw badArgument(`The options of ${method}() must be an object.`);
  for (const name in options) {
    if (known.includes(name) || options[name] === undefined) continue;
    const remedy = known.length === 0 ? " It takes none." : ` It takes ${known.join(", ")}.`;
    throw badArgument(`${method}() has no option ${quote(name)}.${didYouMean(name, known) || remedy}`);
  }
}

export function checkText(value: unknown, what: string): string {
  if (typeof value === "string") return value;
  throw badArgument(`${what} must be a string, not ${value === null ? "null" : typeof value}.`);
}

export function checkWhole(
  value: number,
  what: string,
  least: number,
  most = Number.MAX_SAFE_INTEGER,
): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  const upTo = most === Number.MAX_SAFE_INTEGER ? "up" : `to ${withCommas(most)}`;
  const given = typeof value === "number" ? value : quote(String(value));
  throw badArgument(`${what} must be a whole number from ${least} ${upTo}, not ${given}.`);
}

/** A time to wait, in milliseconds. */
export function checkDelay(value: string | number, what: string): number {
  return checkLifetime(value, what, 0);
}

export function checkHeartbeat(value: string | number): number {
  return Math.round(checkLifetime(value, "heartbeat", MIN_CLIENT_HEARTBEAT_MS, MAX_CLIENT_HEARTBEAT_MS));
}

/** A time to live, in milliseconds. */
export function checkLifetime(
  value: string | number,
  what: string,
  leastMs = 1,
  mostMs = MAX_TTL_MS,
): number {
  const ms = typeof value === "string" ? parseDuration(value) : value;
  if (typeof ms === "number" && ms >= leastMs && ms <= mostMs) return ms;
  const bounds = `from ${leastMs}ms to ${formatDuration(mostMs)}, such as "30s", or a number of milliseconds`;
  throw badArgument(`${what} must be a duration ${bounds}, not ${quote(String(value))}.`);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !(Symbol.iterator in value);
}

export function badArgument(message: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", message);
}
