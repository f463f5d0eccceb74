import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import { MAX_TEMPLATE_LENGTH } from "./limits.js";

export type Headers = Readonly<Record<string, string>>;

/** What a template can say of a message. */
export interface Subject {
  /** Those of its topic or routing key. */
  readonly words: readonly string[];
  readonly headers: Headers;
}

/** How the result is spelt. */
export interface Spelling {
  readonly separator: string;
  /** Given each word and each header's value. */
  readonly clean?: (text: string) => string;
}

type Part = string | ((subject: Subject) => readonly string[]);

const HEADER_PREFIX = "header.";

/** Text with places for parts of a message: `{topic}`, `{2}`, `{2..}` and `{header.NAME}`. */
export class Template {
  readonly text: string;
  readonly #parts: readonly Part[];

  constructor(text: string) {
    if (text === "" || text.length > MAX_TEMPLATE_LENGTH)
      throw new HopmqError("BAD_ARGUMENT", `A template must have 1 to ${MAX_TEMPLATE_LENGTH} characters.`);
    this.text = text;
    this.#parts = text.split(/(\{[^{}]*\}|[{}])/).map((part, at) => (at % 2 === 0 ? part : parsePlace(part)));
  }

  /** Whether it is the same for every message. */
  get isFixed(): boolean {
    return this.#parts.length === 1;
  }

  /** Undefined if the message lacks something that it names. */
  fill(subject: Subject, { separator, clean }: Spelling): string | undefined {
    let text = "";
    for (const part of this.#parts) {
      if (typeof part === "string") {
        text += part;
        continue;
      }
      const values = part(subject);
      if (values.length === 0) return undefined;
      text += (clean ? values.map(clean) : values).join(separator);
    }
    return text;
  }

  /** With a plain word in each place, to see whether any message could make it valid. */
  get sample(): string {
    return this.#parts.map((part) => (typeof part === "string" ? part : "x")).join("");
  }
}

function parsePlace(written: string): Part {
  const place = written.slice(1, -1);
  if (place === "topic") return ({ words }) => words;
  const [, number, onwards] = /^([1-9]\d?)(\.\.)?$/.exec(place) ?? [];
  if (number) return ({ words }) => words.slice(Number(number) - 1, onwards ? undefined : Number(number));
  const name = place.startsWith(HEADER_PREFIX) ? place.slice(HEADER_PREFIX.length) : "";
  if (name !== "")
    return ({ headers }) => (Object.hasOwn(headers, name) && headers[name] ? [headers[name]] : []);
  throw new HopmqError(
    "BAD_ARGUMENT",
    `A template cannot have ${quote(written)}. Write {topic}, {2} for its second word, {2..} for the words from ` +
      "there on, or {header.NAME}.",
  );
}
