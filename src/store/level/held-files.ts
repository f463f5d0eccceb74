import { linkSync, unlinkSync } from "node:fs";
import { readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { DATA_FILE } from "./directory.js";

const HELD = ".held";
export const KEPT = ".damaged";

/**
 * Opening deletes the log that it has replayed, with whatever it skipped, and any table that a damaged
 * manifest forgot. A second name for each file keeps it, at no cost, until we know whether all was well.
 * Returns a function that takes those names away again, for when opening fails.
 */
export async function holdFiles(path: string): Promise<() => Promise<unknown>> {
  const files = (await readdir(path)).filter((name) => DATA_FILE.test(name)).map((name) => join(path, name));
  const held = files.filter(hold);
  return () => Promise.allSettled(held.map((file) => rm(file + HELD)));
}

/** A large store has thousands of files, and each would take ten times as long through the thread pool. */
function hold(file: string): boolean {
  try {
    linkSync(file, file + HELD);
    return true;
  } catch {
    // Not every file system has hard links, and a crash may have left some in place.
    return false;
  }
}

/** Lets go of the held files, but for those that a damaged store has deleted. Returns their new names. */
export async function settleHeldFiles(path: string, isDamaged: boolean): Promise<string[]> {
  const names = new Set(await readdir(path));
  const kept: string[] = [];
  for (const name of names) {
    if (!name.endsWith(HELD)) continue;
    const original = name.slice(0, -HELD.length);
    if (isDamaged && !names.has(original)) {
      await rename(join(path, name), join(path, original + KEPT));
      kept.push(original + KEPT);
    } else {
      unlinkSync(join(path, name));
    }
  }
  return kept;
}
