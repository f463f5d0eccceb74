import { readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Batch } from "../store.js";
import { JOURNAL_FILE } from "./directory.js";
import { KEPT } from "./held-files.js";
import { changesOf, readRecords } from "./journal-format.js";
import type { Commit } from "./journal-format.js";
import { markerOf } from "./journal.js";
import { cutShort, holeAfter } from "./marks.js";
import { storeInline } from "./pack-format.js";
import type { Remains } from "./table.js";

/** Its sequence numbers have 56 bits. */
const ABOVE_LEVELDB = 2n ** 56n;

/** What the journals of earlier openings add to LevelDB. */
export interface Replay {
  readonly journals: readonly string[];
  readonly changes: Batch;
  /** The highest number that a commit is known to have had. */
  readonly lastCommit: number;
  readonly damage: readonly string[];
}

export interface Known {
  /** LevelDB has the commits up to this one. */
  readonly stored: number;
  /** If so it may have later ones too: their mark may have been lost to damage. */
  readonly isStoredInDoubt: boolean;
  /** A commit that is known to have been synced. */
  readonly witnessed: number;
}

/** Only the very last commit can be torn by a crash, so any other that is missing is damage. */
export async function replayJournals(
  path: string,
  { stored, isStoredInDoubt, witnessed }: Known,
): Promise<Replay> {
  const journals = (await readdir(path)).filter((name) => JOURNAL_FILE.test(name));
  const found: Commit[] = [];
  for (const name of journals) {
    for (const commit of readRecords(await readFile(join(path, name)), markerOf(name)))
      if (commit.isIntact && commit.number > stored) found.push(commit);
  }
  found.sort((a, b) => a.number - b.number);
  const followsOn = found[0]?.number === stored + 1;
  const commits = isStoredInDoubt && !followsOn ? lastUnbrokenRun(found, witnessed) : found;
  const changes = new Map<string, Uint8Array | undefined>();
  const damage: string[] = [];
  let last = stored;
  for (const commit of commits) {
    if (commit.number > last + 1) damage.push(holeAfter(last));
    for (const [key, value] of changesOf(commit)) changes.set(key, value);
    last = commit.number;
  }
  if (last < witnessed) damage.push(cutShort(last, witnessed));
  return { journals, changes, lastCommit: Math.max(last, witnessed), damage };
}

/** Commits that LevelDB already has do no harm if all the later ones are applied too. Otherwise they would undo those. */
function lastUnbrokenRun(commits: readonly Commit[], witnessed: number): Commit[] {
  if ((commits.at(-1)?.number ?? 0) < witnessed) return [];
  return commits.slice(
    commits.findLastIndex(({ number }, index) => commits[index - 1]?.number !== number - 1),
  );
}

/** For salvage: what is left of the commits after `stored`, each as newer than anything in LevelDB. */
export function remainsOfJournal(
  file: Buffer,
  name: string,
  { stored, isStoredInDoubt, witnessed }: Known,
): Remains {
  const commits = [...readRecords(file, markerOf(name))].filter(({ number }) => number > stored);
  const lastIntact = commits.reduce(
    (last, { number, isIntact }) => (isIntact ? Math.max(last, number) : last),
    stored,
  );
  // Beyond these, a commit was torn by a crash and never answered, or its very number is damaged.
  const likely = commits
    .filter(({ number }) => number <= Math.max(lastIntact, witnessed))
    .sort((a, b) => a.number - b.number);
  const versions = likely.flatMap((commit) =>
    [...changesOf(commit)]
      .filter(([, value]) => value ?? commit.isIntact)
      .map(([key, value]) => ({
        key: Buffer.from(key),
        sequence: ABOVE_LEVELDB + 2n * BigInt(commit.number) + BigInt(commit.isIntact),
        value: value && Buffer.from(storeInline(key, value)),
      })),
  );
  const isFlawed = ({ number, isIntact }: Commit, index: number): boolean =>
    !isIntact || number > (likely[index - 1]?.number ?? (isStoredInDoubt ? number : stored)) + 1;
  const isCutShort = (likely.at(-1)?.number ?? stored) < witnessed;
  return { versions, flaws: likely.filter(isFlawed).length + Number(isCutShort) };
}

/** To be called once LevelDB has all that they hold. Damaged ones are set aside. */
export async function retireJournals(path: string, { journals, damage }: Replay): Promise<void> {
  for (const name of journals) {
    const file = join(path, name);
    await (damage.length > 0 ? rename(file, file + KEPT) : rm(file, { force: true }));
  }
}
