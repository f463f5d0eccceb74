// The library is called from plain JavaScript too, so it trusts no type.
import { HopmqError } from "../model/errors.js";
import { didYouMean, quote, withCommas } from "../model/text.js";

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

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !(Symbol.iterator in value);
}

export function badArgument(message: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", message);
}
