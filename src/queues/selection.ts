import type { Messages } from "../model/block.js";
import type { Clock } from "../model/clock.js";
import { Content } from "../model/content.js";
import { HopmqError } from "../model/errors.js";
import type { Expression } from "../model/expression.js";
import { Ranges } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import { Slicer } from "../model/work.js";
import type { Work } from "../model/work.js";
import { READING } from "./shelf.js";
import type { OpenEntry, Shelf } from "./shelf.js";

/** How far a selective consumer has got on one shelf. */
interface Scan {
  /** The entries that it has yet to finish with, in order. It has them open. */
  readonly line: OpenEntry[];
  /** It has not looked at any from this position on. */
  unread: number;
  reading: boolean;
}

const ENTRIES_AT_ONCE = 32;

/**
 * What one selective consumer wants of a queue. It has a place of its own in each lane, so it tests each message once,
 * and what it passes over stays where it was for the others.
 */
export class Selection {
  readonly #filter: Expression;
  readonly #tester: Slicer<OpenEntry, Ranges>;
  readonly #scans = new Map<Shelf, Scan>();
  readonly #matches = new WeakMap<OpenEntry, Ranges>();

  constructor(filter: Expression, clock: Clock) {
    this.#filter = filter;
    this.#tester = new Slicer(clock);
  }

  /** As `Shelf.after`, but it leaves out the entries that are known to have nothing for this consumer. */
  after(shelf: Shelf, position: number, wake: () => void): OpenEntry | typeof READING | undefined {
    const scan = this.#scans.get(shelf) ?? this.#begin(shelf);
    const index = partitionPoint(scan.line, ({ entry }) => entry.position <= position);
    for (let open = scan.line[index]; open; open = scan.line[index]) {
      if (this.#mayWant(open)) return open;
      scan.line.splice(index, 1);
      shelf.close(open);
    }
    if (scan.unread >= shelf.lane.tail) return undefined;
    if (!scan.reading) this.#read(shelf, scan, wake);
    return READING;
  }

  /** The offsets that pass, if the entry has been tested. */
  matches(open: OpenEntry): Ranges | undefined {
    return this.#matches.get(open);
  }

  /** If undefined, it is not finished: ask again from `wake`. */
  test(open: OpenEntry, messages: Messages, wake: () => void): Ranges | undefined {
    const matches = this.#tester.advance(open, () => this.#apply(open, messages), wake);
    if (matches) this.#matches.set(open, matches);
    return matches;
  }

  /** Messages are waiting again in an entry that this consumer may have passed. */
  revisit(open: OpenEntry): void {
    const scan = this.#scans.get(open.shelf);
    if (!scan || open.entry.position >= scan.unread) return;
    const index = partitionPoint(scan.line, ({ entry }) => entry.position < open.entry.position);
    if (scan.line[index] !== open) scan.line.splice(index, 0, open.shelf.open(open.entry));
  }

  end(): void {
    for (const [shelf, { line }] of this.#scans) for (const open of line) shelf.close(open);
    this.#scans.clear();
  }

  #begin(shelf: Shelf): Scan {
    // A shelf that has emptied is never used again.
    for (const known of this.#scans.keys()) if (known.lane.depth === 0) this.#scans.delete(known);
    const scan = { line: [], unread: 0, reading: false };
    this.#scans.set(shelf, scan);
    return scan;
  }

  #mayWant(open: OpenEntry): boolean {
    const matches = this.#matches.get(open);
    return [...open.waiting].some(({ start, end }) => !matches || (matches.firstFrom(start) ?? end) < end);
  }

  #read(shelf: Shelf, scan: Scan, wake: () => void): void {
    const { tail } = shelf.lane;
    scan.reading = true;
    shelf.lane.look(scan.unread, ENTRIES_AT_ONCE, (entries) => {
      if (this.#scans.get(shelf) !== scan) return;
      for (const entry of entries) scan.line.push(shelf.open(entry));
      scan.unread = (entries.at(-1)?.position ?? tail - 1) + 1;
      scan.reading = false;
      wake();
    });
  }

  *#apply({ entry: { header, offsets } }: OpenEntry, messages: Messages): Work<Ranges> {
    const matches = new Ranges();
    for (const offset of messages.bodies.keys()) {
      if (!offsets.has(offset)) continue;
      const content = new Content(header, messages, offset);
      try {
        if (this.#filter.test(content, header.topics[0] ?? "")) matches.add(offset);
      } catch (error) {
        // One that is too much for the filter is left for a consumer without.
        if (!(error instanceof HopmqError)) throw error;
      }
      yield this.#filter.cost(content);
    }
    return matches;
  }
}
