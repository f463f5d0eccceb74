/**
 * The front of one lane in which every waiting message is held up by its order key. It lets the dealer go straight
 * past thousands of them, where it would otherwise look at each again for every send and every acknowledgement.
 *
 * It is true only until a message is put back, and only for consumers that take every message.
 */
export class Standstill {
  readonly #isHeldUp: (key: string) => boolean;
  /** The keys of all that waits up to `#last`, and perhaps more. */
  readonly #keys = new Set<string>();
  #last = -1;
  /** Those of them whose next message this pass has still to find. */
  #free: string[] = [];

  constructor(isHeldUp: (key: string) => boolean) {
    this.#isHeldUp = isHeldUp;
  }

  /** The position of its last entry. */
  get last(): number {
    return this.#last;
  }

  /** A pass over the lane begins at its head. A key that is held up stays so until the pass ends. */
  begin(): this {
    if (this.#keys.size > 0) this.#free = [...this.#keys].filter((key) => !this.#isHeldUp(key));
    return this;
  }

  /** Whether the pass has nothing more to find from this entry to the last. */
  covers(position: number): boolean {
    if (position > this.#last) return false;
    for (let key = this.#free.at(-1); key !== undefined; key = this.#free.at(-1)) {
      if (!this.#isHeldUp(key)) return false;
      this.#free.pop();
    }
    return true;
  }

  /** The pass has left a message with this key. */
  note(key: string): void {
    this.#keys.add(key);
  }

  /** The pass has left nothing up to this position but what it has noted. */
  passed(position: number): void {
    if (position < this.#last) return;
    this.#last = position;
    for (let key = this.#free.pop(); key !== undefined; key = this.#free.pop())
      if (!this.#isHeldUp(key)) this.#keys.delete(key);
  }
}
