import { LogbookPageSchema, LogbookRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { LogbookRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Header, MessageId } from "../model/bundle.js";
import { timestamp } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import type { Range } from "../model/ranges.js";
import type { Committer } from "../store/committer.js";
import { LOGBOOK_KEY, logbookPageKey } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import { linesOf, OpenPage, PAGE_BYTES } from "./logbook-page.js";
import type { Happening, Line } from "./logbook-page.js";

/** What a logbook has of one message. */
export interface Extract {
  /** Oldest first. */
  readonly lines: readonly Line[];
  /** If older pages have made way, the time of the oldest that is left. With no logbook, now. */
  readonly sinceMs: number | undefined;
}

const PAGES_AT_ONCE = 256;

/** Only a message that is retried or moved without end has more. Its latest lines are the ones that are given. */
const MAX_EXTRACT_LINES = 2000;

/**
 * What has become of each bundle at this node, for `locate`. A line is written in the same commit as what it tells
 * of, so the two agree after any crash. Pages are numbered, and the oldest make way for the newest.
 */
export class Logbook {
  readonly #committer: Committer;
  readonly #clock: Clock;
  readonly #maxPages: number;
  /** The pages are those from `#head` up to `#tail`. */
  #head: number;
  #tail: number;
  #open: { readonly page: OpenPage; readonly key: string; batch: number } | undefined;

  constructor(committer: Committer, clock: Clock, maxBytes: number, record: LogbookRecord | undefined) {
    this.#committer = committer;
    this.#clock = clock;
    this.#maxPages = Math.ceil(maxBytes / PAGE_BYTES);
    this.#head = Number(record?.head ?? 0);
    this.#tail = Number(record?.tail ?? 0);
    this.#trim();
  }

  get #isKept(): boolean {
    return this.#maxPages > 0;
  }

  note(
    { origin, run, firstId }: Pick<Header, "origin" | "run" | "firstId">,
    offsets: Iterable<Range>,
    happening: Happening,
  ): void {
    if (!this.#isKept) return;
    const atMs = timestamp(this.#clock);
    for (const { start, end } of offsets)
      this.#pageWithRoom(atMs).add(origin, run, firstId + start, end - start, atMs, happening);
  }

  /** Reads every page, a few at a time. One that is damaged is passed over. */
  async extract(id: MessageId): Promise<Extract> {
    if (!this.#isKept) return { lines: [], sinceMs: timestamp(this.#clock) };
    const end = this.#tail;
    let lines: Line[] = [];
    let sinceMs: number | undefined;
    for (let from = this.#head; from < end; from += PAGES_AT_ONCE) {
      const length = Math.min(PAGES_AT_ONCE, end - from);
      const keys = Array.from({ length }, (_, index) => logbookPageKey(from + index));
      const values = await this.#committer.fetch(keys);
      for (const [index, key] of keys.entries()) {
        const value = values[index];
        const page = value && decodeRecord(key, LogbookPageSchema, value);
        if (!page) continue;
        sinceMs ??= Number(page.sinceMs);
        lines.push(...linesOf(page, id));
      }
      lines = lines.slice(-MAX_EXTRACT_LINES);
    }
    return { lines, sinceMs: this.#head > 0 ? sinceMs : undefined };
  }

  #pageWithRoom(atMs: number): OpenPage {
    if (!this.#open?.page.hasRoomAt(atMs)) {
      this.#open = { page: new OpenPage(atMs), key: logbookPageKey(this.#tail++), batch: -1 };
      this.#save();
      this.#trim();
    }
    const { page, key, batch } = this.#open;
    if (batch !== this.#committer.batch) this.#committer.put(key, LogbookPageSchema, () => page.record);
    this.#open.batch = this.#committer.batch;
    return page;
  }

  /** After the limit has been lowered, this takes several commits. */
  #trim(): void {
    const excess = this.#tail - this.#head - this.#maxPages;
    if (excess <= 0) return;
    for (let count = Math.min(excess, PAGES_AT_ONCE); count > 0; count--)
      this.#committer.delete(logbookPageKey(this.#head++));
    this.#save();
    if (excess > PAGES_AT_ONCE) this.#committer.afterCommit(() => this.#trim());
  }

  #save(): void {
    this.#committer.put(LOGBOOK_KEY, LogbookRecordSchema, () => ({
      head: BigInt(this.#head),
      tail: BigInt(this.#tail),
    }));
  }
}
