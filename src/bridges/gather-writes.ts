import { KiB } from "../model/units.js";

const SLAB_BYTES = 256 * KiB;

interface Stream {
  readonly writable: boolean;
  write(chunk: Buffer | string): boolean;
}

/**
 * Makes all that is written to `stream` in one tick into one write. The MQTT library writes each field of a packet by
 * itself, which costs more than the rest of a bridge's work. The caller bounds what is written: nothing pushes back.
 */
export function gatherWrites(stream: Stream): void {
  const write = stream.write.bind(stream);
  let slab = Buffer.alloc(0);
  let start = 0;
  let end = 0;
  const flush = (): void => {
    if (end > start && stream.writable) write(slab.subarray(start, end));
    start = end;
  };
  stream.write = (chunk) => {
    const bytes = Buffer.byteLength(chunk);
    if (end + bytes > slab.length) {
      flush();
      slab = Buffer.allocUnsafe(Math.max(bytes, SLAB_BYTES));
      start = end = 0;
    }
    if (end === start) process.nextTick(flush);
    if (typeof chunk === "string") slab.write(chunk, end);
    else slab.set(chunk, end);
    end += bytes;
    return true;
  };
}
