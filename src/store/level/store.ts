import assert from "node:assert/strict";
import type { HopmqError } from "../../model/errors.js";
import { MiB } from "../../model/units.js";
import { bodyOfChunk, PREFIX } from "../keys.js";
import { BodyFiles, followPointer } from "./bodies.js";
import { isDamage, storeError } from "./errors.js";
import { HeldTables } from "./freeing.js";
import { advance, LAST_CHARACTER } from "./marks.js";
import type { Database, Marks } from "./marks.js";
import { fileFindings } from "./scrub.js";
import { slicesOf } from "./slices.js";
import type { Space } from "./space.js";
import { Witness } from "./witness.js";
import { writeSynced } from "./write.js";
import { closedStore } from "../store.js";
import type { Batch, ReadHints, Store, Usage } from "../store.js";

/** Closing waits for the compaction of one of these at most. */
const MAX_SLICE_BYTES = 512 * MiB;

export interface Opened {
  readonly db: Database;
  readonly marks: Marks;
  /** Those that have a file. */
  readonly bodies: readonly string[];
  readonly damage: readonly string[];
  readonly space: Space;
  /** To be called on closing, so that this opening does not count as a crash. */
  readonly survived: () => Promise<void>;
}

/** An open LevelDB, used in the only ways in which it keeps its data. */
export class LevelStore implements Store {
  readonly damage: readonly string[];
  readonly #name: string;
  readonly #db: Database;
  readonly #bodies: BodyFiles;
  readonly #tables: HeldTables;
  readonly #space: Space;
  readonly #witness: Witness;
  readonly #survived: () => Promise<void>;
  readonly #closed: (failure: HopmqError | undefined) => void;
  #damageIsNew: boolean;
  #marks: Marks;
  #writing: Promise<void> | undefined;
  #compacting: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #failure: HopmqError | undefined;

  constructor(
    name: string,
    { db, marks, bodies, damage, space, survived }: Opened,
    closed: (failure: HopmqError | undefined) => void,
  ) {
    this.damage = damage;
    this.#name = name;
    this.#db = db;
    this.#bodies = new BodyFiles(db.location, bodies, (body) => this.#hasKeys(`${PREFIX.block}${body}/`));
    this.#tables = new HeldTables(db.location, () => db.getProperty("leveldb.sstables"));
    this.#marks = marks;
    this.#space = space;
    this.#survived = survived;
    this.#closed = closed;
    this.#damageIsNew = damage.length > 0;
    this.#witness = new Witness(db.location);
    this.#witness.saw(marks.last);
  }

  read(keys: readonly string[], hints?: ReadHints): Promise<(Uint8Array | undefined)[]> {
    if (keys.some(bodyOfChunk)) return this.#readWithChunks(keys);
    return hints?.scattered ? this.#readScattered(keys) : this.#readMany(keys);
  }

  async *scan(prefix: string): AsyncIterable<[key: string, value: Uint8Array]> {
    const release = this.#bodies.hold();
    try {
      for await (const [key, stored] of this.#db.iterator({ gte: prefix, lt: prefix + LAST_CHARACTER })) {
        if (!key.startsWith("~")) yield [key, await followPointer(this.#db.location, key, stored)];
      }
    } catch (error) {
      throw this.#explain(error);
    } finally {
      release();
    }
  }

  async write(batch: Batch): Promise<void> {
    // LevelDB may apply two batches in either order.
    assert(this.#writing === undefined, "a write is already under way");
    this.#demandWritable();
    this.#writing = this.#commit(batch).finally(() => (this.#writing = undefined));
    await this.#writing;
  }

  async usage(): Promise<Usage> {
    try {
      const { fileBytes, freeBytes } = await this.#space.usage();
      if (!this.#closing) void this.#tables.review(freeBytes);
      return { fileBytes: fileBytes + this.#bodies.bytes, freeBytes };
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
    const sliceBytes = Math.min((await this.#space.availableBytes()) / 4, MAX_SLICE_BYTES);
    if (this.#closing) return;
    for (const [start, end] of slicesOf(this.#db.getProperty("leveldb.sstables"), sliceBytes)) {
      await this.#db.compactRange(start, end);
      if (this.#closing || this.#failure) return;
    }
  }

  async #hasKeys(prefix: string): Promise<boolean> {
    const keys = await this.#db.keys({ gte: prefix, lt: prefix + LAST_CHARACTER, limit: 1 }).all();
    return keys.length > 0;
  }

  async #readWithChunks(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    const release = this.#bodies.hold();
    try {
      const values = await this.#readMany(keys);
      for (const [index, key] of keys.entries())
        values[index] &&= await followPointer(this.#db.location, key, values[index]);
      return values;
    } catch (error) {
      throw this.#explain(error);
    } finally {
      release();
    }
  }

  /**
   * LevelDB compacts a table once a few hundred gets have looked into it in vain, so gets from all over a backlog have
   * it rewritten again and again, and commits wait for those syncs. An iterator costs more, but is hardly counted.
   */
  async #readScattered(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    const values = await Promise.all(keys.map((key) => this.#seek(key).catch(() => undefined)));
    // Only a get can tell what is absent from what is damaged.
    return values.includes(undefined) ? this.#readMany(keys) : values;
  }

  async #seek(key: string): Promise<Uint8Array | undefined> {
    const iterator = this.#db.values({ gte: key, lte: key });
    return iterator.next().finally(() => iterator.close());
  }

  async #readMany(keys: readonly string[]): Promise<(Uint8Array | undefined)[]> {
    try {
      return await this.#db.getMany([...keys]);
    } catch (error) {
      if (!isDamage(error)) throw this.#explain(error);
      // One unreadable key fails them all.
      return Promise.all(keys.map((key) => this.#readOne(key)));
    }
  }

  async #readOne(key: string): Promise<Uint8Array | undefined> {
    try {
      return await this.#db.get(key);
    } catch (error) {
      if (isDamage(error)) return new Uint8Array();
      throw this.#explain(error);
    }
  }

  async #commit(batch: Batch): Promise<void> {
    try {
      await this.#bodies.commit(batch, (rest) => this.#writeSynced(rest));
      this.#witness.saw(this.#marks.last);
      if (this.#damageIsNew) await fileFindings(this.#db.location);
      this.#damageIsNew = false;
    } catch (error) {
      this.#failure = storeError(this.#name, error);
      // Opening releases it too, should this fail.
      if (this.#failure.code === "DISK_FULL") await this.#space.release().catch(() => {});
      throw this.#failure;
    }
  }

  #writeSynced(batch: Batch): Promise<void> {
    const changes = [...batch];
    this.#marks = advance(this.#marks, changes);
    return writeSynced(this.#db, changes);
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
    await Promise.all([this.#bodies.stop(), this.#tables.letGo()]);
    await this.#witness.flush();
    await this.#db.close();
    await this.#survived();
    this.#closed(this.#failure);
  }
}
