// Parsers for the values of options.
import { InvalidArgumentError } from "commander";
import { withCommas } from "../../model/text.js";
import { formatDuration, parseDuration } from "../../model/units.js";

/** Digits may be grouped, as in 1,000,000 or 1_000_000. */
export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const number = /^(\d+|\d{1,3}([,_]\d{3})+)$/.test(text) ? Number(text.replace(/[,_]/g, "")) : NaN;
    if (number >= least && number <= most) return number;
    const range = most === Number.MAX_SAFE_INTEGER ? "up" : `to ${withCommas(most)}`;
    throw new InvalidArgumentError(`Write a whole number from ${least} ${range}.`);
  };
}

/** For an option that may be repeated, each time with a NAME=VALUE. */
export function addHeader(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write NAME=VALUE, such as -H till=4.");
  const name = text.slice(0, equals);
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError("Give each header once.");
  return { ...earlier, [name]: text.slice(equals + 1) };
}

export function durationWithin(leastMs: number, mostMs: number): (text: string) => number {
  return (text) => {
    const ms = parseDuration(text);
    if (ms >= leastMs && ms <= mostMs) return ms;
    throw new InvalidArgumentError(
      `Write a duration from ${formatDuration(leastMs)} to ${formatDuration(mostMs)}.`,
    );
  };
}

/** For an option that may be repeated. */
export function another(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
