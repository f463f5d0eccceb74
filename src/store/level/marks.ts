import type { Level } from "level";
import { withCommas } from "../../model/text.js";

/** Under Node, `level` is `classic-level`, whose own methods its types leave out. */
export type Database = Level<string, Uint8Array> & {
  compactRange(start: string, end: string): Promise<void>;
  getProperty(name: string): string;
};

/** Sorts after every key that is in use. */
export const LAST_CHARACTER = "\u{10ffff}";

const PREFIX = "~commit/";
/** A scan reads on to the next live key. This one stops it before it wades through the deleted marks. */
const FENCE = "~";
const NOTHING = new Uint8Array();

/**
 * LevelDB drops damaged records from the middle of its log and carries on. So each commit puts a mark with
 * its number and deletes the mark before it: a mark that outlives its turn shows where a commit was lost.
 */
export interface Marks {
  /** The keys of the marks in the store. A healthy store has one. */
  readonly keys: readonly string[];
  /** The highest number that a commit is known to have had. */
  readonly last: number;
}

/** `witnessed` is a commit that is known to have been synced. */
export async function readMarks(
  db: Database,
  witnessed: number,
): Promise<{ marks: Marks; damage: string[] }> {
  const keys = await db.keys({ gte: PREFIX, lt: PREFIX + LAST_CHARACTER }).all();
  if (keys.length === 0 && witnessed === 0) return { marks: await begin(db), damage: [] };

  const numbers = keys.map((key) => Number(key.slice(PREFIX.length))).filter(Number.isSafeInteger);
  const newest = numbers.pop() ?? 0;
  const damage = numbers.map(
    (number) =>
      `The log has a hole: commit ${withCommas(number + 1)} is lost, and perhaps some that followed it.`,
  );
  if (newest < witnessed) {
    damage.push(
      `The log was cut short or deleted: it ends at commit ${withCommas(newest)}, ` +
        `and at least ${withCommas(witnessed)} were made.`,
    );
  }
  return { marks: { keys, last: Math.max(newest, witnessed) }, damage };
}

/** A value to put under a key, or undefined to delete it. */
export type Change = readonly [key: string, value: Uint8Array | undefined];

/** Adds the next mark to some changes, and returns the marks that the store has once they are written. */
export function advance(marks: Marks, changes: Change[]): Marks {
  const last = marks.last + 1;
  const key = markKey(last);
  for (const old of marks.keys) changes.push([old, undefined]);
  changes.push([key, NOTHING]);
  return { keys: [key], last };
}

/**
 * Mark 0 goes straight into a table, where it outlives a hole at the very start of the log. That also gives
 * `compactRange` something to merge with: it never rewrites a store's only table, however much is deleted.
 */
async function begin(db: Database): Promise<Marks> {
  const key = markKey(0);
  await db.batch().put(FENCE, NOTHING).put(key, NOTHING).write({ sync: true });
  await db.compactRange(FENCE, key);
  return { keys: [key], last: 0 };
}

function markKey(commit: number): string {
  return PREFIX + String(commit).padStart(15, "0");
}
