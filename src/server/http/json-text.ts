// A value that passes through as a body keeps its text. JSON.parse would round 9007199254740993, and turn 1.10 into 1.1.
import { isUtf8 } from "node:buffer";
import { badArgument } from "../../client/arguments.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import { MAX_FIELDS } from "../../model/limits.js";
import { printable, withCommas } from "../../model/text.js";

/** The text of a body that has to be JSON. */
export function jsonTextOf(body: Buffer): string {
  if (!isUtf8(body)) throw badArgument("The body is not UTF-8, as JSON has to be.");
  const text = body.toString().trim();
  try {
    JSON.parse(text);
  } catch (error) {
    throw badArgument(`The body is not JSON: ${printable(messageOf(error))}.`);
  }
  return text;
}

/** The text of each member of an object, by name. `text` is valid JSON, and `what` names it for an error. */
export function membersOf(text: string, what: string): Map<string, string> {
  if (!text.startsWith("{")) throw badArgument(`${what} must be a JSON object.`);
  const members = new Map<string, string>();
  const parts = partsOf(text);
  for (let index = 0; index < parts.length; index += 2)
    members.set(JSON.parse(parts[index] ?? "") as string, parts[index + 1] ?? "");
  return members;
}

export function itemsOf(text: string, what: string): string[] {
  if (!text.startsWith("[")) throw badArgument(`${what} must be a JSON array.`);
  return partsOf(text);
}

export function valuesOf(members: ReadonlyMap<string, string>): Record<string, unknown> {
  return Object.fromEntries(Array.from(members, ([name, text]) => [name, JSON.parse(text)]));
}

/** Refuses what Buffer would read as something else in silence. */
export function fromBase64(value: unknown, what: string): Buffer {
  const bytes = Buffer.from(String(value), "base64");
  if (typeof value === "string" && bytes.toString("base64").replace(/=?=$/, "") === value.replace(/=?=$/, ""))
    return bytes;
  throw badArgument(`${what} must be a string of Base64.`);
}

/** What lies between the commas and colons of the outermost brackets. */
function partsOf(text: string): string[] {
  const parts: string[] = [];
  let [depth, start, isInString] = [0, 1, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") depth--;
    else if (depth === 1 && (character === "," || character === ":")) {
      if (parts.push(text.slice(start, at).trim()) > MAX_FIELDS)
        throw new HopmqError(
          "TOO_LARGE",
          `The JSON has more than ${withCommas(MAX_FIELDS)} parts. Send fewer.`,
        );
      start = at + 1;
    }
  }
  const last = text.slice(start, -1).trim();
  return last === "" ? parts : [...parts, last];
}
