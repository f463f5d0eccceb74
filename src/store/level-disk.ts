import { statfs } from "node:fs/promises";
import { Level } from "level";
import { locate, prepare, syncDirectory } from "./level-directory.js";
import { locked, storeError } from "./level-errors.js";
import { readMarks } from "./level-marks.js";
import type { Database } from "./level-marks.js";
import { holdFiles, settleHeldFiles } from "./level-salvage.js";
import { Space } from "./level-space.js";
import { LevelStore } from "./level-store.js";
import type { Opened } from "./level-store.js";
import { tuningFor } from "./level-tuning.js";
import type { Tuning } from "./level-tuning.js";
import { readWitness } from "./level-witness.js";
import type { Disk, Store } from "./store.js";

/**
 * The real paths of the stores that this process has open. A process loses its lock when it closes any
 * descriptor of the LOCK file, as LevelDB does in refusing a second open. So that must never be tried.
 */
const openPaths = new Set<string>();

/** A LevelDB in `directory`. With `mustExist`, opening rejects with NOT_FOUND where it would create one. */
export function levelDisk(directory: string, { mustExist = false }: { mustExist?: boolean } = {}): Disk {
  return {
    name: directory,
    open: () =>
      openStore(directory, mustExist).catch((error: unknown) => {
        throw storeError(directory, error);
      }),
  };
}

async function openStore(directory: string, mustExist: boolean): Promise<Store> {
  const path = await locate(directory, mustExist);
  if (openPaths.has(path)) throw locked(directory, "this process");
  openPaths.add(path);
  try {
    const store = new LevelStore(await openEvenIfFull(path, mustExist), () => openPaths.delete(path));
    // The first look at the disk sets about the reserve. Whoever looks next hears of any error.
    store.usage().catch(() => {});
    return store;
  } catch (error) {
    openPaths.delete(path);
    throw error;
  }
}

async function openEvenIfFull(path: string, mustExist: boolean): Promise<Opened> {
  const { blocks, bsize } = await statfs(path);
  const tuning = tuningFor(blocks * bsize);
  try {
    return await recover(path, mustExist, tuning);
  } catch (error) {
    if (storeError(path, error).code !== "DISK_FULL") throw error;
    await new Space(path, tuning).release();
    return recover(path, mustExist, tuning);
  }
}

async function recover(path: string, mustExist: boolean, tuning: Tuning): Promise<Opened> {
  const createIfMissing = await prepare(path, mustExist);
  const letGo = await holdFiles(path);
  const db = new Level<string, Uint8Array>(path, {
    ...tuning.options,
    createIfMissing,
    keyEncoding: "utf8",
    valueEncoding: "view",
  }) as Database;
  try {
    await db.open();
  } catch (error) {
    await letGo();
    throw error;
  }
  try {
    // LevelDB does not sync the renaming of CURRENT.
    await syncDirectory(path);
    const { marks, damage } = await readMarks(db, await readWitness(path));
    const kept = await settleHeldFiles(path, damage.length > 0);
    const note = kept.length > 0 ? ` What was left is kept as ${kept.join(", ")}.` : "";
    return { db, marks, damage: damage.map((text) => text + note), space: new Space(path, tuning) };
  } catch (error) {
    await db.close();
    throw error;
  }
}
