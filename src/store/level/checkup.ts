// What can be learned of a stopped node's directory without opening its store, which would write to it.
import { randomBytes, randomUUID } from "node:crypto";
import { access, constants, open, readdir, rm, stat, statfs } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { HopmqError, systemCodeOf } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { locate, prepare } from "./directory.js";
import { storeError } from "./errors.js";
import { PackFiles } from "./pack-files.js";
import { Space } from "./space.js";
import { tuningFor } from "./tuning.js";
import type { Usage } from "../store.js";

const PAGE_BYTES = 4096;

export interface Checkup extends Usage {
  /** The directory, or if there is none yet, the one that it would be made in. */
  readonly path: string;
  readonly hasStore: boolean;
}

/** Rejects as opening a store there would, short of what only its contents can tell. */
export async function checkDirectory(directory: string): Promise<Checkup> {
  try {
    const found = await locate(directory, true).catch(unlessNotFound);
    const path = found ?? (await nearestAbove(resolve(directory)));
    const hasStore = found !== undefined && (await prepare(found, true).catch(unlessNotFound)) !== undefined;
    await access(path, constants.W_OK | constants.X_OK);
    if (hasStore) await checkFiles(path);
    const { blocks, bsize, bavail } = await statfs(path);
    const tuning = tuningFor(blocks * bsize);
    if (!hasStore) {
      const freeBytes = Math.max(0, bavail * bsize - tuning.workingBytes - tuning.maxReserveBytes);
      return { path, hasStore, fileBytes: 0, freeBytes };
    }
    const space = new Space(path, tuning);
    // One that is stopped leaves the reserve as it is.
    await space.stop();
    return { path, hasStore, ...(await space.usage(await new PackFiles(path).totalBytes())) };
  } catch (error) {
    throw storeError(directory, error);
  }
}

/** Lends `use` a function that writes and syncs a page, in a file that loses its name as soon as it is made. */
export async function withScratchFile<Result>(
  path: string,
  use: (sync: () => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const name = join(path, `.hopmq-doctor-${randomUUID()}`);
  try {
    const file = await open(name, "wx", 0o600);
    const sync = async (): Promise<void> => {
      await file.write(randomBytes(PAGE_BYTES));
      await file.datasync();
    };
    // Closing waits for a sync that hangs.
    return await rm(name)
      .then(() => use(sync))
      .finally(() => void file.close().catch(() => {}));
  } catch (error) {
    throw storeError(path, error);
  }
}

/** A node that was once started with sudo leaves files that its own user cannot open, and root notices nothing. */
async function checkFiles(path: string): Promise<void> {
  const owner = (await stat(path)).uid;
  for (const name of await readdir(path)) {
    if (!/^(\w+\.(log|ldb|journal)|MANIFEST-\d+|[A-Z]+|packs)$/.test(name)) continue;
    const file = join(path, name);
    // The node may be running after all, and have deleted it.
    const stats = await stat(file).catch(() => undefined);
    if (stats?.uid === 0 && owner !== 0) {
      const cause = `${printable(file)} belongs to root, and its directory to another user.`;
      throw new HopmqError(
        "STORE_FAILED",
        `${cause} Give all the files there to the node's user, with "chown -R".`,
      );
    }
    if (stats) await access(file, constants.R_OK | constants.W_OK);
  }
}

async function nearestAbove(path: string): Promise<string> {
  const parent = dirname(path);
  return (await locate(parent, true).catch(unlessNotFound)) ?? nearestAbove(parent);
}

function unlessNotFound(error: unknown): undefined {
  if (systemCodeOf(error) !== "NOT_FOUND") throw error;
}
