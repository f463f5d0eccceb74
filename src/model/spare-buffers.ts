import { BUNDLE_BYTES } from "./limits.js";
import { KiB } from "./units.js";

/** A full bundle, with its header and whatever else its frame has to say. */
const SPARE_BYTES = BUNDLE_BYTES + 16 * KiB;

/** Enough for the bundles of a thousand sends, and their frames. */
const MAX_SPARES = 12;

const spares: ArrayBufferLike[] = [];
const lent = new WeakSet<ArrayBufferLike>();

/**
 * `Buffer.allocUnsafe`, for what is needed only for a moment. V8 collects the whole heap for every few dozen MiB of
 * buffers that are made, so those of about a bundle's size are used again. One that is never given back is only garbage.
 */
export function borrowBuffer(bytes: number): Buffer {
  if (bytes < SPARE_BYTES / 2 || bytes > SPARE_BYTES) return Buffer.allocUnsafe(bytes);
  const memory = spares.pop() ?? Buffer.allocUnsafeSlow(SPARE_BYTES).buffer;
  lent.add(memory);
  return Buffer.from(memory, 0, bytes);
}

/** No view of it may be read again. Does nothing with one that was not borrowed. */
export function giveBackBuffer({ buffer }: Uint8Array): void {
  if (lent.delete(buffer) && spares.length < MAX_SPARES) spares.push(buffer);
}
