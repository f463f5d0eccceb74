import { appendFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { sizeOf } from "./directory.js";

/** It has a byte for each opening in a row that was neither closed nor lasted. */
const OPENINGS_FILE = "OPENINGS";

const LASTING_MS = 600_000;

/** More than a few unlucky kills, which must not make the next start slow. */
const LOOP = 5;

export interface Opening {
  /** Whether the process keeps dying with the store open, as it does when LevelDB aborts over a bad page. */
  readonly crashLoop: boolean;
  /** The process has outlived this opening. */
  readonly survived: () => Promise<void>;
}

/** The count is only a hint, so a failure to keep it is ignored. */
export async function countOpening(path: string): Promise<Opening> {
  const file = join(path, OPENINGS_FILE);
  const crashes = await sizeOf(file);
  await appendFile(file, ".").catch(() => {});
  const survived = async (): Promise<void> => {
    clearTimeout(timer);
    await rm(file, { force: true }).catch(() => {});
  };
  const timer = setTimeout(() => void survived(), LASTING_MS).unref();
  return { crashLoop: crashes > 0 && crashes % LOOP === 0, survived };
}
