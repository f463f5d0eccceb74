import { UndecidedRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { UndecidedRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { Ranges } from "../model/ranges.js";
import { readRanges, writeRanges } from "../model/wire.js";
import type { Committer } from "../store/committer.js";
import { undecidedKey } from "../store/keys.js";

/** The serials of one page. Their records are read together. */
export const PAGE_SERIALS = 256;

/** Those groups of one respondent, among consecutive serials, that have an undecided transaction. */
export interface Page {
  readonly serials: Ranges;
  /** No check was ever due before this. It is what the record says, so that checking need not rewrite it. */
  firstDueAt: number;
  /** None is due before this now. */
  dueAt: number;
}

/** Who is asked about a transaction: the clients of one identity that answer for one producer name. */
export function respondentOf({ producer, owner }: { producer: string; owner: string }): string {
  return `${producer}/${owner}`;
}

export function pageOf(serial: number): number {
  return Math.floor(serial / PAGE_SERIALS);
}

/**
 * Finds the undecided transactions without a scan. This is all of them that a start reads, or that stays in memory:
 * one small record for up to 256 groups.
 */
export class Undecided {
  /** Called when a check of that respondent may have become due at that time. */
  onDue: ((respondent: string, at: number) => void) | undefined;
  readonly #committer: Committer;
  /** By respondent, and then by number. */
  readonly #pages = new Map<string, Map<number, Page>>();
  #size = 0;

  constructor(committer: Committer, saved: Iterable<UndecidedRecord>) {
    this.#committer = committer;
    for (const { respondent, serials, dueMs } of saved) {
      const listed = new Ranges(readRanges(serials));
      const page = { serials: listed, firstDueAt: Number(dueMs), dueAt: Number(dueMs) };
      this.#insert(respondent, pageOf(listed.firstFrom(0) ?? 0), page);
    }
  }

  /** How many pages there are. */
  get size(): number {
    return this.#size;
  }

  has(respondent: string, serial: number): boolean {
    return this.#pages.get(respondent)?.get(pageOf(serial))?.serials.has(serial) === true;
  }

  pagesOf(respondent: string): Iterable<Page> {
    return this.#pages.get(respondent)?.values() ?? [];
  }

  /** The serials, from `from` on, of the first page number that has any. Without a `producer`, those of all. */
  next(from: number, producer: string | undefined): number[] {
    const prefix = producer === undefined ? "" : respondentOf({ producer, owner: "" });
    const all = [...this.#pages.keys()].filter((respondent) => respondent.startsWith(prefix));
    const pages = all.flatMap((name) => [...this.pagesOf(name)]);
    const first = pages.reduce(
      (least, { serials }) => Math.min(least, serials.firstFrom(from) ?? least),
      Infinity,
    );
    if (first === Infinity) return [];
    const end = (pageOf(first) + 1) * PAGE_SERIALS;
    return serialsIn(new Ranges(pages.flatMap(({ serials }) => serials.within(first, end))));
  }

  add(respondent: string, serial: number, dueAt: number): void {
    const page =
      this.#pages.get(respondent)?.get(pageOf(serial)) ??
      this.#insert(respondent, pageOf(serial), { serials: new Ranges(), firstDueAt: dueAt, dueAt });
    page.serials.add(serial);
    page.firstDueAt = Math.min(page.firstDueAt, dueAt);
    this.#save(respondent, serial, page);
    this.noteDue(respondent, serial, dueAt);
  }

  noteDue(respondent: string, serial: number, at: number): void {
    const page = this.#pages.get(respondent)?.get(pageOf(serial));
    if (!page) return;
    page.dueAt = Math.min(page.dueAt, at);
    this.onDue?.(respondent, at);
  }

  remove(respondent: string, serial: number): void {
    const pages = this.#pages.get(respondent);
    const page = pages?.get(pageOf(serial));
    if (!pages || !page) return;
    page.serials.delete(serial);
    if (page.serials.size > 0) return this.#save(respondent, serial, page);
    this.#committer.delete(undecidedKey(respondent, pageOf(serial)));
    this.#size--;
    pages.delete(pageOf(serial));
    if (pages.size === 0) this.#pages.delete(respondent);
  }

  #insert(respondent: string, number: number, page: Page): Page {
    this.#pages.set(respondent, (this.#pages.get(respondent) ?? new Map<number, Page>()).set(number, page));
    this.#size++;
    return page;
  }

  #save(respondent: string, serial: number, page: Page): void {
    this.#committer.put(undecidedKey(respondent, pageOf(serial)), UndecidedRecordSchema, () => ({
      respondent,
      serials: writeRanges(page.serials),
      dueMs: BigInt(page.firstDueAt),
    }));
  }
}

export function serialsIn(serials: Ranges): number[] {
  return [...serials].flatMap(({ start, end }) =>
    Array.from({ length: end - start }, (_, step) => start + step),
  );
}
