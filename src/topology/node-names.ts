import { MAX_ADDRESS_LENGTH } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { withCommas } from "../model/text.js";
import { MAX_NODES } from "./limits.js";
import { refuse } from "./values.js";

/** A node name, or a range of them. It is expanded only on demand, once its `count` is known to be bearable. */
export interface NodeNames {
  readonly text: string;
  readonly isRange: boolean;
  readonly count: number;
  /** Only the longest of them is known to be a valid name. */
  expand(): string[];
}

/** What may stand at one position of a name. */
interface Choices {
  readonly count: number;
  readonly longest: string;
  at(index: number): string;
}

const NUMBERS = /^\s*(\d{1,15})\s*\.\.\s*(\d{1,15})\s*$/;

/** Reads `hq`, `store-{001..300}`, `{north,east}` or `{uk,fr}-{1..9}`. */
export function parseNodeNames(text: string): NodeNames {
  if (!text.includes("{") || text.length > MAX_ADDRESS_LENGTH) {
    const name = parseName(text, "node");
    return { text: name, isRange: false, count: 1, expand: () => [name] };
  }

  // Splitting on a capture leaves what was inside the braces at the odd positions.
  const parts = text
    .split(/\{([^{}]*)\}/)
    .map((part, at) => (at % 2 === 0 ? oneOf([part]) : readBraces(part, text)));
  const count = parts.reduce((product, part) => product * part.count, 1);
  if (count > MAX_NODES) throw refuse(text, `names more than ${withCommas(MAX_NODES)} nodes. Narrow it.`);
  parseName(parts.map((part) => part.longest).join(""), "node");

  const expand = (): string[] =>
    parts
      .reduce(
        (heads, part) =>
          heads.flatMap((head) => Array.from({ length: part.count }, (_, index) => head + part.at(index))),
        [""],
      )
      .map((name) => name.normalize("NFC"));
  return { text, isRange: true, count, expand };
}

function readBraces(inside: string, text: string): Choices {
  const [, first, last] = NUMBERS.exec(inside) ?? [];
  if (first !== undefined && last !== undefined) {
    const count = Number(last) - Number(first) + 1;
    if (count < 1) throw refuse(text, "counts downwards. Put the lower number first.");
    const at = (index: number): string => String(Number(first) + index).padStart(first.length, "0");
    return { count, longest: at(count - 1), at };
  }

  const words = inside.split(",").map((word) => word.trim());
  if (words.length < 2 || words.some((word) => word === "" || word.includes(".."))) {
    throw refuse(text, "is not a range. Write numbers as {001..300}, or words as {north,east}.");
  }
  return oneOf(words);
}

function oneOf(words: readonly string[]): Choices {
  const longest = words.reduce((a, b) => (b.length > a.length ? b : a));
  return { count: words.length, longest, at: (index) => words[index] ?? "" };
}
