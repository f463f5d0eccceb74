import { randomBytes } from "node:crypto";
import { constants, open } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../model/units.js";
import type { Batch } from "../store.js";
import type { Change } from "./database.js";
import { syncDirectory } from "./directory.js";
import { MARKER_BYTES, writeRecord } from "./journal-format.js";

/** A sync costs more when it changes the size of the file, so that grows in steps. */
const STEP_BYTES = 64 * KiB;

/** A write that syncs by itself saves a turn of the thread pool. But on a Mac it leaves the data in the drive's cache. */
const WRITES_SYNC = process.platform === "linux";

/** From `start` up to `end`. */
export interface Place {
  readonly start: number;
  readonly end: number;
}

/** The file that commits are written to, round and round, and its image in memory. It is named after its marker. */
export class Journal {
  readonly #file: FileHandle;
  readonly #marker: Buffer;
  readonly #ring: Buffer;
  #head = 0;
  #fileBytes = 0;
  #emptying: Promise<void> | undefined;

  private constructor(file: FileHandle, marker: Buffer, capacityBytes: number) {
    this.#file = file;
    this.#marker = marker;
    this.#ring = Buffer.alloc(capacityBytes);
  }

  static async create(path: string, capacityBytes: number): Promise<Journal> {
    const marker = randomBytes(MARKER_BYTES);
    const flags = constants.O_WRONLY | constants.O_CREAT | (WRITES_SYNC ? constants.O_DSYNC : 0);
    const file = await open(join(path, `${marker.toString("hex")}.journal`), flags);
    try {
      await syncDirectory(path);
      return new Journal(file, marker, capacityBytes);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /** Where the next record goes. It is for the caller to see that nothing there is needed any more. */
  placeFor(bytes: number): Place {
    const start = this.#head + bytes <= this.#ring.length ? this.#head : 0;
    return { start, end: start + bytes };
  }

  /** Resolves once the commit is synced, with its changes as views that last until their place is used again. */
  async write({ start, end }: Place, number: number, batch: Batch): Promise<Change[]> {
    const changes = writeRecord(this.#ring, start, this.#marker, number, batch);
    const paddedEnd = end > this.#fileBytes ? this.#growPast(end) : end;
    this.#head = end;
    if (this.#emptying) await this.#emptying;
    // A write that fills the disk only stops short. It is the next one that says why.
    for (let at = start; at < paddedEnd;)
      at += (await this.#file.write(this.#ring, at, paddedEnd - at, at)).bytesWritten;
    if (!WRITES_SYNC) await this.#file.datasync();
    return changes;
  }

  /** Hands back the space. No write may be under way, and no record needed. */
  async empty(): Promise<void> {
    this.#head = this.#fileBytes = 0;
    this.#emptying = this.#file.truncate();
    await this.#emptying;
    this.#emptying = undefined;
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  #growPast(end: number): number {
    this.#fileBytes = Math.min(Math.ceil(end / STEP_BYTES) * STEP_BYTES, this.#ring.length);
    this.#ring.fill(0, end, this.#fileBytes);
    return this.#fileBytes;
  }
}

/** The marker of the journal that has this name. */
export function markerOf(name: string): Buffer {
  return Buffer.from(name.slice(0, 2 * MARKER_BYTES), "hex");
}
