import { statfs } from "node:fs/promises";
import { Level } from "level";
import type { HopmqError } from "../../model/errors.js";
import { countOpening } from "./crashes.js";
import type { Database } from "./database.js";
import { locate, prepare, syncDirectory } from "./directory.js";
import { locked, storeError, vanished } from "./errors.js";
import { holdFiles, KEPT, settleHeldFiles } from "./held-files.js";
import { readMarks } from "./marks.js";
import { PackFiles } from "./pack-files.js";
import { restorePointers } from "./packs.js";
import { replayJournals } from "./replay.js";
import { judgeSuspects, scrubTables } from "./scrub.js";
import { Space } from "./space.js";
import { LevelStore } from "./store.js";
import type { Opened } from "./store.js";
import { tuningFor } from "./tuning.js";
import type { Tuning } from "./tuning.js";
import { readWitness } from "./witness.js";
import type { Disk, Store } from "../store.js";

export interface LevelOptions {
  /** Opening rejects with NOT_FOUND where it would create a store. */
  readonly mustExist?: boolean;
  /** Opening checks every table, however long that takes. */
  readonly thorough?: boolean;
}

/**
 * The real paths of the stores that this process has open. A process loses its lock when it closes any
 * descriptor of the LOCK file, as LevelDB does in refusing a second open. So that must never be tried.
 */
const openPaths = new Set<string>();

/** A store in `directory`. */
export function levelDisk(directory: string, first: LevelOptions = {}): Disk {
  let again: LevelOptions | undefined;
  const closed = (failure: HopmqError | undefined): void => {
    // A node opens its store again only after trouble. Unless that was a full disk, the tables may be the
    // cause. And a disk that drops out leaves its empty mount point, where the node must not start afresh.
    again = { mustExist: true, thorough: failure?.code !== "DISK_FULL" };
  };
  return {
    name: directory,
    open: () =>
      openStore(directory, again ?? first, closed).catch((thrown: unknown) => {
        const error = storeError(directory, thrown);
        throw again && error.code === "NOT_FOUND" ? vanished(directory) : error;
      }),
  };
}

async function openStore(
  directory: string,
  options: LevelOptions,
  closed: (failure: HopmqError | undefined) => void,
): Promise<Store> {
  const path = await locate(directory, options.mustExist ?? false);
  if (openPaths.has(path)) throw locked(directory, "this process");
  openPaths.add(path);
  try {
    let isOpen = false;
    const store = await evenIfFull(path, async (tuning) => {
      const opened = await recover(path, options, tuning);
      const store = new LevelStore(directory, opened, (failure) => {
        if (!isOpen) return;
        openPaths.delete(path);
        closed(failure);
      });
      // After a failed sync, a commit may read well and yet not be on the disk, and a node must not vouch for it. With
      // damage the node's own first write does this, as it must: that is the one that records the damage.
      if (opened.replay.changes.size > 0 && opened.damage.length === 0) await writeOrClose(store);
      return store;
    });
    isOpen = true;
    // The first look at the disk sets about the reserve. Whoever looks next hears of any error.
    store.usage().catch(() => {});
    return store;
  } catch (error) {
    openPaths.delete(path);
    throw error;
  }
}

async function writeOrClose(store: Store): Promise<void> {
  try {
    await store.write(new Map());
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function evenIfFull(path: string, open: (tuning: Tuning) => Promise<Store>): Promise<Store> {
  const { blocks, bsize } = await statfs(path);
  const tuning = tuningFor(blocks * bsize);
  try {
    return await open(tuning);
  } catch (error) {
    if (storeError(path, error).code !== "DISK_FULL") throw error;
    await new Space(path, tuning).release();
    return open(tuning);
  }
}

async function recover(path: string, options: LevelOptions, tuning: Tuning): Promise<Opened> {
  const { mustExist = false, thorough = false } = options;
  const createIfMissing = await prepare(path, mustExist);
  const { crashLoop, survived } = await countOpening(path);
  let db: Database | undefined;
  try {
    const suspects = await scrubTables(path, thorough || crashLoop);
    db = await openDatabase(path, tuning, createIfMissing);
    const packFiles = new PackFiles(path);
    await packFiles.removeUnfinished();
    const badPages = await judgeSuspects(path, suspects);
    // LevelDB does not sync the renaming of CURRENT.
    await syncDirectory(path);
    const witnessed = await readWitness(path, "commit");
    const { marks, damage } = await readMarks(db, witnessed);
    const replay = await replayJournals(path, {
      stored: marks.lastCommit,
      isStoredInDoubt: badPages.length > 0 || marks.lastCommit === 0,
      witnessed,
    });
    const lost = [...damage, ...replay.damage];
    const kept = await settleHeldFiles(path, lost.length > 0);
    if (replay.damage.length > 0) kept.push(...replay.journals.map((name) => name + KEPT));
    const note = kept.length > 0 ? ` What was left is kept as ${kept.join(", ")}.` : "";
    const packs = await packFiles.list();
    if (badPages.length + lost.length > 0) await restorePointers(db, packs);
    return {
      db,
      marks,
      replay,
      journalBytes: tuning.journalBytes,
      syncedCommit: Math.max(marks.lastCommit, witnessed),
      packs,
      damage: [...badPages, ...lost.map((text) => text + note)],
      space: new Space(path, tuning),
      survived,
    };
  } catch (error) {
    await db?.close();
    await survived();
    throw error;
  }
}

async function openDatabase(path: string, tuning: Tuning, createIfMissing: boolean): Promise<Database> {
  const letGo = await holdFiles(path);
  const db = new Level<string, Uint8Array>(path, {
    ...tuning.options,
    createIfMissing,
    keyEncoding: "utf8",
    valueEncoding: "view",
  }) as Database;
  try {
    await db.open();
    return db;
  } catch (error) {
    await letGo();
    throw error;
  }
}
