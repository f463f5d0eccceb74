import { isAlias, isMap, isScalar, LineCounter, parseDocument } from "yaml";
import type { Alias, ErrorCode, ParsedNode, YAMLMap, YAMLSeq } from "yaml";
import { MAX_NAME_LENGTH } from "../model/limits.js";
import { printable, quote, withCommas } from "../model/text.js";
import { MAX_ELEMENTS, MAX_NESTING } from "./limits.js";
import { type Place, type Problems, START_OF_FILE } from "./problems.js";

/** What the file says, and where. Every scalar is text, so that `001` and `no` stay as they were written. */
export type Element = Scalar | List | Mapping;

export interface Scalar {
  readonly kind: "scalar";
  readonly place: Place;
  readonly text: string;
}

interface List {
  readonly kind: "list";
  readonly place: Place;
  readonly items: readonly Element[];
}

interface Mapping {
  readonly kind: "mapping";
  readonly place: Place;
  readonly entries: readonly (readonly [key: Scalar, value: Element])[];
}

const QUOTE_IT = 'Put quotes round a value that has braces, brackets or "*", as in "store-{001..300}".';
const CHECK_SYNTAX = `Check the indentation, brackets and commas, and that a space follows each colon. ${QUOTE_IT}`;

/** For the errors where the parser's own words would not help. */
const SYNTAX_ADVICE: Partial<Record<ErrorCode, [message: string, remedy: string]>> = {
  TAB_AS_INDENT: ["This line is indented with a tab.", "Indent with spaces."],
  MULTIPLE_DOCS: ["A second YAML document begins here.", "Keep the topology in one, with no --- inside it."],
  RESOURCE_EXHAUSTION: [`This is nested more than ${MAX_NESTING} deep.`, "Check the brackets."],
};

