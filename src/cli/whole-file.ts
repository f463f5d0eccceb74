import { rmSync } from "node:fs";
import { lstat, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import { syncDirectory } from "../store/level/directory.js";
import { fileError } from "./file-error.js";
import { evenIfStopped } from "./stop-signal.js";
import { confirm } from "./terminal/confirm.js";

/** For a file that is to be as private as the data directory that it came from. */
export const PRIVATE_MODE = 0o600;

/** An earlier file may be the only copy of messages that have been removed since. */
export async function demandReplaceable(file: string, { yes }: { readonly yes?: true }): Promise<void> {
  const existing = await lstat(file).catch(() => undefined);
  if (existing?.isFile() === false)
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(file)} is not an ordinary file. Name one, or use standard output.`,
    );
  if (existing?.size && !yes) await confirm(`replace ${quote(file)}`);
}

/** Whoever sees the file may rely on it, so it appears only once all of it is on disk. */
export async function createWhole<Result>(
  file: string,
  fill: (put: (data: string | Uint8Array) => Promise<void>) => Promise<Result>,
  mode?: number,
): Promise<Result> {
  const partial = `${file}.${process.pid}.partial`;
  const forget = evenIfStopped(() => rmSync(partial, { force: true }));
  try {
    const handle = await open(partial, "wx", mode);
    const filling = fill((data) => handle.appendFile(data));
    await filling.then(() => handle.sync()).finally(() => handle.close());
    await rename(partial, file);
    // Not every file system that a file is carried on can do this.
    await syncDirectory(dirname(file)).catch(() => {});
    return await filling;
  } catch (error) {
    throw fileError(`write ${quote(file)}`, error);
  } finally {
    forget();
    await rm(partial, { force: true }).catch(() => {});
  }
}
