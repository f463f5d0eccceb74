/**
 * Reads an uncompressed LevelDB table, as far as it takes to check it or to salvage it. A table is pages of records, a filter,
 * a page that says where the filter is, an index of the pages, and a footer. LevelDB calls pages blocks.
 */
import { crc32c } from "./crc32c.js";

/** A page's bytes. After them come one byte for its compression and four for its checksum. */
interface Page {
  readonly start: number;
  readonly end: number;
}

export interface BadPage extends Page {
  /** Where to write EMPTY_PAGE so that LevelDB passes over the damage. Undefined if it can do no harm there. */
  readonly patchAt: number | undefined;
}

/** One put, or with no value one delete. Of a key's versions, the one with the highest number counts. */
export interface Version {
  readonly key: Buffer;
  readonly sequence: bigint;
  readonly value: Buffer | undefined;
}

/**
 * What can be read of a file, and in how many places it is damaged. From those places come puts, which have checksums
 * of their own, but no deletes: one with a garbled key would hide a message.
 */
export interface Remains {
  readonly versions: Version[];
  readonly flaws: number;
}

/** The last word of a page with no records, and the byte that says that it is not compressed. */
export const EMPTY_PAGE = new Uint8Array(5);

const FOOTER_BYTES = 48;
const MAGIC = Buffer.from("57fb808b247547db", "hex");
const TRAILER_BYTES = 5;
const CHECKSUM_MASK = 0xa282ead8;

/** Each key ends in its kind, 0 for a delete or 1 for a put, and seven bytes of sequence number. */
const TAG_BYTES = 8;

/** The pages that fail their checksums. Undefined if the footer or the index is too damaged to tell. */
export function findBadPages(table: Buffer): BadPage[] | undefined {
  const { meta, pages } = indexOf(table) ?? {};
  if (!meta || !pages) return undefined;

  const bad: BadPage[] = [];
  let after: Buffer | undefined;
  let filterAt = 0;
  for (const [last, handle] of pages) {
    const page = new Cursor(handle).page();
    if (!isIntact(table, page)) {
      bad.push({ ...page, patchAt: isWellFormed(table, page, after, last) ? undefined : page.end - 4 });
    }
    after = last;
    filterAt = page.end + TRAILER_BYTES;
  }
  // A damaged filter denies that keys are there. Without one, LevelDB just looks.
  const filter = { start: filterAt, end: meta.start - TRAILER_BYTES };
  if (!isIntact(table, meta) || (filter.end > filter.start && !isIntact(table, filter))) {
    bad.push({ start: filterAt, end: meta.end, patchAt: meta.end - 4 });
  }
  return bad;
}

/** The values are views of `table`. */
export function readTable(table: Buffer): Remains {
  const indexed = indexOf(table)?.pages.map(([, handle]) => new Cursor(handle).page());
  const versions: Version[] = [];
  let flaws = indexed ? 0 : 1;
  for (const page of indexed ?? pagesFromTheStart(table)) {
    const isTrusted = isIntact(table, page);
    if (!isTrusted) flaws++;
    for (const [tagged, value] of recordsFrom(new Cursor(table.subarray(page.start, page.end)))) {
      const tag = tagged.readBigUInt64LE(tagged.length - TAG_BYTES);
      const isPut = (tag & 0xffn) !== 0n;
      if (isPut || isTrusted)
        versions.push({
          key: tagged.subarray(0, -TAG_BYTES),
          sequence: tag >> 8n,
          value: isPut ? value : undefined,
        });
    }
  }
  return { versions, flaws };
}

/** A checksum as LevelDB stores it. */
export function maskedChecksum(bytes: Uint8Array): number {
  const crc = crc32c(bytes);
  return (((crc >>> 15) | (crc << 17)) + CHECKSUM_MASK) >>> 0;
}

/** Each page's last key and place. */
function indexOf(table: Buffer): { meta: Page; pages: [last: Buffer, handle: Buffer][] } | undefined {
  const footerAt = table.length - FOOTER_BYTES;
  if (footerAt < 0 || !table.subarray(-MAGIC.length).equals(MAGIC)) return undefined;
  const footer = new Cursor(table.subarray(footerAt));
  const [meta, index] = [footer.page(), footer.page()];
  const inPlace = meta.end + TRAILER_BYTES === index.start && index.end + TRAILER_BYTES === footerAt;
  const pages = inPlace && isIntact(table, index) ? recordsOf(table, index) : undefined;
  return pages && { meta, pages };
}

