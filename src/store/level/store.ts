import assert from "node:assert/strict";
import type { HopmqError } from "../../model/errors.js";
import { MiB } from "../../model/units.js";
import { LAST_CHARACTER } from "./database.js";
import type { Database } from "./database.js";
import { storeError } from "./errors.js";
import { HeldTables } from "./freeing.js";
import { isBlockKey } from "./pack-format.js";
import { Packs } from "./packs.js";
import { readMany, readScattered } from "./read.js";
import { fileFindings } from "./scrub.js";
import { slicesOf } from "./slices.js";
import type { Space } from "./space.js";
import { Witness } from "./witness.js";
import { Writer } from "./writer.js";
import type { Recovered } from "./writer.js";
import { closedStore } from "../store.js";
import type { Batch, ReadHints, Store, Usage } from "../store.js";

/** Closing waits for the compaction of one of these at most. */
const MAX_SLICE_BYTES = 512 * MiB;

export interface Opened extends Recovered {
  /** Known to have been synced, as those that were only read in the journal are not. */
  readonly syncedCommit: number;
  readonly packs: readonly number[];
  readonly damage: readonly string[];
  readonly space: Space;
  /** To be called on closing, so that this opening does not count as a crash. */
  readonly survived: () => Promise<void>;
}

/** An open store: a journal, LevelDB and packs, which it reads and writes as one. */
export class LevelStore implements Store {
  readonly damage: readonly string[];
  readonly #name: string;
  readonly #db: Database;
  readonly #writer: Writer;
  readonly #packs: Packs;
  readonly #tables: HeldTables;
  readonly #space: Space;
  readonly #witness: Witness;
  readonly #survived: () => Promise<void>;
  readonly #closed: (failure: HopmqError | undefined) => void;
  #damageIsNew: boolean;
  #writing: Promise<void> | undefined;
  #compacting: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #failure: HopmqError | undefined;

  constructor(name: string, opened: Opened, closed: (failure: HopmqError | undefined) => void) {
    const { db, packs, damage, space, survived } = opened;
    this.damage = damage;
    this.#name = name;
    this.#db = db;
    this.#packs = new Packs(db, packs);
    this.#writer = new Writer(opened, this.#packs, (error) => void this.#fail(error));
    this.#tables = new HeldTables(db.location, () => db.getProperty("leveldb.sstables"));
    this.#space = space;
    this.#survived = survived;
    this.#closed = closed;
    this.#damageIsNew = damage.length > 0;
    this.#witness = new Witness(db.location);
    this.#witness.saw(opened.syncedCommit);
  }

  read(keys: readonly string[], hints?: ReadHints): Promise<(Uint8Array | undefined)[]> {
    if (this.#closing) return Promise.reject(closedStore());
    return this.#writer.recent.read(keys, (others) => this.#readStored(others, hints));
  }

  async *scan(prefix: string): AsyncIterable<[key: string, value: Uint8Array]> {
    while (this.#writer.writingThrough) await this.#writer.writingThrough;
    const release = this.#packs.sweeper.hold();
    try {
      const stored = this.#db.iterator({ gte: prefix, lt: prefix + LAST_CHARACTER });
      yield* this.#writer.recent.scan(prefix, this.#resolveEach(stored));
    } catch (error) {
      throw this.#explain(error);
    } finally {
      release();
    }
  }

  async write(batch: Batch): Promise<void> {
    assert(this.#writing === undefined, "a write is already under way");
    this.#demandWritable();
    this.#writing = this.#commit(batch).finally(() => (this.#writing = undefined));
    await this.#writing;
  }

  async usage(): Promise<Usage> {
    try {
      const usage = await this.#space.usage(this.#packs.sweeper.bytes);
      if (!this.#closing) void this.#tables.review(usage.freeBytes);
      return usage;
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async compact(): Promise<void> {
    this.#demandWritable();
    this.#compacting ??= this.#compactInSlices().finally(() => (this.#compacting = undefined));
    await this.#compacting;
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #compactInSlices(): Promise<void> {
    await this.#writer.settle().catch(async (error: unknown) => Promise.reject(await this.#fail(error)));
    await this.#packs.sweeper.compact();
    const sliceBytes = Math.min((await this.#space.availableBytes()) / 4, MAX_SLICE_BYTES);
    if (this.#closing || this.#failure) return;
    for (const [start, end] of slicesOf(this.#db.getProperty("leveldb.sstables"), sliceBytes)) {
      await this.#db.compactRange(start, end);
      if (this.#closing || this.#failure) return;
    }
  }

  async #readStored(keys: readonly string[], hints?: ReadHints): Promise<(Uint8Array | undefined)[]> {
    const release = keys.some(isBlockKey) ? this.#packs.sweeper.hold() : undefined;
    try {
      const stored = await (hints?.scattered ? readScattered : readMany)(this.#db, keys);
      return release ? await this.#packs.files.resolve(keys, stored) : stored;
    } catch (error) {
      throw this.#explain(error);
    } finally {
      release?.();
    }
  }

  async *#resolveEach(pairs: AsyncIterable<[string, Uint8Array]>): AsyncIterable<[string, Uint8Array]> {
    for await (const [key, stored] of pairs) {
      const [value] = isBlockKey(key) ? await this.#packs.files.resolve([key], [stored]) : [stored];
      if (value && !key.startsWith("~")) yield [key, value];
    }
  }

  async #commit(batch: Batch): Promise<void> {
    try {
      await this.#writer.write(batch);
      this.#witness.saw(this.#writer.lastCommit);
      if (this.#damageIsNew) await fileFindings(this.#db.location);
      this.#damageIsNew = false;
    } catch (error) {
      throw await this.#fail(error);
    }
  }

  async #fail(error: unknown): Promise<HopmqError> {
    const failure = (this.#failure ??= storeError(this.#name, error));
    this.#writer.stop();
    // Opening releases it too, should this fail.
    if (failure.code === "DISK_FULL") await this.#space.release().catch(() => {});
    return failure;
  }

  /** After a failed write LevelDB takes more, syncs them, reads them back, and loses them when it reopens. */
  #demandWritable(): void {
    if (this.#closing) throw closedStore();
    if (this.#failure) throw this.#failure;
  }

  #explain(error: unknown): HopmqError {
    return this.#closing ? closedStore() : storeError(this.#name, error);
  }

  async #close(): Promise<void> {
    await Promise.allSettled([this.#writing, this.#space.stop()]);
    await Promise.allSettled([this.#writer.close(), this.#packs.sweeper.stop(), this.#tables.letGo()]);
    await this.#witness.flush();
    await this.#db.close();
    await this.#survived();
    this.#closed(this.#failure);
  }
}
