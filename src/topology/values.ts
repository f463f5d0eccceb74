import * as z from "zod";
import { HopmqError } from "../model/errors.js";
import { parseEndpoint } from "../model/endpoint.js";
import { isNodePattern } from "../model/node-pattern.js";
import { quote, withCommas } from "../model/text.js";
import { parsePattern } from "../model/topic.js";
import { formatDuration, formatSize, parseDuration, parseSize } from "../model/units.js";

/** The schema of one scalar, which reaches it as the text that was written. */
type Value<T> = z.ZodType<T, string>;

/**
 * `parse` throws a HopmqError of two sentences: the mistake, then the remedy. `forEditors` is the JSON Schema
 * of the value, for an editor takes `true` and `001` to be other things than text.
 */
export function value<T>(parse: (text: string) => T, forEditors: z.core.GlobalMeta = {}): Value<T> {
  return z
    .string()
    .transform((text, context) => {
      try {
        return parse(text);
      } catch (error) {
        if (!(error instanceof HopmqError)) throw error;
        context.addIssue(error.message);
        return z.NEVER;
      }
    })
    .meta(forEditors);
}

export const TEXT_OR_NUMBER = { type: ["string", "number"] };

/** The lists that make sense with nothing in them. */
export const MAY_BE_EMPTY = z.registry();

export const endpoint = value(parseEndpoint);

export const flag = value(
  (text) => {
    if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
    throw refuse(text, "is neither true nor false. Write one of those.");
  },
  { type: "boolean" },
);

export function choice<const Word extends string>(...words: Word[]): Value<Word> {
  return value(
    (text) => {
      const word = words.find((candidate) => candidate === text);
      if (word === undefined)
        throw refuse(text, `is not one of the choices. Write one of ${words.join(", ")}.`);
      return word;
    },
    { enum: words },
  );
}

export function wholeNumber(most = Number.MAX_SAFE_INTEGER, least = 1): Value<number> {
  const bounds =
    most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${withCommas(most)}`;
  return value(
    (text) => {
      const number = /^\d[\d_]*(\.0)?(e\+?\d+)?$/i.test(text) ? Number(text.replaceAll("_", "")) : NaN;
      if (number >= least && number <= most) return number;
      throw refuse(text, `is not a whole number ${bounds}. Write one, without commas.`);
    },
    { type: "integer", minimum: least, maximum: most },
  );
}

export function size(mostBytes = Infinity): Value<number> {
  return value((text) => {
    const bytes = parseSize(text);
    if (bytes < 1) throw refuse(text, "leaves no room at all. Raise it, or leave the key out.");
    if (bytes > mostBytes) throw refuse(text, `is too large. Write ${formatSize(mostBytes)} or less.`);
    return bytes;
  }, TEXT_OR_NUMBER);
}

export function duration(leastMs: number, mostMs: number): Value<number> {
  return value((text) => {
    const ms = parseDuration(text);
    if (ms >= leastMs && ms <= mostMs) return ms;
    throw refuse(
      text,
      `is out of range. Write a duration from ${formatDuration(leastMs)} to ${formatDuration(mostMs)}.`,
    );
  });
}

/** In bytes a second. The B must be a capital, since a line is sold in Mb/s, which is eight times less. */
export const rate = value((text) => {
  const bytes = /B ?\/ ?s$/.test(text) ? parseSize(text.slice(0, text.lastIndexOf("/"))) : 0;
  if (bytes >= 1) return bytes;
  throw refuse(text, "is not a rate. Write bytes a second, such as 256KiB/s or 2MB/s.");
});

export const nodePattern = value((text) => {
  const pattern = text.normalize("NFC");
  if (isNodePattern(pattern)) return pattern;
  throw refuse(
    text,
    'is neither a node name nor a pattern. Write a name such as hq, or a pattern such as "store-*".',
  );
});

/** Throws unless the text is a pattern of topics once a name stands for each `placeholder`. */
export function checkTopicPattern(text: string, placeholder: string | RegExp): void {
  try {
    parsePattern(text.replaceAll(placeholder, "n"));
  } catch {
    // This fails too, and quotes what was written.
    parsePattern(text);
  }
}

export function refuse(text: string, why: string): HopmqError {
  return new HopmqError("BAD_TOPOLOGY", `${quote(text)} ${why}`);
}
