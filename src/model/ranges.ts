import { partitionPoint } from "./sorted.js";

/** The whole numbers from `start` up to, but not including, `end`. */
export interface Range {
  readonly start: number;
  readonly end: number;
}

/** A set of whole numbers, kept as sorted ranges that neither overlap nor touch. */
export class Ranges implements Iterable<Range> {
  readonly #ranges: Range[] = [];
  #size = 0;

  constructor(ranges: Iterable<Range> = []) {
    for (const { start, end } of ranges) this.add(start, end);
  }

  /** How many numbers the set holds. */
  get size(): number {
    return this.#size;
  }

  /** How many ranges it takes to hold them. */
  get pieces(): number {
    return this.#ranges.length;
  }

  /** One more than the highest member, or 0. */
  get end(): number {
    return this.#ranges.at(-1)?.end ?? 0;
  }

  has(number: number): boolean {
    return this.firstFrom(number) === number;
  }

  /** The lowest member that is at least `number`. */
  firstFrom(number: number): number | undefined {
    return this.rangeFrom(number)?.start;
  }

  /** The lowest unbroken run of members that are at least `number`. */
  rangeFrom(number: number): Range | undefined {
    const range = this.#ranges[this.#firstEndingAfter(number)];
    return range === undefined || range.start >= number ? range : { start: number, end: range.end };
  }

  /** The members from `start` up to `end`. */
  within(start: number, end: number): Range[] {
    const found: Range[] = [];
    for (let index = this.#firstEndingAfter(start); start < end; index++) {
      const range = this.#ranges[index];
      if (range === undefined || range.start >= end) break;
      found.push({ start: Math.max(start, range.start), end: Math.min(end, range.end) });
    }
    return found;
  }

  add(start: number, end = start + 1): void {
    if (start >= end) return;
    const index = this.#firstEndingAfter(start - 1);
    const touched = this.#takeWhile(index, (range) => range.start <= end);
    this.#insert(index, {
      start: Math.min(start, touched[0]?.start ?? start),
      end: Math.max(end, touched.at(-1)?.end ?? end),
    });
  }

  delete(start: number, end = start + 1): void {
    if (start >= end) return;
    const index = this.#firstEndingAfter(start);
    const touched = this.#takeWhile(index, (range) => range.start < end);
    this.#insert(index, { start: end, end: touched.at(-1)?.end ?? end });
    this.#insert(index, { start: touched[0]?.start ?? start, end: start });
  }

  /** Removes and returns the lowest `count` members, or all if there are fewer. */
  take(count: number): Range[] {
    const taken: Range[] = [];
    for (let left = count, range = this.#ranges[0]; left > 0 && range; range = this.#ranges[0]) {
      const end = Math.min(range.end, range.start + left);
      taken.push({ start: range.start, end });
      this.delete(range.start, end);
      left -= end - range.start;
    }
    return taken;
  }

  /** Drops the lowest ranges, until no more than `pieces` are left. */
  keepHighest(pieces: number): void {
    this.delete(0, this.#ranges.at(-pieces - 1)?.end ?? 0);
  }

  [Symbol.iterator](): Iterator<Range> {
    return this.#ranges[Symbol.iterator]();
  }

  /** As people count: "1-5, 9". */
  toString(): string {
    return this.#ranges
      .map(({ start, end }) => (end === start + 1 ? start : `${start}-${end - 1}`))
      .join(", ");
  }

  #firstEndingAfter(number: number): number {
    return partitionPoint(this.#ranges, (range) => range.end <= number);
  }

  #takeWhile(index: number, touches: (range: Range) => boolean): Range[] {
    let stop = index;
    for (let range = this.#ranges[stop]; range && touches(range); range = this.#ranges[++stop]) {
      this.#size -= range.end - range.start;
    }
    return this.#ranges.splice(index, stop - index);
  }

  #insert(index: number, range: Range): void {
    if (range.start >= range.end) return;
    this.#ranges.splice(index, 0, range);
    this.#size += range.end - range.start;
  }
}

export function common(some: Iterable<Range>, others: Ranges): Ranges {
  return new Ranges([...some].flatMap(({ start, end }) => others.within(start, end)));
}

export function without(some: Iterable<Range>, ...others: Iterable<Range>[]): Ranges {
  const rest = new Ranges(some);
  for (const other of others) for (const { start, end } of other) rest.delete(start, end);
  return rest;
}

/** The members within a range, counted from its start. */
export function countedFrom(ranges: Ranges, { start, end }: Range): Ranges {
  return new Ranges(
    ranges.within(start, end).map((range) => ({ start: range.start - start, end: range.end - start })),
  );
}