/** The parser would blame the lines that follow these. */
const FOREIGN_LINES: [line: RegExp, message: string, remedy: string][] = [
  [/^```/m, "This line is a Markdown code fence.", "Delete the lines that begin with ```."],
  [/^[ \t]*\/[/*]/m, "This is not how a comment is written here.", 'Begin it with "#", or delete it.'],
];

/** Characters that come with text pasted from a web page. Quoted text and comments may hold anything. */
const STRAY =
  /"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'|(?<!\S)#.*|([\u00a0\u2007\u202f\u3000])|([‘’“”„«»\0\u200b\ufeff\ufffd])/g;

/** Reads YAML or JSON. It returns nothing when the text is too broken for the rest of it to be judged. */
export function parseElements(written: string, problems: Problems): Element | undefined {
  const strays: [offset: number, character: string][] = [];
  const text = written
    .replace(/^\ufeff+/, "")
    .replace(/\r\n?/g, "\n")
    .replace(STRAY, (match, space: string | undefined, stray: string | undefined, offset: number) => {
      if (stray !== undefined) strays.push([offset, stray]);
      return space === undefined ? match : " ";
    });

  const lines = new LineCounter();
  // The parser's own search for repeated keys takes quadratic time.
  const options = { schema: "failsafe", uniqueKeys: false, prettyErrors: false, lineCounter: lines } as const;
  const document = parseDocument(text, options);
  const placeAt = (offset: number): Place => {
    const { line, col } = lines.linePos(offset);
    return line === 0 ? START_OF_FILE : { line, column: col };
  };

  // The first fault on a line causes the others.
  const faultyLines = new Set<number>();
  const fault = (offset: number, message: string, remedy: string): void => {
    const place = placeAt(offset);
    if (!faultyLines.has(place.line)) problems.add(place, message, remedy);
    faultyLines.add(place.line);
  };
  for (const [offset, character] of strays) fault(offset, ...strayAdvice(character));
  for (const [line, ...advice] of FOREIGN_LINES) {
    const offset = text.search(line);
    if (offset >= 0) fault(offset, ...advice);
  }
  if (faultyLines.size > 0) return undefined;
  for (const { code, pos, message } of document.errors) {
    const unadvised = `This is not valid YAML or JSON: ${printable(message.slice(0, 200))}.`;
    fault(pos[0], ...(SYNTAX_ADVICE[code] ?? [unadvised, CHECK_SYNTAX]));
  }
  if (document.errors.length > 0) return undefined;
  return toElements(document.contents, placeAt, problems);
}

function strayAdvice(character: string): [message: string, remedy: string] {
  if (character === "\0" || character === "\ufffd")
    return ["This is not UTF-8 text.", "Save the file as UTF-8."];
  if (character === "\u200b" || character === "\ufeff")
    return ["There is an invisible character here.", "Delete it."];
  return [`${character} is a curly quote.`, 'Use straight quotes: ".'];
}

function toElements(
  root: ParsedNode | null,
  placeAt: (offset: number) => Place,
  problems: Problems,
): Element | undefined {
  const anchors = new Map<string, { element: Element; size: number }>();
  let size = 0;
  let broken = false;

  function giveUp(place: Place, message: string, remedy: string): Element {
    if (!broken) problems.add(place, message, remedy);
    broken = true;
    return { kind: "scalar", place, text: "" };
  }

  function convert(node: ParsedNode | null, near: Place, depth: number): Element {
    if (node === null || broken) return { kind: "scalar", place: near, text: "" };
    const place = placeAt(node.range[0]);
    if (depth > MAX_NESTING)
      return giveUp(place, `This is nested more than ${MAX_NESTING} deep.`, "Check the brackets.");
    if (node.tag !== undefined)
      problems.add(place, "This value has a YAML tag.", 'Remove the tag, which begins with "!".');

    const sizeBefore = size++;
    let element: Element;
    if (isAlias(node)) element = follow(node, place);
    else if (isScalar(node)) element = { kind: "scalar", place, text: node.source };
    else if (isMap(node)) element = convertMapping(node, place, depth);
    else element = convertList(node, place, depth);

    // A long text costs as much to read as many short ones.
    if (isScalar(node)) size += Math.floor(node.source.length / MAX_NAME_LENGTH);
    if (node.anchor !== undefined) anchors.set(node.anchor, { element, size: size - sizeBefore });
    if (size <= MAX_ELEMENTS) return element;
    return giveUp(
      place,
      `The file has more than ${withCommas(MAX_ELEMENTS)} keys and values, counting what its aliases stand for.`,
      "Use defaults and ranges in their place.",
    );
  }

  function follow({ source }: Alias, place: Place): Element {
    const anchor = anchors.get(source);
    if (!anchor)
      return giveUp(
        place,
        `${quote(`*${source}`)} is read as a YAML alias, and has no anchor before it.`,
        QUOTE_IT,
      );
    size += anchor.size;
    return anchor.element;
  }

  function convertList(node: YAMLSeq.Parsed, place: Place, depth: number): List {
    return { kind: "list", place, items: node.items.map((item) => convert(item, place, depth + 1)) };
  }

  function convertMapping(node: YAMLMap.Parsed, place: Place, depth: number): Mapping {
    const entries = new Map<string, readonly [Scalar, Element]>();
    for (const pair of node.items) {
      const key = convert(pair.key, place, depth + 1);
      const value = convert(pair.value, key.place, depth + 1);
      if (broken) break;
      if (key.kind !== "scalar") {
        problems.add(key.place, `This key is read as a ${key.kind}.`, QUOTE_IT);
        continue;
      }
      const name = key.text.normalize("NFC");
      const [first] = entries.get(name) ?? [];
      if (first)
        problems.add(
          key.place,
          `${quote(name)} is repeated from line ${first.place.line}.`,
          "Rename one, or merge the two.",
        );
      else entries.set(name, [key, value]);
    }
    return { kind: "mapping", place, entries: [...entries.values()] };
  }

  const element = convert(root, START_OF_FILE, 0);
  return broken ? undefined : element;
}
