import { existsSync } from "node:fs";
import { access, chmod, constants, mkdir, open, readdir, realpath, stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { HopmqError, systemCodeOf } from "../../model/errors.js";
import { printable, quote } from "../../model/text.js";
import { demandKnownFormat } from "../format.js";
import { damaged } from "./errors.js";
import { readWitness, WITNESS_FILE } from "./witness.js";

const PRIVATE_MODE = 0o700;

/** What file systems, desktops and version control leave in a directory that people would call empty. */
const CLUTTER =
  /^(lost\+found|System Volume Information|\$RECYCLE\.BIN|Thumbs\.db|desktop\.ini|\.(DS_Store|Trash.*|fseventsd|Spotlight-V100|snapshots?|zfs|(git)?keep|gitignore))$/;

/** LevelDB's logs and tables. */
export const DATA_FILE = /^\d+\.(log|ldb)$/;
export const JOURNAL_FILE = /^[\da-f]{16}\.journal$/;

/** Returns the directory's real path, having made it if it is absent and may be. */
export async function locate(directory: string, mustExist: boolean): Promise<string> {
  try {
    if (!mustExist) await makeDirectory(resolve(directory));
    if ((await stat(directory)).isDirectory()) return await realpath(directory);
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT" && mustExist) throw noStore(directory);
    if (systemCodeOf(error) !== "ENOTDIR") throw error;
  }
  throw new HopmqError(
    "STORE_FOREIGN",
    `${printable(directory)} is a file, or lies under one, and a store needs a directory. Choose another path.`,
  );
}

/**
 * Makes sure that LevelDB may be let into the directory, and returns whether it is to create a store there.
 * Left to decide that for itself, it takes a store without CURRENT for none and deletes the tables.
 */
export async function prepare(path: string, mustExist: boolean): Promise<boolean> {
  const names = (await readdir(path)).filter((name) => !CLUTTER.test(name)).sort();
  const ours = names.includes(WITNESS_FILE);
  if (!ours && names.length > 0) throw foreign(path, names);
  await access(path, constants.W_OK);
  if (ours) demandKnownFormat(await readWitness(path, "format"), printable(path));
  if (names.includes("CURRENT")) return false;
  // Short of this, whatever is here was left by a crash during creation.
  if (ours && (await everHeldData(path, names))) throw damaged(path, "its file CURRENT is missing");
  if (mustExist) throw noStore(path);

  // A mount point may belong to someone else, or have no modes at all.
  await chmod(path, PRIVATE_MODE).catch(() => {});
  await writeFile(join(path, WITNESS_FILE), "", { flag: "a" });
  await syncDirectory(path);
  return true;
}

export async function syncDirectory(path: string): Promise<void> {
  // Windows has no such call, and needs none.
  if (process.platform === "win32") return;
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
}

/** A file that compaction has just deleted has a size of 0. */
export async function sizeOf(file: string): Promise<number> {
  return (await stat(file).catch(unlessAbsent))?.size ?? 0;
}

export function unlessAbsent(error: unknown): undefined {
  if (systemCodeOf(error) !== "ENOENT") throw error;
}

export async function totalSize(path: string, names: readonly string[]): Promise<number> {
  const sizes = await Promise.all(names.map((name) => sizeOf(join(path, name))));
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** Makes it and its parents durably. Node's `recursive` would also turn "read-only" into "no such file". */
export async function makeDirectory(path: string): Promise<void> {
  const parent = dirname(path);
  if (parent !== path && !existsSync(parent)) await makeDirectory(parent);
  try {
    await mkdir(path, PRIVATE_MODE);
    await syncDirectory(parent);
  } catch (error) {
    if (systemCodeOf(error) !== "EEXIST") throw error;
  }
}

async function everHeldData(path: string, names: readonly string[]): Promise<boolean> {
  const dataFiles = names.filter((name) => DATA_FILE.test(name) || JOURNAL_FILE.test(name));
  return (await readWitness(path, "commit")) > 0 || (await totalSize(path, dataFiles)) > 0;
}

function noStore(directory: string): HopmqError {
  return new HopmqError("NOT_FOUND", `There is no store in ${printable(directory)}. Check the path.`);
}

function foreign(path: string, names: readonly string[]): HopmqError {
  const hint = names.includes("CURRENT")
    ? ` If it is a hopmq store that lost its file ${WITNESS_FILE}, create an empty file of that name.`
    : "";
  return new HopmqError(
    "STORE_FOREIGN",
    `${printable(path)} holds files that are not a hopmq store, such as ${quote(names[0] ?? "")}. ` +
      `Nothing was changed. Choose an empty directory.${hint}`,
  );
}
