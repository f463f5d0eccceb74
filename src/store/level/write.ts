import { KiB } from "../../model/units.js";
import type { Change, Database } from "./database.js";
import { syncDirectory } from "./directory.js";

/** With values of this size on average, the bytes cost more than the calls. */
const BULKY_BYTES = KiB;

/**
 * Writes all of the changes or none. A chained batch takes a third of the time for each change, but its copy of them is
 * freed only by the garbage collector, which does not know of its size. An array's copy is freed at once.
 */
export async function writeSynced(db: Database, changes: readonly Change[]): Promise<void> {
  const bytes = changes.reduce((sum, [, value]) => sum + (value?.length ?? 0), 0);
  await (bytes >= BULKY_BYTES * changes.length ? writeArray(db, changes) : writeChained(db, changes));
  // On a Mac, LevelDB's sync leaves the data in the drive's cache. Node's empties that.
  if (process.platform === "darwin") await syncDirectory(db.location);
}

function writeArray(db: Database, changes: readonly Change[]): Promise<void> {
  return db.batch(
    changes.map(([key, value]) => (value === undefined ? { type: "del", key } : { type: "put", key, value })),
    { sync: true },
  );
}

function writeChained(db: Database, changes: readonly Change[]): Promise<void> {
  const batch = db.batch();
  for (const [key, value] of changes) {
    if (value === undefined) batch.del(key);
    else batch.put(key, value);
  }
  return batch.write({ sync: true });
}
