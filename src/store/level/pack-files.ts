import { open, readdir, rename, rm } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../model/units.js";
import { sortable } from "../keys.js";
import type { Pair, Value } from "./database.js";
import { makeDirectory, syncDirectory, totalSize, unlessAbsent } from "./directory.js";
import { freeGently } from "./freeing.js";
import { bytesOf, headBytesOf, headOf, isPointer, parseAll, pointersOf, UNREADABLE } from "./pack-format.js";
import type { Pointer } from "./pack-format.js";

const DIRECTORY = "packs";
const FILE_NAME = /^[\da-f]{13}$/;
/** A pack's name ends in this until it is synced, so any other is whole. */
const UNFINISHED = ".part";

/** One read of this much has the table of most packs. */
const FIRST_READ_BYTES = 4 * KiB;

export interface Contents {
  readonly pack: number;
  readonly fileBytes: number;
  /** Undefined if the table is damaged. */
  readonly pointers: readonly Pointer[] | undefined;
}

/** The packs of the store at a path. A file is never changed, but a smaller one may take its name. */
export class PackFiles {
  readonly #directory: string;
  #directoryMade: Promise<void> | undefined;

  constructor(path: string) {
    this.#directory = join(path, DIRECTORY);
  }

  /** The oldest first. */
  async list(): Promise<number[]> {
    const names = (await this.#names()).filter((name) => FILE_NAME.test(name));
    return names.sort().map((name) => parseInt(name, 16));
  }

  async totalBytes(): Promise<number> {
    return totalSize(this.#directory, await this.#names());
  }

  /** Only whoever has the store's lock may call this. */
  async removeUnfinished(): Promise<void> {
    for (const name of await this.#names())
      if (name.endsWith(UNFINISHED)) await rm(join(this.#directory, name));
  }

  /** Resolves once the file and its name are synced. */
  async write(pack: number, blocks: readonly Pair[]): Promise<Contents> {
    await (this.#directoryMade ??= makeDirectory(this.#directory));
    const head = headOf(blocks);
    const parts = [head, ...blocks.map(([, value]) => value)];
    const name = this.#nameOf(pack);
    try {
      await writeSyncedFile(name + UNFINISHED, parts);
      await rename(name + UNFINISHED, name);
    } catch (error) {
      // It may hold the last free bytes of the disk, which opening the store needs.
      await rm(name + UNFINISHED, { force: true }).catch(() => {});
      throw error;
    }
    await syncDirectory(this.#directory);
    return { pack, fileBytes: bytesOf(parts), pointers: pointersOf(pack, head) };
  }

  /** Undefined if there is no such pack. */
  contentsOf(pack: number): Promise<Contents | undefined> {
    return this.#using(pack, async (file) => {
      const [{ size }, pointers] = await Promise.all([file.stat(), tableOf(pack, file)]);
      return { pack, fileBytes: size, pointers };
    });
  }

  /** The values of keys, given what LevelDB has under them. */
  resolve(keys: readonly string[], stored: readonly Value[]): Promise<Value[]> {
    return this.read(parseAll(keys, stored));
  }

  /** Puts its block in the place of each pointer. One that is missing from its pack gives no bytes. */
  async read(wanted: readonly (Value | Pointer)[]): Promise<Value[]> {
    const packs = new Set(wanted.filter(isPointer).map(({ pack }) => pack));
    const blocks = new Map<Pointer, Uint8Array>();
    const readPack = (pack: number): Promise<unknown> =>
      this.#using(pack, async (file) => {
        const table = await tableOf(pack, file);
        const pointers = wanted.filter(isPointer).filter((pointer) => pointer.pack === pack);
        await Promise.all(
          pointers.map(async (pointer) => blocks.set(pointer, await blockAt(file, table, pointer))),
        );
      });
    await Promise.all(Array.from(packs, readPack));
    return wanted.map((value) => (isPointer(value) ? (blocks.get(value) ?? UNREADABLE) : value));
  }

  async remove(pack: number, mayLinger: () => boolean): Promise<void> {
    const name = this.#nameOf(pack);
    const file = await open(name, "r+").catch(unlessAbsent);
    if (file) await rm(name).finally(() => freeGently(file, mayLinger));
  }

  async #using<Result>(
    pack: number,
    use: (file: FileHandle) => Promise<Result>,
  ): Promise<Result | undefined> {
    const file = await open(this.#nameOf(pack)).catch(unlessAbsent);
    return file && use(file).finally(() => file.close());
  }

  async #names(): Promise<string[]> {
    return (await readdir(this.#directory).catch(unlessAbsent)) ?? [];
  }

  #nameOf(pack: number): string {
    return join(this.#directory, sortable(pack));
  }
}

async function writeSyncedFile(name: string, parts: readonly Uint8Array[]): Promise<void> {
  const file = await open(name, "wx");
  try {
    const { bytesWritten } = await file.writev(parts);
    // A write that fills the disk only stops short. It is the next one that says why.
    if (bytesWritten < bytesOf(parts)) await file.writeFile(Buffer.concat(parts).subarray(bytesWritten));
    await file.datasync();
  } finally {
    await file.close();
  }
}

async function tableOf(pack: number, file: FileHandle): Promise<Pointer[] | undefined> {
  const start = await readFrom(file, 0, FIRST_READ_BYTES);
  const bytes = headBytesOf(start);
  return pointersOf(pack, bytes <= start.length ? start.subarray(0, bytes) : await readFrom(file, 0, bytes));
}

async function blockAt(
  file: FileHandle,
  table: readonly Pointer[] | undefined,
  pointer: Pointer,
): Promise<Uint8Array> {
  const place = table ? table.find(({ key }) => key === pointer.key) : pointer;
  const block = place && (await readFrom(file, place.offset, place.length));
  return block?.length === pointer.length ? block : UNREADABLE;
}

/** As many of the bytes as the file has. */
async function readFrom(file: FileHandle, offset: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  const { bytesRead } = await file.read(bytes, 0, length, offset);
  return bytes.subarray(0, bytesRead);
}
