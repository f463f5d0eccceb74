import assert from "node:assert";
import { createHash } from "node:crypto";
import type { Random } from "../../src/model/random.js";

/** Seeded choices. Each part of a simulation forks its own, so that a new part leaves the others' as they were. */
export class Dice {
  readonly random: Random;
  readonly #seed: string;

  constructor(seed: string | number) {
    this.#seed = String(seed);
    const digest = createHash("sha256").update(this.#seed).digest();
    let [a = 0, b = 0, c = 0, counter = 0] = [0, 4, 8, 12].map((offset) => digest.readInt32LE(offset));
    // Chris Doty-Humphrey's sfc32.
    this.random = () => {
      const result = (a + b + counter) | 0;
      counter = (counter + 1) | 0;
      a = b ^ (b >>> 9);
      b = (c + (c << 3)) | 0;
      c = (((c << 21) | (c >>> 11)) + result) | 0;
      return (result >>> 0) / 2 ** 32;
    };
  }

  fork(name: string | number): Dice {
    return new Dice(`${this.#seed}/${name}`);
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  /** A whole number, either bound included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1));
  }

  /** Like `between`, but each order of magnitude is as likely as the next. */
  scale(least: number, most: number): number {
    return Math.round(least * (most / least) ** this.random());
  }

  pick<Item>(items: readonly Item[]): Item {
    assert(items.length > 0, "there is nothing to pick from");
    return items[this.between(0, items.length - 1)] as Item;
  }

  /** Like `pick`, but the first item half of the time. It draws work and faults towards the same places. */
  leaning<Item>(items: readonly Item[]): Item {
    return this.pick(this.chance(0.5) ? items.slice(0, 1) : items);
  }

  /** The settings with this probability, and otherwise none. It is for spreading. */
  maybe<Settings>(probability: number, settings: Settings): Settings | undefined {
    return this.chance(probability) ? settings : undefined;
  }
}
