import type { Scope } from "../model/scope.js";
import { KiB, MiB } from "../model/units.js";
import type { Blocks } from "../store/blocks.js";
import type { Store, Usage } from "../store/store.js";

/** Less than this is not worth handing back, unless the disk is short. */
const MIN_GARBAGE_BYTES = 8 * MiB;
const MIN_GARBAGE_WHEN_SHORT_BYTES = 256 * KiB;

/** A node that stores and deletes less than this between two looks is at rest. */
const REST_BYTES = MiB;

/**
 * Hands back the space of deleted messages. A busy store does that by itself, but a drained one keeps its
 * size. Compacting rewrites all that is held, so it waits until there is as much to gain.
 */
export class Compactor {
  readonly #store: Store;
  readonly #blocks: Blocks;
  readonly #scope: Scope;
  #compacting = false;
  /** What the files took beyond the messages after the last compaction: ledgers, and so not garbage. */
  #overheadBytes = 0;
  #turnoverBytes = 0;

  constructor(store: Store, blocks: Blocks, scope: Scope) {
    this.#store = store;
    this.#blocks = blocks;
    this.#scope = scope;
  }

  consider({ fileBytes }: Usage, diskIsShort: boolean): void {
    const { addedBytes, heldBytes } = this.#blocks;
    const turnoverBytes = 2 * addedBytes - heldBytes;
    const atRest = Math.abs(turnoverBytes - this.#turnoverBytes) < REST_BYTES;
    this.#turnoverBytes = turnoverBytes;
    this.#overheadBytes = Math.min(this.#overheadBytes, Math.max(0, fileBytes - heldBytes));
    const garbageBytes = fileBytes - heldBytes - this.#overheadBytes;
    const worthwhile = diskIsShort
      ? garbageBytes > Math.max(MIN_GARBAGE_WHEN_SHORT_BYTES, heldBytes / 8)
      : garbageBytes > Math.max(MIN_GARBAGE_BYTES, heldBytes) && atRest;
    if (worthwhile && !this.#compacting) this.#compact();
  }

  #compact(): void {
    const { addedBytes, heldBytes } = this.#blocks;
    this.#compacting = true;
    this.#scope.follow(
      this.#store.compact().then(() => this.#store.usage()),
      ({ fileBytes }) => {
        this.#compacting = false;
        // What came and went meanwhile is still in the files, and is garbage.
        this.#overheadBytes = Math.max(0, fileBytes - heldBytes - (this.#blocks.addedBytes - addedBytes));
      },
    );
  }
}
