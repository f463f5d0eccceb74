import { compareText } from "../../model/sorted.js";
import { LAST_CHARACTER } from "./database.js";

/** A table's size, and as much of its first key as is printed without escapes. Any key will do for a cut. */
const TABLE_LINE = /^ \d+:(\d+)\['([^'\\]*)/gm;

/**
 * Cuts the keys into ranges that hold about `sliceBytes` each. `tables` is the property leveldb.sstables.
 *
 * Asked to compact everything, LevelDB merges the deletes at the head of a backlog and the puts at its tail
 * in one step. That rewrites all that lies between before it frees a byte, which a full disk has no room for.
 */
export function slicesOf(tables: string, sliceBytes: number): [start: string, end: string][] {
  const sorted = Array.from(tables.matchAll(TABLE_LINE), ([, size, key = ""]) => ({
    key,
    size: Number(size),
  }));
  sorted.sort((a, b) => compareText(a.key, b.key));
  const slices: [string, string][] = [];
  let start = "";
  let bytes = 0;
  for (const { key, size } of sorted) {
    if (bytes > 0 && bytes + size > sliceBytes && key > start) {
      slices.push([start, key]);
      [start, bytes] = [key, 0];
    }
    bytes += size;
  }
  return [...slices, [start, LAST_CHARACTER]];
}
