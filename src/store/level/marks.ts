import { withCommas } from "../../model/text.js";
import { isRecord, seal } from "../record.js";
import { LAST_CHARACTER } from "./database.js";
import type { Change, Database } from "./database.js";

export const MARK_PREFIX = "~commit/";
/** A scan reads on to the next live key. This one stops it before it wades through the deleted marks. */
const FENCE = "~";
const NOTHING = new Uint8Array();

/**
 * Each write to LevelDB puts a mark with the number of the last commit in it, and deletes the mark before. LevelDB drops
 * damaged records from the middle of its log and carries on, so a mark that outlives its turn shows where one was lost.
 */
export interface Marks {
  /** A healthy store has one. */
  readonly keys: readonly string[];
  readonly lastCommit: number;
}

/** `witnessed` is a commit that is known to have been synced. */
export async function readMarks(
  db: Database,
  witnessed: number,
): Promise<{ marks: Marks; damage: string[] }> {
  const marks = await db.iterator({ gte: MARK_PREFIX, lt: MARK_PREFIX + LAST_CHARACTER }).all();
  if (marks.length === 0 && witnessed === 0) return { marks: await begin(db), damage: [] };
  const numbers = marks.flatMap(([key, value]) => commitOfMark(key, value) ?? []);
  const lastCommit = numbers.pop() ?? 0;
  return { marks: { keys: marks.map(([key]) => key), lastCommit }, damage: numbers.map(holeAfter) };
}

/** Undefined if the mark is damaged. A number that is too high would have commits in the journal passed over. */
export function commitOfMark(key: string, value: Uint8Array): number | undefined {
  return isRecord(key, value) ? Number(key.slice(MARK_PREFIX.length)) : undefined;
}

export function holeAfter(commit: number): string {
  return `The journal or the log has a hole: commit ${withCommas(commit + 1)} is lost, and perhaps some that followed it.`;
}

export function cutShort(lastCommit: number, witnessed: number): string {
  return (
    `The journal or the log was cut short or deleted: it ends at commit ${withCommas(lastCommit)}, ` +
    `and at least ${withCommas(witnessed)} were made.`
  );
}

/** Adds the next mark to some changes, and returns the marks that the store has once they are written. */
export function advance(marks: Marks, lastCommit: number, changes: Change[]): Marks {
  const key = markKey(lastCommit);
  for (const old of marks.keys) changes.push([old, undefined]);
  changes.push([key, seal(key, NOTHING)]);
  return { keys: [key], lastCommit };
}

/**
 * Mark 0 goes straight into a table, where it outlives a hole at the very start of the log. That also gives
 * `compactRange` something to merge with: it never rewrites a store's only table, however much is deleted.
 */
async function begin(db: Database): Promise<Marks> {
  const key = markKey(0);
  await db.batch().put(FENCE, NOTHING).put(key, seal(key, NOTHING)).write({ sync: true });
  await db.compactRange(FENCE, key);
  return { keys: [key], lastCommit: 0 };
}

function markKey(commit: number): string {
  return MARK_PREFIX + String(commit).padStart(15, "0");
}
