import { open, readdir, rm } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { systemCodeOf } from "../../model/errors.js";
import { bodyOfChunk } from "../keys.js";
import { makeDirectory, sizeOf, syncDirectory } from "./directory.js";
import { freeGently } from "./freeing.js";
import type { Batch } from "../store.js";

const DIRECTORY = "bodies";
const FILE_NAME = /^[\da-f]{13}$/;

/** A pointer says where a chunk is in its file, and how long. The chunk's own checksum covers both. */
const OFFSET_BYTES = 6;
const LENGTH_BYTES = 3;

/** Files that are kept open for the next chunk, since every other write waits while one is opened. */
const MAX_OPEN_FILES = 16;

/**
 * Keeps the chunks of each large body in a file of its own, while LevelDB has a pointer under each chunk's key. It would
 * write them five times over as it compacts, and every small write on that disk would wait for those syncs.
 *
 * A file is synced before the batch that points into it, and removed after the last pointer. So the batch alone decides
 * what is stored, and a crash leaves at worst a file that nothing points to, which the next opening removes.
 */
export class BodyFiles {
  readonly #path: string;
  readonly #isPointedTo: (body: string) => Promise<boolean>;
  readonly #sizes = new Map<string, number>();
  readonly #open = new Map<string, FileHandle>();
  /** Bodies that may have no pointer left. */
  readonly #doubtful: Set<string>;
  readonly #readers = new Set<Promise<void>>();
  /** The body that is being judged, unless it has been written to since. */
  #accused: string | undefined;
  #removal: { readonly body: string; readonly done: Promise<unknown> } | undefined;
  #sweeping = false;
  #stopped = false;

  /** `found` is what `listBodies` gave. */
  constructor(path: string, found: readonly string[], isPointedTo: (body: string) => Promise<boolean>) {
    this.#path = path;
    this.#isPointedTo = isPointedTo;
    this.#doubtful = new Set(found);
    void this.#sweep();
  }

  get bytes(): number {
    let bytes = 0;
    for (const size of this.#sizes.values()) bytes += size;
    return bytes;
  }

  /** Syncs the chunks of a batch, and has `write` store it with pointers in their place. */
  async commit(batch: Batch, write: (batch: Batch) => Promise<void>): Promise<void> {
    const added = new Map<string, Map<string, Uint8Array>>();
    const shrunk = new Set<string>();
    for (const [key, value] of batch) {
      const body = bodyOfChunk(key);
      if (body === undefined) continue;
      if (value === undefined) shrunk.add(body);
      else added.set(body, (added.get(body) ?? new Map<string, Uint8Array>()).set(key, value));
    }
    const pointers: [string, Uint8Array][] = [];
    for (const [body, chunks] of added) pointers.push(...(await this.#append(body, chunks)));
    await write(pointers.length > 0 ? new Map([...batch, ...pointers]) : batch);
    for (const body of shrunk) this.#doubtful.add(body);
    if (shrunk.size > 0) void this.#sweep();
  }

  /** No file that has a pointer now is removed until the function that this returns is called. */
  hold(): () => void {
    let release = (): void => {};
    const reader = new Promise<void>((resolve) => (release = resolve));
    this.#readers.add(reader);
    return () => {
      this.#readers.delete(reader);
      release();
    };
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.allSettled([
      this.#removal?.done,
      ...Array.from(this.#open.keys(), (body) => this.#close(body)),
    ]);
  }

  async #append(body: string, chunks: ReadonlyMap<string, Uint8Array>): Promise<[string, Uint8Array][]> {
    // After a crash, a new body may get the id of a file that is about to be removed.
    this.#doubtful.delete(body);
    if (this.#accused === body) this.#accused = undefined;
    const file = this.#open.get(body) ?? (await this.#openFile(body));
    const pointers: [string, Uint8Array][] = [];
    const start = this.#sizes.get(body) ?? 0;
    let end = start;
    for (const [key, { length }] of chunks) {
      pointers.push([key, pointerTo(end, length)]);
      end += length;
    }
    const { bytesWritten } = await file.writev([...chunks.values()]);
    // A write that fills the disk only stops short. It is the next one that says why.
    if (bytesWritten < end - start)
      await file.appendFile(Buffer.concat([...chunks.values()]).subarray(bytesWritten));
    await file.datasync();
    this.#sizes.set(body, end);
    return pointers;
  }

  async #openFile(body: string): Promise<FileHandle> {
    if (this.#removal?.body === body) await this.#removal.done;
    const [oldest] = this.#open.keys();
    if (oldest && this.#open.size >= MAX_OPEN_FILES) await this.#close(oldest);
    const directory = join(this.#path, DIRECTORY);
    await makeDirectory(directory);
    const file = await open(join(directory, body), "a");
    this.#open.set(body, file);
    this.#sizes.set(body, (await file.stat()).size);
    await syncDirectory(directory);
    return file;
  }

  async #close(body: string): Promise<void> {
    const file = this.#open.get(body);
    this.#open.delete(body);
    await file?.close();
  }

  async #sweep(): Promise<void> {
    if (this.#sweeping) return;
    this.#sweeping = true;
    // A file that cannot be judged or removed only takes up room, until the next opening tries again.
    for (const body of this.#doubtful) if (!this.#stopped) await this.#judge(body).catch(() => {});
    this.#sweeping = false;
  }

  async #judge(body: string): Promise<void> {
    const file = fileOf(this.#path, body);
    this.#doubtful.delete(body);
    this.#accused = body;
    const size = await sizeOf(file);
    if (!this.#sizes.has(body)) this.#sizes.set(body, size);
    if (await this.#isPointedTo(body)) return;
    await Promise.all(this.#readers);
    if (this.#stopped || this.#accused !== body) return;
    this.#sizes.delete(body);
    this.#removal = { body, done: this.#remove(body).catch(() => {}) };
    await this.#removal.done;
  }

  async #remove(body: string): Promise<void> {
    await this.#close(body);
    const name = fileOf(this.#path, body);
    const file = await open(name, "r+");
    await rm(name).finally(() => freeGently(file, () => !this.#stopped));
  }
}

/** The bodies that have a file in the store at `path`. */
export async function listBodies(path: string): Promise<string[]> {
  try {
    return (await readdir(join(path, DIRECTORY))).filter((name) => FILE_NAME.test(name));
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** The value of a key, given what LevelDB has under it. A chunk that is missing from its file gives no bytes. */
export async function followPointer(path: string, key: string, stored: Uint8Array): Promise<Uint8Array> {
  const body = bodyOfChunk(key);
  if (body === undefined) return stored;
  if (stored.length !== OFFSET_BYTES + LENGTH_BYTES) return new Uint8Array();
  const pointer = Buffer.from(stored);
  const chunk = Buffer.allocUnsafe(pointer.readUIntBE(OFFSET_BYTES, LENGTH_BYTES));
  try {
    const file = await open(fileOf(path, body), "r");
    const reading = file.read(chunk, 0, chunk.length, pointer.readUIntBE(0, OFFSET_BYTES));
    const { bytesRead } = await reading.finally(() => file.close());
    return bytesRead === chunk.length ? chunk : new Uint8Array();
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return new Uint8Array();
    throw error;
  }
}

function pointerTo(offset: number, length: number): Uint8Array {
  const pointer = Buffer.alloc(OFFSET_BYTES + LENGTH_BYTES);
  pointer.writeUIntBE(offset, 0, OFFSET_BYTES);
  pointer.writeUIntBE(length, OFFSET_BYTES, LENGTH_BYTES);
  return pointer;
}

function fileOf(path: string, body: string): string {
  return join(path, DIRECTORY, body);
}