/** For a table that has lost its index. It gets as far as the first page whose end cannot be told. */
function* pagesFromTheStart(table: Buffer): Generator<Page> {
  for (let start = 0; ;) {
    const cursor = new Cursor(table.subarray(start));
    let end = start;
    for (const _ of recordsFrom(cursor)) end = table.length - cursor.left;
    if (end === start) return;
    // Each offset is larger than the number of those before it, so the first word that is not is their count.
    let words = 1;
    while (end + 4 * words + 4 + TRAILER_BYTES <= table.length && table.readUInt32LE(end + 4 * words) > words)
      words++;
    end += 4 * words + 4;
    yield { start, end: Math.min(end, table.length) };
    start = end + TRAILER_BYTES;
  }
}

/** Reads records until something is not one, as the offsets at the end of a page are not. */
function* recordsFrom(cursor: Cursor): Generator<[key: Buffer, value: Buffer]> {
  for (let key = Buffer.alloc(0); cursor.left > 0;) {
    const [shared, added, valueBytes] = [cursor.number(), cursor.number(), cursor.number()];
    if (shared > key.length || shared + added < TAG_BYTES || added + valueBytes > cursor.left) return;
    key = Buffer.concat([key.subarray(0, shared), cursor.take(added)]);
    yield [key, cursor.take(valueBytes)];
  }
}

function isIntact(table: Buffer, { start, end }: Page): boolean {
  const fits = end + TRAILER_BYTES <= table.length;
  return fits && maskedChecksum(table.subarray(start, end + 1)) === table.readUInt32LE(end + 1);
}

/** Whether LevelDB can read the page. If so, our own checksums tell which of its records are still good. */
function isWellFormed(table: Buffer, page: Page, after: Buffer | undefined, last: Buffer): boolean {
  const records = table[page.end] === 0 ? recordsOf(table, page) : undefined;
  if (!records) return false;
  let previous = after;
  for (const [key] of records) {
    if (key.length < TAG_BYTES || key.readUInt8(key.length - TAG_BYTES) > 1) return false;
    if ((previous && compareKeys(previous, key) >= 0) || compareKeys(key, last) > 0) return false;
    previous = key;
  }
  return true;
}

/** By name, and then the newest first. */
function compareKeys(a: Buffer, b: Buffer): number {
  const tagOf = (key: Buffer): bigint => key.readBigUInt64LE(key.length - TAG_BYTES);
  return a.subarray(0, -TAG_BYTES).compare(b.subarray(0, -TAG_BYTES)) || Number(tagOf(b) - tagOf(a));
}

/**
 * Undefined if the page is malformed. A key is stored as what it adds to the one before it. The page ends in
 * the offsets of some that stand alone, which is where a search begins, and the count of those.
 */
function recordsOf(table: Buffer, { start, end }: Page): [key: Buffer, value: Buffer][] | undefined {
  const offsetsAt = end - 4 - 4 * table.readUInt32LE(end - 4);
  if (offsetsAt <= start) return undefined;
  const cursor = new Cursor(table.subarray(start, offsetsAt));
  const records: [Buffer, Buffer][] = [];
  const standAlone = new Set<number>();
  for (let key = Buffer.alloc(0); cursor.left > 0;) {
    const offset = offsetsAt - start - cursor.left;
    const [shared, added, valueBytes] = [cursor.number(), cursor.number(), cursor.number()];
    if (shared > key.length || added + valueBytes > cursor.left) return undefined;
    if (shared === 0) standAlone.add(offset);
    key = Buffer.concat([key.subarray(0, shared), cursor.take(added)]);
    records.push([key, cursor.take(valueBytes)]);
  }
  // They must begin with the first record, and rise.
  let previous = -1;
  for (let at = offsetsAt; at < end - 4; at += 4) {
    const offset = table.readUInt32LE(at);
    if (!standAlone.has(offset) || (previous < 0 ? offset > 0 : offset <= previous)) return undefined;
    previous = offset;
  }
  return previous < 0 ? undefined : records;
}

export class Cursor {
  readonly #bytes: Buffer;
  #next = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get left(): number {
    return this.#bytes.length - this.#next;
  }

  take(count: number): Buffer {
    return this.#bytes.subarray(this.#next, (this.#next += count));
  }

  /** A varint. One that is too long is Infinity, which fits nowhere. */
  number(): number {
    let value = 0;
    for (let shift = 0; shift < 35 && this.left > 0; shift += 7) {
      const byte = this.#bytes.readUInt8(this.#next++);
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    return Infinity;
  }

  page(): Page {
    const start = this.number();
    return { start, end: start + this.number() };
  }
}
