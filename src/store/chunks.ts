import { chunksOf, emptyBody, isSameBody, withChunk } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { DAMAGED } from "./block-cache.js";
import type { Committer } from "./committer.js";
import { chunkKey } from "./keys.js";
import { unseal } from "./record.js";
import type { Store } from "./store.js";

/** Enough that the disk and the line work at the same time. */
const CHUNKS_IN_MEMORY = 2;

export function chunkKeys(body: LargeBody): string[] {
  return Array.from({ length: chunksOf(body) }, (_, index) => chunkKey(body.id, index));
}

/** Whether every chunk is there, and together they match the digest. */
export async function isBodyIntact(store: Store, body: LargeBody): Promise<boolean> {
  let found = emptyBody(body.id, body.chunkBytes);
  for (const key of chunkKeys(body)) {
    const [value] = await store.read([key]);
    const chunk = value && unseal(key, value);
    if (!chunk) return false;
    found = withChunk(found, chunk);
  }
  return isSameBody(found, body);
}

/** Reads a large body from some offset to its end, a little ahead of whoever takes it. */
export class ChunkReader {
  readonly #committer: Committer;
  readonly #body: LargeBody;
  readonly #wake: () => void;
  readonly #ready: Uint8Array[] = [];
  #takenBytes: number;
  #readBytes: number;
  #reading = false;

  /** `wake` is called whenever more has been read. */
  constructor(committer: Committer, body: LargeBody, offset: number, wake: () => void) {
    this.#committer = committer;
    this.#body = body;
    this.#wake = wake;
    this.#takenBytes = this.#readBytes = offset;
    this.#readOn();
  }

  get isDone(): boolean {
    return this.#takenBytes === this.#body.bytes;
  }

  /** Whether `take` has something to give. */
  get isReady(): boolean {
    return this.#ready.length > 0 && !this.isDamaged;
  }

  /** Whether the next chunk is missing, or fails its checksum. */
  get isDamaged(): boolean {
    return this.#ready[0] === DAMAGED;
  }

  /** The next bytes, which never reach into another chunk. */
  take(mostBytes = Infinity): Uint8Array {
    const [chunk = DAMAGED] = this.#ready;
    if (chunk.length > mostBytes) this.#ready[0] = chunk.subarray(mostBytes);
    else this.#ready.shift();
    const piece = chunk.subarray(0, mostBytes);
    this.#takenBytes += piece.length;
    this.#readOn();
    return piece;
  }

  #readOn(): void {
    const { id, bytes, chunkBytes } = this.#body;
    if (this.#reading || this.#readBytes === bytes || this.#ready.length === CHUNKS_IN_MEMORY) return;
    const index = Math.floor(this.#readBytes / chunkBytes);
    const start = index * chunkBytes;
    const end = Math.min(start + chunkBytes, bytes);
    const key = chunkKey(id, index);
    this.#reading = true;
    this.#committer.read([key], ([value]) => {
      const chunk = value && unseal(key, value);
      this.#ready.push(chunk?.length === end - start ? chunk.subarray(this.#readBytes - start) : DAMAGED);
      this.#readBytes = end;
      this.#reading = false;
      this.#readOn();
      this.#wake();
    });
  }
}
