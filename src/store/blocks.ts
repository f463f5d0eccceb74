import assert from "node:assert";
import { HoldersRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { Bundle } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import {
  chunksOf,
  emptyBody,
  isSameBody,
  readLargeBody,
  withChunk,
  writeLargeBody,
} from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { BlockCache } from "./block-cache.js";
import type { BlockHolder } from "./block-cache.js";
import { chunkKeys } from "./chunks.js";
import type { Committer } from "./committer.js";
import { blockKey, chunkKey, holdersKey } from "./keys.js";
import { decodeRecord, seal } from "./record.js";
import type { Totals } from "./totals.js";

/** About what a bundle's entry and keys take up beside its block. */
export const BUNDLE_OVERHEAD_BYTES = 256;

interface Holders {
  readonly count: number;
  readonly body?: LargeBody | undefined;
}

/**
 * Stores each block once, however many entries refer to it, and deletes it with the last of them. The same goes for
 * a large body, which every entry holds whose header names it, whichever block that entry has.
 */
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
  add({ header, block }: Bundle, holders: number, shared = holders > 1): number {
    const id = this.#totals.nextBlock++;
    this.#committer.putBytes(blockKey(id), block);
    if (shared) this.#saveHolders(id, { count: holders });
    if (header.large) this.#changeHolders(header.large.id, 0, holders);
    this.cache.add(id, block);
    this.#grow(block.length + BUNDLE_OVERHEAD_BYTES);
    return id;
  }

  /** Stores bytes that no entry refers to, until `discard`, and returns their id as a block. */
  keep(bytes: Uint8Array): number {
    const id = this.#totals.nextBlock++;
    this.#committer.putBytes(blockKey(id), bytes);
    this.#grow(bytes.length + BUNDLE_OVERHEAD_BYTES);
    return id;
  }

  discard(id: number, blockBytes: number): void {
    this.#committer.delete(blockKey(id));
    this.cache.delete(id);
    this.#totals.heldBytes -= blockBytes + BUNDLE_OVERHEAD_BYTES;
    this.#totals.save();
  }

  /** Gives a counter to a block that has had one holder. Its entry has to be marked `shared`. */
  share({ block }: BlockHolder): void {
    this.#saveHolders(block, { count: 1 });
  }

  /** An empty body, of which the caller is the one holder. */
  beginBody(chunkBytes: number): LargeBody {
    const body = emptyBody(this.#totals.nextBlock++, chunkBytes);
    this.#saveHolders(body.id, { count: 1, body });
    this.#totals.save();
    return body;
  }

  /** Returns the body with one more chunk. It can grow only until it gains another holder. */
  addChunk(body: LargeBody, chunk: Uint8Array): LargeBody {
    const key = chunkKey(body.id, chunksOf(body));
    const grown = withChunk(body, chunk);
    this.#committer.putBytes(key, seal(key, chunk));
    this.#saveHolders(body.id, { count: 1, body: grown });
    this.#grow(chunk.length);
    return grown;
  }

  /** Whoever began the body lets it go. */
  releaseBody({ id }: LargeBody): void {
    this.#changeHolders(id, 0, -1);
  }

  /** Tells `then` whether exactly this body is stored under its id. */
  hasBody(body: LargeBody, then: (has: boolean) => void): void {
    this.#committer.read([holdersKey(body.id)], ([value]) => {
      const stored = decodeHolders(body.id, value)?.body;
      then(stored !== undefined && isSameBody(stored, body));
    });
  }

  /** This many more entries refer to the block. */
  hold({ block, header, shared }: BlockHolder, more: number): void {
    assert(shared, "a block that has no counter gained a holder");
    this.#changeHolders(block, header.blockBytes, more);
    if (header.large) this.#changeHolders(header.large.id, 0, more);
  }

  /** One entry fewer refers to the block. */
  release({ block, header, shared }: BlockHolder): void {
    if (shared) this.#changeHolders(block, header.blockBytes, -1);
    else this.discard(block, header.blockBytes);
    if (header.large) this.#changeHolders(header.large.id, 0, -1);
  }

  #grow(bytes: number): void {
    this.#addedBytes += bytes;
    this.#totals.heldBytes += bytes;
    this.#totals.save();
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
        const { count, body } = readHolders(id, values[index]);
        changes.delete(id);
        this.#saveHolders(id, { count: count + change, body });
        if (count + change > 0) continue;
        if (body) this.#deleteBody(body);
        else this.discard(id, blockBytes);
      }
      this.#totals.save();
      this.#counting = false;
      this.#count();
    });
  }

  #saveHolders(id: number, { count, body }: Holders): void {
    if (count === 0) return this.#committer.delete(holdersKey(id));
    this.#committer.put(holdersKey(id), HoldersRecordSchema, () => ({
      count: BigInt(count),
      body: body && writeLargeBody(body),
    }));
  }

  #deleteBody(body: LargeBody): void {
    for (const key of chunkKeys(body)) this.#committer.delete(key);
    this.#totals.heldBytes -= body.bytes;
  }
}

/** Undefined if the value is missing or damaged. */
export function decodeHolders(id: number, value: Uint8Array | undefined): Holders | undefined {
  const record = value && decodeRecord(holdersKey(id), HoldersRecordSchema, value);
  return record && { count: Number(record.count), body: record.body && readLargeBody(record.body) };
}

function readHolders(id: number, value: Uint8Array | undefined): Holders {
  const holders = decodeHolders(id, value);
  if (!holders) throw new HopmqError("STORE_DAMAGED", `The record ${holdersKey(id)} is damaged or missing.`);
  return holders;
}
