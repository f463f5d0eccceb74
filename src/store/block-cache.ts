import { isIntact } from "../model/bundle.js";
import type { Header } from "../model/bundle.js";
import { MiB } from "../model/units.js";
import type { Committer } from "./committer.js";
import { blockKey } from "./keys.js";
import type { ReadHints } from "./store.js";

/** The part of a queue's entry that refers to a block. */
export interface BlockHolder {
  readonly header: Header;
  readonly block: number;
  /** Whether other entries may refer to the block too. */
  readonly shared: boolean;
}

/** Given in place of a block that is missing, or fails its checksum. */
export const DAMAGED = new Uint8Array(0);

const CAPACITY_BYTES = 8 * MiB;
/** What keeping a block costs beyond its bytes. */
const SLOT_BYTES = 256;
const READ_AHEAD_BYTES = 2 * MiB;
/** Beyond this, readers get the block that they need and none ahead of it. */
const MAX_READING_BYTES = 6 * MiB;

/** The blocks that were stored or read last. One that has just arrived is forwarded from here. */
export class BlockCache {
  readonly #committer: Committer;
  /**
   * A slot is emptied when it is deleted. V8 leaves a map's outgrown tables as they were until a full collection, so
   * they would otherwise keep a share of all the blocks that pass, and bring on such a collection twice a second.
   */
  readonly #blocks = new Map<number, { block: Uint8Array | undefined }>();
  readonly #reading = new Map<number, Set<() => void>>();
  #bytes = 0;
  #readingBytes = 0;

  constructor(committer: Committer) {
    this.#committer = committer;
  }

  /** The block, or DAMAGED. If undefined, it is being read, with some of `upcoming`: ask again from `wake`. */
  get(holder: BlockHolder, upcoming: readonly BlockHolder[], wake: () => void): Uint8Array | undefined {
    const block = this.#blocks.get(holder.block)?.block;
    if (block) return block;
    if (!this.#reading.has(holder.block)) this.#read([holder, ...upcoming], 1);
    this.#reading.get(holder.block)?.add(wake);
    return undefined;
  }

  /** Begins to read blocks from all over the store that will be wanted soon, as many as there is room for. */
  prefetch(holders: readonly BlockHolder[]): void {
    this.#read(holders, 0, { scattered: true });
  }

  add(id: number, block: Uint8Array): void {
    // A small view would keep alive the whole frame that it came in.
    this.#keep(id, block.length * 2 < block.buffer.byteLength ? new Uint8Array(block) : block);
    this.#evict();
  }

  delete(id: number): void {
    const slot = this.#blocks.get(id);
    if (!slot?.block) return;
    this.#blocks.delete(id);
    this.#bytes -= slot.block.length + SLOT_BYTES;
    slot.block = undefined;
  }

  /** The first `needed` are read whatever their size. */
  #read(wanted: readonly BlockHolder[], needed: number, hints?: ReadHints): void {
    const budgetBytes = Math.min(READ_AHEAD_BYTES, MAX_READING_BYTES - this.#readingBytes);
    const holders: BlockHolder[] = [];
    let bytes = 0;
    for (const holder of wanted) {
      if (this.#blocks.has(holder.block) || this.#reading.has(holder.block)) continue;
      if (holders.length >= needed && bytes + holder.header.blockBytes > budgetBytes) break;
      this.#reading.set(holder.block, new Set());
      holders.push(holder);
      bytes += holder.header.blockBytes;
    }
    if (holders.length === 0) return;
    this.#readingBytes += bytes;
    const arrived = (values: (Uint8Array | undefined)[]): void => {
      this.#readingBytes -= bytes;
      this.#fill(holders, values);
    };
    const keys = holders.map((holder) => blockKey(holder.block));
    this.#committer.read(keys, arrived, hints);
  }

  #fill(holders: readonly BlockHolder[], values: readonly (Uint8Array | undefined)[]): void {
    const wakes = new Set<() => void>();
    for (const [index, { block: id, header }] of holders.entries()) {
      const block = values[index];
      this.#keep(id, block && isIntact({ header, block }) ? block : DAMAGED);
      for (const wake of this.#reading.get(id) ?? []) wakes.add(wake);
      this.#reading.delete(id);
    }
    // Readers go first, or with many of them a block could be read and evicted for ever.
    for (const wake of wakes) wake();
    this.#evict();
  }

  #keep(id: number, block: Uint8Array): void {
    this.#blocks.set(id, { block });
    this.#bytes += block.length + SLOT_BYTES;
  }

  #evict(): void {
    if (this.#bytes <= CAPACITY_BYTES) return;
    for (const id of this.#blocks.keys()) {
      if (this.#bytes <= CAPACITY_BYTES || this.#blocks.size === 1) break;
      this.delete(id);
    }
  }
}
