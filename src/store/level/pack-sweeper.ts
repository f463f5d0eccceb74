import { MiB } from "../../model/units.js";
import type { Database, Pair } from "./database.js";
import type { Contents, PackFiles } from "./pack-files.js";
import { bytesOf, isBlockKey, isPointer, parseAll, UNREADABLE } from "./pack-format.js";
import type { Pointer } from "./pack-format.js";
import { readMany } from "./read.js";

/** A pack with more than this share deleted is sparse: it pays to write it again without those blocks. */
const SPARSE_SHARE = 1 / 4;
/** Most sparse packs are soon empty. So they are left alone until they waste this much, and half of all. */
const MIN_WASTE_BYTES = 32 * MiB;

/** What a crash left is among the newest packs. The others wait until the node is up, so that a backlog does not slow its start. */
const NEWEST_PACKS = 16;
const START_MS = 2000;

/**
 * Removes the packs that are empty and shrinks those that are sparse, in the background. It asks LevelDB what is left of
 * each, since a count that had gone wrong would cost messages. A pack can lose pointers, but never gains one.
 */
export class PackSweeper {
  readonly #db: Database;
  readonly #files: PackFiles;
  readonly #sizes = new Map<number, number>();
  /** The bytes that each sparse pack wastes. */
  readonly #waste = new Map<number, number>();
  /** Packs that may have lost pointers. */
  readonly #doubtful = new Set<number>();
  /** Packs that can be cut down to these keys, as nobody is reading the others. */
  readonly #trims = new Map<number, ReadonlySet<string>>();
  readonly #readers = new Set<Promise<void>>();
  /** Packs of earlier openings whose first review is yet to come. */
  readonly #unseen: number[];
  readonly #afterStart: NodeJS.Timeout;
  #lastKey = "";
  #bytes = 0;
  #sweep = Promise.resolve();
  #isSweeping = false;
  #isThorough = false;
  #isStopped = false;

  /** `found` is what `files` lists. */
  constructor(db: Database, files: PackFiles, found: readonly number[]) {
    this.#db = db;
    this.#files = files;
    this.#unseen = found.toReversed();
    this.review(this.#unseen.splice(0, NEWEST_PACKS));
    this.#afterStart = setTimeout(() => this.review(this.#unseen.splice(0)), START_MS).unref();
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Blocks are numbered as they come, so this rules out those that die young, which is most. A sweep may yet find more packs. */
  mayHave(key: string): boolean {
    return isBlockKey(key) && (key <= this.#lastKey || this.#isSweeping || this.#unseen.length > 0);
  }

  note({ pack, fileBytes, pointers = [] }: Contents): void {
    this.#bytes += fileBytes - (this.#sizes.get(pack) ?? 0);
    this.#sizes.set(pack, fileBytes);
    for (const { key } of pointers) if (key > this.#lastKey) this.#lastKey = key;
  }

  review(packs: Iterable<number>): void {
    for (const pack of packs) this.#doubtful.add(pack);
    this.#wake();
  }

  /** Hands back all the space that is worth it, but for what is being read. */
  compact(): Promise<void> {
    this.#isThorough = true;
    this.review([...this.#sizes.keys(), ...this.#unseen.splice(0)]);
    return this.#sweep;
  }

  /** No block that has a pointer now is removed until the function that this returns is called. */
  hold(): () => void {
    let release = (): void => {};
    const reader = new Promise<void>((resolve) => (release = resolve));
    this.#readers.add(reader);
    return () => {
      this.#readers.delete(reader);
      release();
    };
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#afterStart);
    return this.#sweep;
  }

  #wake(): void {
    if (!this.#isSweeping) this.#sweep = this.#catchUp();
  }

  async #catchUp(): Promise<void> {
    this.#isSweeping = true;
    // A pack that cannot be judged or trimmed only takes up room, until it is reviewed again.
    for (let step; !this.#isStopped && (step = this.#nextStep());) await step.catch(() => {});
    this.#isSweeping = this.#isThorough = false;
  }

  #nextStep(): Promise<void> | undefined {
    for (const [pack, keys] of this.#trims) return this.#trim(pack, keys);
    for (const pack of this.#doubtful) return this.#judge(pack, false);
    const waste = [...this.#waste.values()].reduce((sum, bytes) => sum + bytes, 0);
    if (!this.#isThorough && waste < Math.max(MIN_WASTE_BYTES, this.#bytes / 2)) return undefined;
    for (const pack of this.#waste.keys()) return this.#judge(pack, true);
    return undefined;
  }

  async #judge(pack: number, shrink: boolean): Promise<void> {
    this.#doubtful.delete(pack);
    this.#waste.delete(pack);
    const contents = await this.#files.contentsOf(pack);
    if (!contents) return this.#forget(pack);
    this.note(contents);
    // With its table damaged, there is no telling.
    if (!contents.pointers) return;
    const left = await this.#stillUsed(contents.pointers);
    const waste = bytesOf(contents.pointers) - bytesOf(left);
    if (left.length === 0 || shrink) this.#planTrim(pack, new Set(left.map(({ key }) => key)));
    else if (waste > SPARSE_SHARE * contents.fileBytes) this.#waste.set(pack, waste);
  }

  /** A block whose pointer cannot be read counts as used. */
  async #stillUsed(pointers: readonly Pointer[]): Promise<Pointer[]> {
    const keys = pointers.map(({ key }) => key);
    const found = parseAll(keys, await readMany(this.#db, keys));
    return pointers.filter(({ pack }, index) => {
      const value = found[index];
      return isPointer(value) ? value.pack === pack : value === UNREADABLE;
    });
  }

  #planTrim(pack: number, keys: ReadonlySet<string>): void {
    if (this.#readers.size === 0) return void this.#trims.set(pack, keys);
    void Promise.all(this.#readers).then(() => {
      this.#trims.set(pack, keys);
      return this.#wake();
    });
  }

  async #trim(pack: number, keys: ReadonlySet<string>): Promise<void> {
    this.#trims.delete(pack);
    if (keys.size === 0) {
      await this.#files.remove(pack, () => !this.#isStopped);
      return this.#forget(pack);
    }
    const left = (await this.#files.contentsOf(pack))?.pointers?.filter(({ key }) => keys.has(key)) ?? [];
    const blocks = await this.#files.read(left);
    const pairs = left.map(({ key }, index): Pair => [key, blocks[index] ?? UNREADABLE]);
    if (pairs.length > 0) this.note(await this.#files.write(pack, pairs));
  }

  #forget(pack: number): void {
    this.#bytes -= this.#sizes.get(pack) ?? 0;
    this.#sizes.delete(pack);
  }
}
