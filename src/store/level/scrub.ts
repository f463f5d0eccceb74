import { open, readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { MiB } from "../../model/units.js";
import { sizeOf, syncDirectory, unlessAbsent } from "./directory.js";
import { damaged } from "./errors.js";
import { KEPT } from "./held-files.js";
import { EMPTY_PAGE, findBadPages } from "./table.js";

const TABLE = /^\d+\.ldb$/;

/** The copy of a bad page is named TABLE.OFFSET, and ends in this until the node has stored the finding. */
const FOUND = ".found";

/** Tables of up to this much in all take hundredths of a second, and are checked at every opening. */
const ALWAYS_BYTES = 32 * MiB;

/** A table with damage, as it was before LevelDB opened. */
interface Suspect {
  readonly name: string;
  readonly changedAtMs: number | undefined;
  /** The copies that were made of its bad pages. Undefined if it cannot be read at all. */
  readonly copies: readonly string[] | undefined;
}

/**
 * LevelDB writes a checksum for each page of a table, and is built never to look at it. A damaged page can
 * make it hide a record, fail every compaction and so every write, or abort the process. This checks the
 * pages before it reads them, and empties those that it would stumble over, having copied them aside.
 *
 * Starting must not take longer as the backlog grows, so a large store is checked only if `thorough`.
 */
export async function scrubTables(path: string, thorough: boolean): Promise<Suspect[]> {
  const names = await readdir(path);
  const tables = names.filter((name) => TABLE.test(name));
  if (!thorough && !(await areSmall(path, tables))) return [];
  const suspects: Suspect[] = [];
  for (const name of tables) {
    const table = await readFile(join(path, name)).catch(unlessAbsent);
    if (!table) continue;
    const copies = await mend(path, name, table, names);
    if (copies?.length !== 0) suspects.push({ name, copies, changedAtMs: await changedAtMs(path, name) });
  }
  return suspects;
}

/**
 * To be called once LevelDB has opened, and so has deleted or replaced any table that a crash left half
 * written, which is no damage. Returns every finding that the node has yet to store.
 */
export async function judgeSuspects(path: string, suspects: readonly Suspect[]): Promise<string[]> {
  for (const { name, copies, changedAtMs: before } of suspects) {
    const inUse = before !== undefined && before === (await changedAtMs(path, name));
    if (inUse && !copies) throw damaged(path, `the index of its table ${name} cannot be read`);
    if (!inUse) for (const copy of copies ?? []) await rm(join(path, copy + FOUND));
  }
  return (await foundPages(path)).map(
    (copy) => `A page of the table ${copy.replace(/\.\d+$/, "")} is damaged. It is kept as ${copy}${KEPT}.`,
  );
}

/** The node has stored the findings, so they are not reported again. */
export async function fileFindings(path: string): Promise<void> {
  for (const copy of await foundPages(path)) await rename(join(path, copy + FOUND), join(path, copy + KEPT));
}

/** It looks at no more of them than it must. */
async function areSmall(path: string, tables: readonly string[]): Promise<boolean> {
  let bytes = 0;
  for (const name of tables) {
    bytes += await sizeOf(join(path, name));
    if (bytes > ALWAYS_BYTES) return false;
  }
  return true;
}

async function mend(
  path: string,
  name: string,
  table: Buffer,
  names: readonly string[],
): Promise<string[] | undefined> {
  const pages = findBadPages(table);
  if (!pages) return undefined;
  const copies: string[] = [];
  for (const { start, end, patchAt } of pages) {
    const copy = `${name}.${start}`;
    if (!names.includes(copy + FOUND) && !names.includes(copy + KEPT)) {
      await writeAt(join(path, copy + FOUND), "w", table.subarray(start, end), 0);
      await syncDirectory(path);
      copies.push(copy);
    }
    if (patchAt !== undefined) await writeAt(join(path, name), "r+", EMPTY_PAGE, patchAt);
  }
  return copies;
}

async function foundPages(path: string): Promise<string[]> {
  return (await readdir(path))
    .filter((name) => name.endsWith(FOUND))
    .map((name) => name.slice(0, -FOUND.length));
}

async function writeAt(file: string, flags: string, bytes: Uint8Array, position: number): Promise<void> {
  const handle = await open(file, flags);
  try {
    await handle.write(bytes, 0, bytes.length, position);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

async function changedAtMs(path: string, name: string): Promise<number | undefined> {
  return (await stat(join(path, name)).catch(unlessAbsent))?.mtimeMs;
}
