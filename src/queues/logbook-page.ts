import type { MessageInitShape } from "@bufbuild/protobuf";
import type { LogbookPage, LogbookPageSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { MessageId } from "../model/bundle.js";
import type { Removal } from "../model/flow.js";
import { KiB } from "../model/units.js";

/** locate.proto says what each means. */
export type Event =
  | "queued"
  | "held"
  | "retried"
  | "released"
  | "forwarded"
  | "consumed"
  | "dead-lettered"
  | "rerouted"
  | Removal;

export interface Happening {
  readonly event: Event;
  /** A local or a transmit queue, as NAME@NODE. */
  readonly queue?: string;
  /** In a transmit queue: the target of the lane, which stays the same when the lane changes hands. */
  readonly lane?: string;
  /** The neighbour that has them now, or the code of the reason why they are dead letters. */
  readonly detail?: string | undefined;
}

export interface Line {
  readonly atMs: number;
  readonly event: string;
  readonly queue: string;
  readonly lane: string;
  readonly detail: string;
}

/** The open page is written again with each commit that adds to it, so it is small. */
export const PAGE_BYTES = 2 * KiB;

/** Nine numbers of at most eight bytes each. */
const MAX_LINE_BYTES = 72;

/** A page that is being filled. It has each word once, and a line of about a dozen bytes for each happening. */
export class OpenPage {
  readonly #sinceMs: number;
  readonly #words = new Map<string, number>();
  readonly #lines = Buffer.allocUnsafe(PAGE_BYTES + MAX_LINE_BYTES);
  #lineBytes = 0;
  #wordBytes = 0;

  constructor(sinceMs: number) {
    this.#sinceMs = sinceMs;
  }

  get record(): MessageInitShape<typeof LogbookPageSchema> {
    const lines = this.#lines.subarray(0, this.#lineBytes);
    return { sinceMs: BigInt(this.#sinceMs), words: [...this.#words.keys()], lines };
  }

  /** A clock that has been set back needs a new page. */
  hasRoomAt(atMs: number): boolean {
    return this.#lineBytes + this.#wordBytes < PAGE_BYTES && atMs >= this.#sinceMs;
  }

  add(origin: string, run: string, firstId: number, count: number, atMs: number, happening: Happening): void {
    const { event, queue = "", lane = "", detail = "" } = happening;
    this.#addWord(origin);
    this.#addWord(run);
    this.#addNumber(firstId);
    this.#addNumber(count);
    this.#addNumber(atMs - this.#sinceMs);
    for (const word of [event, queue, lane, detail]) this.#addWord(word);
  }

  #addWord(word: string): void {
    let index = this.#words.get(word);
    if (index === undefined) {
      this.#words.set(word, (index = this.#words.size));
      this.#wordBytes += Buffer.byteLength(word) + 2;
    }
    this.#addNumber(index);
  }

  #addNumber(number: number): void {
    let rest = number;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.#lines[this.#lineBytes++] = 128 + (rest % 128);
    this.#lines[this.#lineBytes++] = rest;
  }
}

/** What a page says of one message. */
export function* linesOf(
  { sinceMs, words, lines }: LogbookPage,
  { origin, run, counter }: MessageId,
): Iterable<Line> {
  if (!words.includes(run)) return;
  let offset = 0;
  const number = (): number => {
    for (let sum = 0, scale = 1; ; scale *= 128) {
      const byte = lines[offset++] ?? 0;
      if (byte < 128) return sum + byte * scale;
      sum += (byte - 128) * scale;
    }
  };
  const word = (): string => words[number()] ?? "";
  while (offset < lines.length) {
    const [ofOrigin, ofRun, firstId, count] = [word(), word(), number(), number()];
    const [afterMs, event, queue, lane, detail] = [number(), word(), word(), word(), word()];
    if (ofOrigin === origin && ofRun === run && counter >= firstId && counter < firstId + count)
      yield { atMs: Number(sinceMs) + afterMs, event, queue, lane, detail };
  }
}

/** The last line of each place that the message has entered more often than it has left. */
export function whereabouts(lines: readonly Line[]): Line[] {
  const places = new Map<string, { copies: number; last: Line }>();
  for (const line of lines) {
    const name = line.lane ? `lane ${line.lane}` : line.queue;
    const { copies = 0, last = line } = places.get(name) ?? {};
    if (line.event === "queued" || line.event === "held")
      places.set(name, { copies: copies + 1, last: line });
    // Its coming may be on a page that has made way, and this shows that it is still there.
    else if (line.event === "retried") places.set(name, { copies: Math.max(copies, 1), last: line });
    else places.set(name, { copies: Math.max(0, copies - 1), last });
  }
  return [...places.values()].flatMap(({ copies, last }) => (copies > 0 ? last : []));
}
