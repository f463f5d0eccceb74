import { access, constants, open, readdir, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Level } from "level";
import { HopmqError } from "../../model/errors.js";
import { plural, printable } from "../../model/text.js";
import { KiB } from "../../model/units.js";
import { demandKnownFormat } from "../format.js";
import { UNFINISHED_KEY } from "../keys.js";
import type { ReadableStore } from "../store.js";
import { LAST_CHARACTER } from "./database.js";
import { DATA_FILE, JOURNAL_FILE, locate, sizeOf } from "./directory.js";
import { storeError } from "./errors.js";
import { KEPT } from "./held-files.js";
import { readLog } from "./log.js";
import { commitOfMark, MARK_PREFIX } from "./marks.js";
import { PackFiles } from "./pack-files.js";
import { storePointer } from "./pack-format.js";
import { remainsOfJournal } from "./replay.js";
import { readTable } from "./table.js";
import type { Remains, Version } from "./table.js";
import { readWitness } from "./witness.js";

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
 * Reads a directory's tables, logs, journal and packs without LevelDB, which writes to whatever it opens, needs the manifest, and can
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
    demandKnownFormat(await readWitness(path, "format").catch(() => 0), printable(path));
    index = await openIndex(path, scratch);
    const names = dataFilesOf(await readdir(path));
    const packs = new PackFiles(path);
    if (names.length + (await indexPacks(index, packs)) === 0)
      throw new HopmqError(
        "NOT_FOUND",
        `${printable(directory)} has no table, log, journal or pack. Check the path.`,
      );
    const damage: string[] = [];
    const files = names.map((name) => join(path, name));
    for (const [number, file] of files.entries()) {
      const bytes = await readWhatIsLeft(file, 0, await sizeOf(file));
      const { versions, flaws } = await remainsOf(index, file, bytes, damage.length > 0);
      await indexVersions(index, versions, bytes, number);
      if (flaws > 0) damage.push(`The file ${basename(file)} is damaged in ${plural(flaws, "place")}.`);
      onProgress?.(number + 1);
    }
    return { damage, close, ...readerOf(index, packs, files) };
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

/**
 * Journals come last. Files that a node has set aside are of another time than those that it has written since, so they
 * are not mixed.
 */
function dataFilesOf(names: readonly string[]): string[] {
  const endingIn = (suffix: string): string[] =>
    [DATA_FILE, JOURNAL_FILE].flatMap((kind) =>
      names
        .filter((name) => name.endsWith(suffix) && kind.test(name.slice(0, name.length - suffix.length)))
        .sort(),
    );
  const live = endingIn("");
  return live.length > 0 ? live : endingIn(KEPT);
}

/** Each block in a pack gets a pointer that is older than any in LevelDB. Returns how many packs there are. */
async function indexPacks(index: Index, packs: PackFiles): Promise<number> {
  const numbers = await packs.list();
  for (const pack of numbers) {
    const { pointers = [] } = (await packs.contentsOf(pack).catch(() => undefined)) ?? {};
    const versions = pointers.map((pointer) => ({
      key: Buffer.from(pointer.key),
      sequence: 0n,
      value: Buffer.from(storePointer(pointer)),
    }));
    await indexVersions(index, versions, Buffer.alloc(0), 0);
  }
  return numbers.length;
}

/** `afterDamage` if a file before it was damaged, and may have had the latest mark. */
async function remainsOf(index: Index, file: string, bytes: Buffer, afterDamage: boolean): Promise<Remains> {
  const name = basename(file);
  if (!name.includes(".journal")) return name.includes(".log") ? readLog(bytes) : readTable(bytes);
  const witnessed = await readWitness(dirname(file), "commit").catch(() => 0);
  const stored = await lastMarkedCommit(index);
  return remainsOfJournal(bytes, name, { stored, isStoredInDoubt: afterDamage || stored === 0, witnessed });
}

async function lastMarkedCommit(index: Index): Promise<number> {
  const range = { gte: MARK_PREFIX, lt: MARK_PREFIX + LAST_CHARACTER, reverse: true };
  for await (const [versioned, place] of index.iterator(range)) {
    const commit = commitOfMark(keyOf(versioned), place.subarray(1));
    if (commit !== undefined) return commit;
  }
  return 0;
}

async function indexVersions(
  index: Index,
  versions: readonly Version[],
  file: Buffer,
  number: number,
): Promise<void> {
  const batch = index.batch();
  for (const version of versions) batch.put(indexKeyOf(version), placeOf(version, file, number));
  await batch.write();
}

function keyOf(versioned: string): string {
  return versioned.slice(0, versioned.lastIndexOf(SEPARATOR));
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
  packs: PackFiles,
  files: readonly string[],
): Pick<ReadableStore, "read" | "scan"> {
  const storedAt = async (place: Buffer): Promise<Uint8Array> => {
    if (place[0] === INLINE) return place.subarray(1);
    const [number = 0, offset = 0, length = 0] = new Uint32Array(Uint8Array.from(place.subarray(1)).buffer);
    return readWhatIsLeft(files[number] ?? "", offset, length);
  };
  const valueAt = async (key: string, place: Buffer | undefined): Promise<Uint8Array | undefined> => {
    // The mark of a restore that was finished long ago outlives its delete, if that was in a file that is lost.
    if (!place?.length || (key === UNFINISHED_KEY && place.length === 1)) return undefined;
    const [value] = await packs.resolve([key], [await storedAt(place)]).catch(() => [new Uint8Array()]);
    return value;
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
        const key = keyOf(versioned);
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
