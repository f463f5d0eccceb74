import { KiB } from "./units.js";

const SCRATCH_BYTES = 16 * KiB;

/** Below this, copying bytes twice costs less than setting them apart. */
const APART_BYTES = 256;

/** Up to this length, a loop writes ASCII sooner than a call into Node does. */
const SHORT_TEXT = 32;

/**
 * Gathers bytes from the last to the first, so that the length of a field is known by the time it is written in
 * front of it. Long runs of bytes are only noted, and copied once, by `finish`.
 */
export class ReverseWriter {
  readonly #usualScratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);
  /** Its last `#used` bytes are taken. */
  #scratch = this.#usualScratch;
  #used = 0;
  /** Each goes in front of the `behind` bytes that the scratch held at the time. */
  #apart: { readonly bytes: Uint8Array; readonly behind: number }[] = [];
  #apartBytes = 0;

  get length(): number {
    return this.#used + this.#apartBytes;
  }

  /** `value` is a safe integer, and not negative. */
  varint(value: number): void {
    let size = 1;
    for (let limit = 0x80; value >= limit; limit *= 0x80) size++;
    let at = this.#take(size);
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.#scratch[at++] = (rest & 0x7f) | 0x80;
    this.#scratch[at] = rest;
  }

  fixed32(value: number): void {
    const at = this.#take(4);
    this.#scratch.writeUInt32LE(value, at);
  }

  text(value: string): void {
    if (value.length <= SHORT_TEXT && this.#ascii(value)) return;
    const at = this.#take(Buffer.byteLength(value));
    this.#scratch.write(value, at);
  }

  bytes(value: Uint8Array): void {
    if (value.length < APART_BYTES) {
      const at = this.#take(value.length);
      return this.#scratch.set(value, at);
    }
    this.#apart.push({ bytes: value, behind: this.#used });
    this.#apartBytes += value.length;
  }

  /** All that has been written since `clear`. */
  finish(allocate: (bytes: number) => Buffer): Uint8Array {
    const whole = allocate(this.length);
    const scratch = this.#scratch;
    let at = 0;
    let from = scratch.length - this.#used;
    for (const { bytes, behind } of this.#apart.reverse()) {
      at += scratch.copy(whole, at, from, scratch.length - behind);
      from = scratch.length - behind;
      whole.set(bytes, at);
      at += bytes.length;
    }
    scratch.copy(whole, at, from);
    return whole;
  }

  clear(): void {
    this.#scratch = this.#usualScratch;
    this.#apart = [];
    this.#used = this.#apartBytes = 0;
  }

  /** Writes nothing, and returns false, unless all of `value` is ASCII. */
  #ascii(value: string): boolean {
    const at = this.#take(value.length);
    let bits = 0;
    for (let index = 0; index < value.length; index++) {
      const code = value.charCodeAt(index);
      this.#scratch[at + index] = code;
      bits |= code;
    }
    if (bits >= 0x80) this.#used -= value.length;
    return bits < 0x80;
  }

  /** Where the next `size` bytes go. It may replace the scratch. */
  #take(size: number): number {
    const old = this.#scratch;
    if (this.#used + size > old.length) {
      this.#scratch = Buffer.allocUnsafe(2 * (this.#used + size));
      old.copy(this.#scratch, this.#scratch.length - this.#used, old.length - this.#used);
    }
    this.#used += size;
    return this.#scratch.length - this.#used;
  }
}
