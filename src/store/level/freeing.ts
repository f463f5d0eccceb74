import { open, readdir } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { GiB, MiB } from "../../model/units.js";

/** A disk that is told of freed blocks (`discard`) takes seconds over a gigabyte, and syncs nothing meanwhile. */
const STEP_BYTES = 2 * MiB;

/** Each takes a file descriptor. The newest are held, since those are replaced most often. */
const MAX_HELD_TABLES = 256;

/** With more than this many waiting to be freed, it is done at once, so as to keep up with compaction. */
const MAX_LINGERING_TABLES = 16;

/** On a disk with less to spare, space has to come back as soon as it can. */
const ROOMY_BYTES = 2 * GiB;

/** Closes a file. If it has been deleted, its space is handed back a step at a time for as long as `mayLinger`. */
export async function freeGently(file: FileHandle, mayLinger: () => boolean): Promise<void> {
  try {
    // With a name left, it is part of somebody's copy of the directory.
    const { size, nlink } = await file.stat();
    for (let left = size; left > 0 && nlink === 0 && mayLinger();) {
      const began = performance.now();
      left = Math.max(0, left - STEP_BYTES);
      await file.truncate(left);
      await sleep(performance.now() - began);
    }
  } finally {
    await file.close();
  }
}

/**
 * LevelDB deletes the tables that a compaction has replaced while it holds the lock that every read and write needs,
 * and so stops the node for tenths of a second. A table that is open here loses only its name then.
 */
export class HeldTables {
  readonly #path: string;
  readonly #liveTables: () => string;
  readonly #held = new Map<string, FileHandle>();
  #isHolding = false;
  #reviewing: Promise<void> | undefined;

  /** `liveTables` gives LevelDB's property `sstables`. */
  constructor(path: string, liveTables: () => string) {
    this.#path = path;
    this.#liveTables = liveTables;
  }

  /** Holds the tables that are new, and frees those that have gone. */
  review(freeBytes: number): Promise<void> {
    this.#isHolding = freeBytes >= ROOMY_BYTES;
    // If this fails, LevelDB only frees its tables by itself.
    this.#reviewing ??= this.#catchUp()
      .catch(() => {})
      .finally(() => (this.#reviewing = undefined));
    return this.#reviewing;
  }

  async letGo(): Promise<void> {
    this.#isHolding = false;
    await this.#reviewing;
    await Promise.allSettled(Array.from(this.#held.values(), (file) => file.close()));
    this.#held.clear();
  }

  async #catchUp(): Promise<void> {
    for (;;) {
      const wanted = this.#isHolding ? await this.#holdNewest() : new Set<string>();
      const unwanted = [...this.#held].filter(([name]) => !wanted.has(name));
      if (!unwanted[0]) return;
      const [name, file] = unwanted[0];
      this.#held.delete(name);
      // A table that somebody else has deleted is still being read.
      const isDead = this.#isHolding && !this.#liveTables().includes(` ${parseInt(name)}:`);
      await freeGently(file, () => isDead && this.#isHolding && unwanted.length <= MAX_LINGERING_TABLES);
    }
  }

  async #holdNewest(): Promise<Set<string>> {
    const tables = (await readdir(this.#path)).filter((name) => /^\d+\.ldb$/.test(name));
    const newest = tables.sort((a, b) => parseInt(b) - parseInt(a)).slice(0, MAX_HELD_TABLES);
    for (const name of newest) {
      const file = !this.#held.has(name) && (await open(join(this.#path, name), "r+").catch(() => {}));
      if (file) this.#held.set(name, file);
    }
    return new Set(newest);
  }
}
