import { link, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { DATA_FILE } from "./level-directory.js";

const HELD = ".held";
export const KEPT = ".damaged";

/**
 * Opening deletes the log that it has replayed, with whatever it skipped, and any table that a damaged
 * manifest forgot. A second name for each file keeps it, at no cost, until we know whether all was well.
 * Returns a function that takes those names away again, for when opening fails.
 */
export async function holdFiles(path: string): Promise<() => Promise<unknown>> {
  const files = (await readdir(path)).filter((name) => DATA_FILE.test(name)).map((name) => join(path, name));
  // Not every file system has hard links, and a crash may have left some in place.
  const links = await Promise.allSettled(files.map((file) => link(file, file + HELD)));
  const held = files.filter((_, index) => links[index]?.status === "fulfilled");
  return () => Promise.allSettled(held.map((file) => rm(file + HELD)));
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
      await rm(join(path, name), { force: true });
    }
  }
  return kept;
}
