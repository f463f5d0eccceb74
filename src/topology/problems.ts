import { HopmqError } from "../model/errors.js";
import { didYouMean, printable, quote } from "../model/text.js";
import { MAX_PROBLEMS } from "./limits.js";

/** A position in the file. Both count from 1. */
export interface Place {
  readonly line: number;
  readonly column: number;
}

export const START_OF_FILE: Place = { line: 1, column: 1 };

export interface Located<T> {
  readonly value: T;
  readonly place: Place;
}

/** One mistake in a topology file. `message` and `remedy` are whole sentences. */
export interface Problem extends Place {
  readonly file: string;
  readonly message: string;
  readonly remedy: string;
}

/** Gathers the mistakes of one file, so that its author can mend them all in one go. */
export class Problems {
  readonly file: string;
  readonly #byPlace = new Map<string, Problem>();
  #overflow: Problem | undefined;

  constructor(file: string) {
    this.file = file;
  }

  /** Keeps the first for each place: a range would repeat its mistake for every one of its nodes. */
  add(place: Place, message: string, remedy: string): void {
    if (!this.wants(place)) return;
    const problem = { file: this.file, line: place.line, column: place.column, message, remedy };
    if (this.#byPlace.size < MAX_PROBLEMS) this.#byPlace.set(keyOf(place), problem);
    else
      this.#overflow = { ...problem, message: "There are more mistakes.", remedy: "Mend those above first." };
  }

  /** Something is named that the file does not declare. */
  addUndeclared(
    kind: "node" | "list" | "rule",
    { value, place }: Located<string>,
    declared: Iterable<string>,
  ): void {
    const remedy = this.suggest(value, declared, `Declare it under ${kind}s.`);
    this.add(place, `There is no ${kind} ${quote(value)}.`, remedy);
  }

  /** What `read` makes of a value. If that refuses it, the refusal is added as a problem. */
  attempt<Value, Result>(
    { value, place }: Located<Value>,
    read: (value: Value) => Result,
  ): Result | undefined {
    try {
      return read(value);
    } catch (error) {
      if (!(error instanceof HopmqError)) throw error;
      this.add(place, ...splitRemedy(error.message));
      return undefined;
    }
  }

  /** Whether a problem at this place would be kept, and so is worth a slow search. */
  wants(place: Place): boolean {
    return !this.#overflow && !this.#byPlace.has(keyOf(place));
  }

  /** "Did you mean hq?", or else `remedy`. */
  suggest(word: string, candidates: Iterable<string>, remedy: string): string {
    return (!this.#overflow && didYouMean(word, candidates).trim()) || remedy;
  }

  /** In the order of the file. */
  list(): Problem[] {
    const sorted = [...this.#byPlace.values()].sort((a, b) => a.line - b.line || a.column - b.column);
    return this.#overflow ? [...sorted, this.#overflow] : sorted;
  }
}

function keyOf({ line, column }: Place): string {
  return `${line}:${column}`;
}

export function formatProblem({ file, line, column, message, remedy }: Problem): string {
  return printable(`${file}:${line}:${column}: ${message} ${remedy}`);
}

export function topologyError(problems: readonly Problem[]): HopmqError {
  return new HopmqError("BAD_TOPOLOGY", problems.map(formatProblem).join("\n"));
}

/** The remedy is the last sentence. */
export function splitRemedy(sentences: string): [message: string, remedy: string] {
  const [, message = sentences, remedy = "Correct it."] = /^(.*\.) ([A-Z].*)$/s.exec(sentences) ?? [];
  return [message, remedy];
}
