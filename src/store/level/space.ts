import { randomBytes } from "node:crypto";
import { appendFile, readdir, rm, statfs, truncate } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../model/units.js";
import { sizeOf, totalSize } from "./directory.js";
import { clamp } from "./tuning.js";
import type { Tuning } from "./tuning.js";
import type { Usage } from "../store.js";

const RESERVE_FILE = "RESERVE";

/** Closing waits for one of these at most. */
const CHUNK_BYTES = 512 * KiB;

/**
 * The room that a store has. LevelDB needs free space even to open or to delete, so some is held back in a
 * file, which is given up when the disk is full and put back once there is room.
 */
export class Space {
  readonly #path: string;
  readonly #reserve: string;
  readonly #tuning: Tuning;
  #resizing: Promise<void> | undefined;
  #stopped = false;

  constructor(path: string, tuning: Tuning) {
    this.#path = path;
    this.#reserve = join(path, RESERVE_FILE);
    this.#tuning = tuning;
  }

  /** Also resizes the reserve, in the background: up if it is short and there is room, down after a drain. */
  async usage(packBytes: number): Promise<Usage> {
    const { workingBytes, minReserveBytes, maxReserveBytes } = this.#tuning;
    const names = (await readdir(this.#path)).filter((name) => name !== RESERVE_FILE);
    const fileBytes = packBytes + (await totalSize(this.#path, names));
    const heldBytes = await sizeOf(this.#reserve);
    const spareBytes = (await this.availableBytes()) + heldBytes - workingBytes;

    const wantedBytes = clamp(fileBytes, minReserveBytes, maxReserveBytes);
    const short = heldBytes < wantedBytes && wantedBytes <= spareBytes;
    // The files of a busy store swell and shrink all the time, and the reserve must not follow each swing.
    const outgrown = heldBytes > minReserveBytes && fileBytes < minReserveBytes / 2;
    if ((short || outgrown) && !this.#stopped) {
      // If the disk fills meanwhile, the next look at it finds the reserve short, and no room.
      this.#resizing ??= (short ? this.#fill(wantedBytes) : truncate(this.#reserve, wantedBytes))
        .catch(() => {})
        .finally(() => (this.#resizing = undefined));
    }
    return { fileBytes, freeBytes: Math.max(0, spareBytes - Math.max(heldBytes, maxReserveBytes)) };
  }

  /** What the file system has free. */
  async availableBytes(): Promise<number> {
    const { bavail, bsize } = await statfs(this.#path);
    return bavail * bsize;
  }

  /** Gives up the reserve. It is for the next `Space` of this directory to put it back. */
  async release(): Promise<void> {
    await this.stop();
    await rm(this.#reserve, { force: true });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#resizing;
  }

  async #fill(wantedBytes: number): Promise<void> {
    // A file system that compresses would hold nothing back for zeros.
    const chunk = randomBytes(CHUNK_BYTES);
    let missingBytes = wantedBytes - (await sizeOf(this.#reserve));
    for (; missingBytes > 0 && !this.#stopped; missingBytes -= CHUNK_BYTES) {
      await appendFile(this.#reserve, chunk.subarray(0, missingBytes));
    }
  }
}
