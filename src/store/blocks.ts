import assert from "node:assert";
import { CounterSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { HopmqError } from "../model/errors.js";
import { BlockCache } from "./block-cache.js";
import type { BlockHolder } from "./block-cache.js";
import type { Committer } from "./committer.js";
import { blockKey, holdersKey } from "./keys.js";
import { decodeRecord } from "./record.js";
import type { Totals } from "./totals.js";

/** About what a bundle's entry and keys take up beside its block. */
export const BUNDLE_OVERHEAD_BYTES = 256;

/** Stores each block once, however many entries refer to it, and deletes it with the last of them. */
export class Blocks {
  readonly cache: BlockCache;
  readonly #committer: Committer;
  readonly #totals: Totals;
  #addedBytes = 0;
  #counting = false;

  constructor(committer: Committer, totals: Totals) {
    this.cache = new BlockCache(committer);
    this.#committer = committer;
    this.#totals = totals;
    this.#count();
  }

  get heldBytes(): number {
    return this.#totals.heldBytes;
  }

  /** All that was stored in this run, whether or not it is still held. */
  get addedBytes(): number {
    return this.#addedBytes;
  }

  /** Stores a block that `holders` entries will refer to, and returns its id. Only a `shared` one can gain more. */
  add(block: Uint8Array, holders: number, shared = holders > 1): number {
    const id = this.#totals.nextBlock++;
    this.#committer.putBytes(blockKey(id), block);
    if (shared) this.#saveHolders(id, holders);
    this.cache.add(id, block);
    this.#addedBytes += block.length + BUNDLE_OVERHEAD_BYTES;
    this.#totals.heldBytes += block.length + BUNDLE_OVERHEAD_BYTES;
    this.#totals.save();
    return id;
  }

  /** Gives a counter to a block that has had one holder. Its entry has to be marked `shared`. */
  share({ block }: BlockHolder): void {
    this.#saveHolders(block, 1);
  }

  /** This many more entries refer to the block. */
  hold({ block, header, shared }: BlockHolder, more: number): void {
    assert(shared, "a block that has no counter gained a holder");
    this.#changeHolders(block, header.blockBytes, more);
  }

  /** One entry fewer refers to the block. */
  release({ block, header, shared }: BlockHolder): void {
    if (shared) this.#changeHolders(block, header.blockBytes, -1);
    else this.#delete(block, header.blockBytes);
  }

  /** The counter has to be read first. Until then the change is kept with the totals, so a crash loses none. */
  #changeHolders(id: number, blockBytes: number, by: number): void {
    const change = (this.#totals.holderChanges.get(id)?.change ?? 0) + by;
    this.#totals.holderChanges.set(id, { blockBytes, change });
    this.#totals.save();
    this.#count();
  }

  #count(): void {
    const changes = this.#totals.holderChanges;
    if (this.#counting || changes.size === 0) return;
    this.#counting = true;
    const ids = [...changes.keys()];
    this.#committer.read(ids.map(holdersKey), (values) => {
      for (const [index, id] of ids.entries()) {
        const { blockBytes = 0, change = 0 } = changes.get(id) ?? {};
        const holders = readHolders(id, values[index]) + change;
        changes.delete(id);
        this.#saveHolders(id, holders);
        if (holders === 0) this.#delete(id, blockBytes);
      }
      this.#totals.save();
      this.#counting = false;
      this.#count();
    });
  }

  #saveHolders(id: number, holders: number): void {
    if (holders === 0) this.#committer.delete(holdersKey(id));
    else this.#committer.put(holdersKey(id), CounterSchema, () => ({ value: BigInt(holders) }));
  }

  #delete(id: number, blockBytes: number): void {
    this.#committer.delete(blockKey(id));
    this.cache.delete(id);
    this.#totals.heldBytes -= blockBytes + BUNDLE_OVERHEAD_BYTES;
    this.#totals.save();
  }
}

function readHolders(id: number, value: Uint8Array | undefined): number {
  const counter = value && decodeRecord(holdersKey(id), CounterSchema, value);
  if (!counter) throw new HopmqError("STORE_DAMAGED", `The record ${holdersKey(id)} is damaged or missing.`);
  return Number(counter.value);
}
