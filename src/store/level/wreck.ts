import { access, constants, open, readdir, symlink } from "node:fs/promises";
import { join } from "node:path";
import { Level } from "level";
import { HopmqError } from "../../model/errors.js";
import { plural, printable } from "../../model/text.js";
import { KiB } from "../../model/units.js";
import { UNFINISHED_KEY } from "../keys.js";
import { followPointer } from "./bodies.js";
import { DATA_FILE, locate, sizeOf } from "./directory.js";
import { storeError } from "./errors.js";
import { KEPT } from "./held-files.js";
import { readLog } from "./log.js";
import { LAST_CHARACTER } from "./marks.js";
import { readTable } from "./table.js";
import type { Version } from "./table.js";
import type { ReadableStore } from "../store.js";

type Index = Level<string, Buffer>;

/** The index has a delete as no bytes, and otherwise one of these, and then the value or where to find it. */
const [INLINE, IN_TABLE] = [1, 2];
const MAX_INDEXED_BYTES = KiB;

/** Ends a key in the index. Its sequence number follows, so that the newest version sorts first. */
const SEPARATOR = "\0";
const MAX_SEQUENCE = 2n ** 64n - 1n;

/** What a disk loses at a time. */
const SECTOR_BYTES = 4 * KiB;

/**
 * Reads a directory's tables and logs without LevelDB, which writes to whatever it opens, needs the manifest, and can
 * abort over a bad page. Every version of every key goes into an index in `scratch`, and the newest wins.
 */
export async function openWreck(
  directory: string,
  scratch: string,
  onProgress?: (files: number) => void,
): Promise<ReadableStore> {
  let index: Index | undefined;
  const close = async (): Promise<void> => index?.close();
  try {
    const path = await locate(directory, true);
    index = await openIndex(path, scratch);
    const names = dataFilesOf(await readdir(path));
    if (names.length === 0)
      throw new HopmqError("NOT_FOUND", `${printable(directory)} has no table and no log. Check the path.`);
    const damage: string[] = [];
    for (const [number, name] of names.entries()) {
      const flaws = await indexFile(index, join(path, name), number);
      if (flaws > 0) damage.push(`The file ${name} is damaged in ${plural(flaws, "place")}.`);
      onProgress?.(number + 1);
    }
    const files = names.map((name) => join(path, name));
    return { damage, close, ...readerOf(index, path, files) };
  } catch (error) {
    await close();
    throw storeError(directory, error);
  }
}

/** The index shares the store's lock, so the node is known not to be running. One on a read-only disk cannot be. */
async function openIndex(path: string, scratch: string): Promise<Index> {
  const lock = join(path, "LOCK");
  await access(lock, constants.W_OK)
    .then(() => symlink(lock, join(scratch, "LOCK")))
    .catch(() => {});
  const index = new Level<string, Buffer>(scratch, { valueEncoding: "buffer" });
  await index.open();
  return index;
}

/** Files that a node has set aside are of another time than those that it has written since, so they are not mixed. */
function dataFilesOf(names: readonly string[]): string[] {
  const live = names.filter((name) => DATA_FILE.test(name));
  const kept = names.filter((name) => name.endsWith(KEPT) && DATA_FILE.test(name.slice(0, -KEPT.length)));
  return (live.length > 0 ? live : kept).sort();
}

/** Returns in how many places it is damaged. */
async function indexFile(index: Index, file: string, number: number): Promise<number> {
  const bytes = await readWhatIsLeft(file, 0, await sizeOf(file));
  const { versions, flaws } = /\.log(\.\w+)?$/.test(file) ? readLog(bytes) : readTable(bytes);
  const batch = index.batch();
  for (const version of versions) batch.put(indexKeyOf(version), placeOf(version, bytes, number));
  await batch.write();
  return flaws;
}

function indexKeyOf({ key, sequence }: Version): string {
  const age = BigInt.asUintN(64, MAX_SEQUENCE - sequence);
  return key.toString() + SEPARATOR + age.toString(16).padStart(16, "0");
}

function placeOf({ value }: Version, file: Buffer, number: number): Buffer {
  if (!value) return Buffer.alloc(0);
  if (value.length <= MAX_INDEXED_BYTES || value.buffer !== file.buffer)
    return Buffer.concat([Buffer.of(INLINE), value]);
  const place = Uint32Array.of(number, value.byteOffset - file.byteOffset, value.length);
  return Buffer.concat([Buffer.of(IN_TABLE), new Uint8Array(place.buffer)]);
}

function readerOf(
  index: Index,
  path: string,
  files: readonly string[],
): Pick<ReadableStore, "read" | "scan"> {
  const valueAt = async (key: string, place: Buffer | undefined): Promise<Uint8Array | undefined> => {
    // The mark of a restore that was finished long ago outlives its delete, if that was in a file that is lost.
    if (!place?.length || (key === UNFINISHED_KEY && place.length === 1)) return undefined;
    if (place[0] === INLINE) return followPointer(path, key, place.subarray(1)).catch(() => new Uint8Array());
    const [number = 0, offset = 0, length = 0] = new Uint32Array(Uint8Array.from(place.subarray(1)).buffer);
    return readWhatIsLeft(files[number] ?? "", offset, length);
  };
  const readOne = async (key: string): Promise<Uint8Array | undefined> => {
    const range = { gt: key + SEPARATOR, lt: key + SEPARATOR + LAST_CHARACTER, limit: 1 };
    return valueAt(key, (await index.values(range).all())[0]);
  };
  return {
    read: (keys) => Promise.all(keys.map(readOne)),
    async *scan(prefix) {
      let last: string | undefined;
      for await (const [versioned, place] of index.iterator({ gte: prefix, lt: prefix + LAST_CHARACTER })) {
        const key = versioned.slice(0, versioned.lastIndexOf(SEPARATOR));
        const value = key === last || key.startsWith("~") ? undefined : await valueAt(key, place);
        last = key;
        if (value) yield [key, value];
      }
    },
  };
}

/** Zeros stand for the sectors that the disk cannot read. */
async function readWhatIsLeft(file: string, offset: number, length: number): Promise<Buffer> {
  const bytes = Buffer.alloc(length);
  const handle = await open(file, "r");
  const fill = (start: number, end: number): Promise<number> =>
    handle.read(bytes, start, end - start, offset + start).then(
      ({ bytesRead }) => bytesRead,
      () => 0,
    );
  for (let start = await fill(0, length); start < length;) {
    const end = Math.min(length, start + SECTOR_BYTES - ((offset + start) % SECTOR_BYTES));
    await fill(start, end);
    start = end;
  }
  await handle.close();
  return bytes;
}
