import { createHash } from "node:crypto";
import { KiB, MiB } from "../../src/model/units.js";
import { blockKey } from "../../src/store/keys.js";
import type { Batch, Store } from "../../src/store/store.js";
import { Dice } from "../simulation/dice.js";

const NOISE = createHash("shake256", { outputLength: 6 * MiB })
  .update("noise")
  .digest();

/** Seeded commits of every size, with values that live for a moment or for good, and what a store has after them. */
export class Churn {
  readonly expected = new Map<string, Buffer>();
  readonly #dice: Dice;
  readonly #blocks: string[] = [];
  #nextBlock = 0;
  commits = 0;

  constructor(seed: number) {
    this.#dice = new Dice(seed);
  }

  next(): Batch {
    const dice = this.#dice;
    const bytes = (length: number) => NOISE.subarray(dice.between(0, 999)).subarray(0, length);
    const batch = new Map<string, Buffer | undefined>([["commits", Buffer.from(String(++this.commits))]]);
    for (let count = dice.chance(0.05) ? 1500 : 5; count > 0; count--)
      batch.set(`e/${dice.between(0, 5000)}`, dice.chance(0.4) ? undefined : bytes(dice.between(0, 99)));
    while (this.#blocks.length > 0 && dice.chance(0.6)) {
      const [key = ""] = this.#blocks.splice(-dice.scale(1, this.#blocks.length), 1);
      batch.set(key, undefined);
    }
    for (let count = 2; count > 0; count--) {
      this.#blocks.push(blockKey(this.#nextBlock++));
      batch.set(this.#blocks.at(-1)!, bytes(dice.chance(0.005) ? 5 * MiB : dice.scale(KiB, 600 * KiB)));
    }
    for (const [key, value] of batch) {
      if (value) this.expected.set(key, value);
      else this.expected.delete(key);
    }
    return batch;
  }

  /** The keys that a scan of the store gets wrong. */
  async mistakesIn(store: Pick<Store, "scan">): Promise<string[]> {
    const keys = [...this.expected.keys()].sort();
    const wrong: string[] = [];
    let count = 0;
    for await (const [key, value] of store.scan(""))
      if (key !== keys[count++] || !this.expected.get(key)?.equals(value)) wrong.push(key);
    return [...wrong, ...keys.slice(count)];
  }
}
