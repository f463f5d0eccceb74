import type { Range } from "../model/ranges.js";

/** The fewest positions that share a deadline. */
const NARROWEST = 32;
const MAX_STRETCHES = 512;

/**
 * Roughly where in a lane something expires, and when: for each stretch of positions, the soonest. A longer lane has
 * wider stretches and no more of them. Removing an entry changes nothing here, so a stretch may fall due in vain.
 */
export class Deadlines {
  readonly #head: () => number;
  /** By the first position of each. */
  #stretches = new Map<number, number>();
  #width = NARROWEST;
  #soonest = Infinity;

  /** `head` gives the position before which the lane has nothing. */
  constructor(head: () => number) {
    this.#head = head;
  }

  /** Nothing expires before this. */
  get soonest(): number {
    return this.#soonest;
  }

  note(position: number, expiresAt: number): void {
    this.#soonest = Math.min(this.#soonest, expiresAt);
    this.#lower(position, expiresAt);
    if (this.#stretches.size > MAX_STRETCHES) this.#condense();
  }

  /** Nothing is known of these positions, so all have to be looked at. */
  noteUnknown({ start, end }: Range): void {
    for (let position = start; position < end; position += this.#width - (position % this.#width))
      this.note(position, 0);
  }

  /** Forgets and returns the first stretch that is due. Whatever lives on there has to be noted again. */
  takeDue(now: number): Range | undefined {
    let start = Infinity;
    this.#soonest = Infinity;
    for (const [first, expiresAt] of this.#stretches) {
      this.#soonest = Math.min(this.#soonest, expiresAt);
      // The longest overdue goes first, or a stretch in which something expires every second would starve the rest.
      if (expiresAt <= now && expiresAt < (this.#stretches.get(start) ?? Infinity)) start = first;
    }
    return this.#stretches.delete(start) ? { start, end: start + this.#width } : undefined;
  }

  #lower(position: number, expiresAt: number): void {
    const start = position - (position % this.#width);
    if (expiresAt < (this.#stretches.get(start) ?? Infinity)) this.#stretches.set(start, expiresAt);
  }

  #condense(): void {
    const head = this.#head();
    const kept = [...this.#stretches].filter(([start]) => start + this.#width > head);
    if (kept.length > MAX_STRETCHES / 2) this.#width *= 2;
    this.#stretches = new Map();
    for (const [start, expiresAt] of kept) this.#lower(start, expiresAt);
  }
}
