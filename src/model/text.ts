/** Control characters, line separators and the marks that reverse the direction of text. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

const QUOTED_LENGTH = 140;

/** Makes outside text safe for a terminal or a log line: it can neither move the cursor nor break the line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Outside text as it appears in an error message: quoted, printable, short and with no password. */
export function quote(text: string): string {
  const safe = withoutPassword(text);
  return `"${printable(safe.slice(0, QUOTED_LENGTH))}${safe.length > QUOTED_LENGTH ? "…" : ""}"`;
}

/** A database's URL may be written where something else belongs, and an error would then repeat it. */
export function withoutPassword(text: string): string {
  const user = /:\/\/[^:/@\s]*:/.exec(text);
  const [start, end] = [user ? user.index + user[0].length : Infinity, text.lastIndexOf("@")];
  return start < end ? `${text.slice(0, start)}***${text.slice(end)}` : text;
}

/** `plural(1, "message")` is "1 message", `plural(1200, "message")` is "1,200 messages". */
export function plural(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Written out because the first use of `Intl` adds tens of milliseconds to a short command. */
export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** " Did you mean hq?" when a candidate is within a typing slip of `word`, else "". */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.floor(word.length / 3) + 1) + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= bestDistance) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best === undefined ? "" : ` Did you mean ${best}?`;
}

function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 0; row < a.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < b.length; column++) {
      const replace = (above[column] ?? 0) + (a[row] === b[column] ? 0 : 1);
      current.push(Math.min(replace, (above[column + 1] ?? 0) + 1, (current[column] ?? 0) + 1));
    }
    above = current;
  }
  return above[b.length] ?? 0;
}

/** Text pasted from a web page has spaces that only look plain. Those within quotes are meant, and stay. */
export function withPlainSpaces(code: string): string {
  return code.replace(/"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|(\p{Zs})/gu, (match, space) =>
    space ? " " : match,
  );
}

/** "a", "a and b", "a, b, c and 297 more". */
export function someOf(names: readonly string[]): string {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${withCommas(names.length - 3)} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}
