import { formatAddress, parseAddress } from "../../model/address.js";
import { propertiesAt } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import type { Range } from "../../model/ranges.js";
import { digestOf } from "./idempotency-keys.js";
import type { IdempotencyKeys, Original } from "./idempotency-keys.js";

/** The idempotency keys of one submission. */
export class KeyedBurst {
  readonly #keys: IdempotencyKeys;
  /** By offset. Empty for a message that has no key. */
  readonly #digests: readonly string[];

  /** Undefined if no message has a key. */
  static of(
    keys: IdempotencyKeys,
    node: string,
    address: string,
    messages: Messages,
  ): KeyedBurst | undefined {
    if (!messages.properties.some(({ idempotencyKey }) => idempotencyKey !== "")) return undefined;
    return new KeyedBurst(keys, inFull(address, node), messages);
  }

  private constructor(keys: IdempotencyKeys, address: string, messages: Messages) {
    this.#keys = keys;
    const ofAddress = digestOf(address);
    this.#digests = messages.bodies.map((_, offset) => {
      const key = propertiesAt(messages, offset)?.idempotencyKey;
      return key ? digestOf(key) + ofAddress : "";
    });
  }

  /** Those of the messages that have a key. */
  get digests(): string[] {
    return this.#digests.filter(Boolean);
  }

  /** Whether the other methods may be called. If not, ask again from `wake`. */
  ready(wake: () => void): boolean {
    return this.#keys.ready(this.digests, wake);
  }

  /**
   * Returns a function that cuts out, each by itself, the messages that may turn out to be repeats. One that repeats
   * an earlier one of the burst is so only if that one is accepted.
   */
  isolator(): <Stretch extends Range>(stretch: Stretch) => Stretch[] {
    const seen = new Set<string>();
    const suspect = this.#digests.map((digest, offset) => {
      if (digest === "") return false;
      const isRepeated = seen.has(digest);
      seen.add(digest);
      return isRepeated || this.originalAt(offset) !== undefined;
    });
    return (stretch) => {
      const pieces: (typeof stretch)[] = [];
      for (let { start } = stretch, end = start + 1; start < stretch.end; end++) {
        if (end < stretch.end && !suspect[start] && !suspect[end]) continue;
        pieces.push({ ...stretch, start, end });
        start = end;
      }
      return pieces;
    };
  }

  /** The message that the one at `offset` repeats, if it does. */
  originalAt(offset: number): Original | undefined {
    const digest = this.#digests[offset];
    return digest ? this.#keys.originalOf(digest) : undefined;
  }

  /** How many of these messages, from the first, the node can remember the keys of. */
  countWithRoom({ start, end }: Range): number {
    let { room } = this.#keys;
    for (let offset = start; offset < end; offset++) {
      if (this.#digests[offset] && room-- === 0) return offset - start;
    }
    return end - start;
  }

  /** These messages have been accepted, and the first of them is `first`. */
  accepted({ start, end }: Range, first: Original): void {
    for (const [index, digest] of this.#digests.slice(start, end).entries()) {
      if (digest) this.#keys.use(digest, { ...first, id: first.id + index });
    }
  }
}

/** `orders` and `orders@NODE` are one address. One that is malformed is refused later. */
function inFull(written: string, node: string): string {
  try {
    const address = parseAddress(written);
    return formatAddress(address.kind === "queue" ? { ...address, node: address.node ?? node } : address);
  } catch {
    return written;
  }
}
