import type { Database, Value } from "./database.js";
import { isDamage } from "./errors.js";

/** What LevelDB has under each key. One that is too damaged to read gives no bytes. */
export async function readMany(db: Database, keys: readonly string[]): Promise<Value[]> {
  try {
    return await db.getMany([...keys]);
  } catch (error) {
    if (!isDamage(error)) throw error;
    // One unreadable key fails them all.
    return Promise.all(keys.map((key) => readOne(db, key)));
  }
}

/**
 * LevelDB compacts a table once a few hundred gets have looked into it in vain, so gets from all over a backlog have
 * it rewritten again and again, and commits wait for those syncs. An iterator costs more, but is hardly counted.
 */
export async function readScattered(db: Database, keys: readonly string[]): Promise<Value[]> {
  const values = await Promise.all(keys.map((key) => seek(db, key).catch(() => undefined)));
  // Only a get can tell what is absent from what is damaged.
  return values.includes(undefined) ? readMany(db, keys) : values;
}

async function seek(db: Database, key: string): Promise<Value> {
  const iterator = db.values({ gte: key, lte: key });
  return iterator.next().finally(() => iterator.close());
}

async function readOne(db: Database, key: string): Promise<Value> {
  try {
    return await db.get(key);
  } catch (error) {
    if (isDamage(error)) return new Uint8Array();
    throw error;
  }
}
