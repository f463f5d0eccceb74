import type { Batch } from "../store.js";
import { LAST_CHARACTER } from "./database.js";
import type { Change, Database } from "./database.js";
import { recordBytes } from "./journal-format.js";
import { Journal } from "./journal.js";
import { advance } from "./marks.js";
import type { Marks } from "./marks.js";
import type { Packs } from "./packs.js";
import { copyOf, RecentChanges } from "./recent.js";
import { retireJournals } from "./replay.js";
import type { Replay } from "./replay.js";
import { writeSynced } from "./write.js";

/** A delete frees space in a pack only once LevelDB has it, and a journal has room for those of gigabytes. */
const FREEING_MS = 1000;

export interface Recovered {
  readonly db: Database;
  readonly marks: Marks;
  readonly replay: Replay;
  readonly journalBytes: number;
}

/**
 * Syncs each commit to a journal, and gives it to LevelDB only as its place there is wanted again. Most messages have
 * been deleted by then. LevelDB would checksum each of them slowly, write it twice, and compact it away later.
 *
 * LevelDB gets whole commits in their order, each write with a mark of how far it has got. So a crash at any moment
 * leaves every commit that was synced either in LevelDB or in the journal.
 */
export class Writer {
  readonly recent: RecentChanges;
  readonly #db: Database;
  readonly #packs: Packs;
  readonly #journalBytes: number;
  readonly #onFailure: (error: unknown) => void;
  #replay: Replay | undefined;
  #journal: Journal | undefined;
  #marks: Marks;
  #lastCommit: number;
  /** LevelDB may apply two writes in either order, so they queue here. After one has failed, so does every other. */
  #queue = Promise.resolve();
  #writingThrough: Promise<void> | undefined;
  #freeing: NodeJS.Timeout | undefined;
  #isWriting = false;
  #isMakingRoom = false;
  #isStopped = false;

  /** `onFailure` hears of a failure that no write was waiting for. */
  constructor(
    { db, marks, replay, journalBytes }: Recovered,
    packs: Packs,
    onFailure: (error: unknown) => void,
  ) {
    this.#db = db;
    this.#packs = packs;
    this.#marks = marks;
    this.#replay = replay;
    this.#journalBytes = journalBytes;
    this.#onFailure = onFailure;
    this.#lastCommit = replay.lastCommit;
    this.recent = new RecentChanges(journalBytes);
    this.recent.add({ start: 0, end: 0 }, replay.lastCommit, replay.changes);
  }

  get lastCommit(): number {
    return this.#lastCommit;
  }

  /** While this is set, LevelDB may be ahead of the recent changes, and the two together would show half a commit. */
  get writingThrough(): Promise<void> | undefined {
    return this.#writingThrough;
  }

  /** One at a time, and none after one has failed. */
  async write(batch: Batch): Promise<void> {
    const commit = this.#lastCommit + 1;
    const bytes = recordBytes(batch);
    this.#isWriting = true;
    if (!this.#journal) await this.#begin(commit, copyOfBatch(batch));
    else if (bytes > this.#journalBytes / 2) await this.#writeThrough(commit, copyOfBatch(batch));
    else await this.#writeAhead(this.#journal, commit, batch, bytes);
    this.#lastCommit = commit;
    this.#isWriting = false;
    if (!this.#isMakingRoom && this.recent.isCrowded) void this.#makeRoom();
    if (!this.#freeing && this.#packs.mayFree(batch)) this.#freeSoon();
  }

  /** Gives LevelDB all that has been committed, and hands back the journal's space unless more has come. */
  async settle(): Promise<void> {
    const journal = this.#journal;
    if (!journal) return;
    await this.#moveUpTo(this.#lastCommit);
    await this.#inTurn(async () => {
      if (!this.#isStopped && !this.#isWriting && this.recent.oldestCommit === Infinity)
        await journal.empty();
    });
  }

  /** Nothing more is moved in the background. */
  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#freeing);
  }

  /** What is in the journal stays there, so a stop and a crash are followed by the same kind of start. */
  async close(): Promise<void> {
    this.stop();
    await this.#queue.catch(() => {});
    await this.#journal?.close();
  }

  /**
   * An old journal is never written to again: after a failed sync it may read well and yet not be on the disk. And the
   * signs of damage go only in the same write as the first batch, in which a node records them.
   */
  async #begin(commit: number, batch: Batch): Promise<void> {
    await this.#writeThrough(commit, batch);
    if (this.#replay) await retireJournals(this.#db.location, this.#replay);
    // An empty range only turns LevelDB's log into a table. There a bad byte costs a page, and not the whole write.
    // It also queues behind any compaction, which is long in a large store, so nothing waits for it.
    if (this.#replay?.changes.size)
      this.#db.compactRange(LAST_CHARACTER, LAST_CHARACTER).catch(this.#onFailure);
    this.#replay = undefined;
    this.#journal = await Journal.create(this.#db.location, this.#journalBytes);
  }

  #writeThrough(commit: number, batch: Batch): Promise<void> {
    const write = this.#inTurn(() => this.recent.moveAll(batch, (changes) => this.#store(changes, commit)));
    const over = (): void => (this.#writingThrough = undefined);
    this.#writingThrough = write.then(over, over);
    return write;
  }

  async #writeAhead(journal: Journal, commit: number, batch: Batch, bytes: number): Promise<void> {
    const isBlocked = (): boolean => !this.recent.hasRoomAt(journal.placeFor(bytes));
    let kept = batch;
    if (isBlocked()) {
      kept = copyOfBatch(batch);
      await this.#moveWhile(isBlocked);
    }
    const place = journal.placeFor(bytes);
    this.recent.add(place, commit, await journal.write(place, commit, kept));
  }

  async #makeRoom(): Promise<void> {
    this.#isMakingRoom = true;
    await this.#moveWhile(() => !this.#isStopped && this.recent.isCrowded).catch(this.#onFailure);
    this.#isMakingRoom = false;
  }

  #freeSoon(): void {
    this.#freeing = setTimeout(() => {
      this.#freeing = undefined;
      this.#moveUpTo(this.#lastCommit).catch(this.#onFailure);
    }, FREEING_MS).unref();
  }

  #moveUpTo(commit: number): Promise<void> {
    return this.#moveWhile(() => !this.#isStopped && this.recent.oldestCommit <= commit);
  }

  async #moveWhile(isWanted: () => boolean): Promise<void> {
    const move = async (): Promise<void> => {
      if (isWanted()) await this.recent.moveOldest((changes, commit) => this.#store(changes, commit));
    };
    while (isWanted()) await this.#inTurn(move);
  }

  #store(changes: readonly Change[], lastCommit: number): Promise<void> {
    return this.#packs.store(changes, (stored) => {
      this.#marks = advance(this.#marks, lastCommit, stored);
      return writeSynced(this.#db, stored);
    });
  }

  #inTurn(task: () => Promise<void>): Promise<void> {
    return (this.#queue = this.#queue.then(task));
  }
}

/** For a write that has to wait. Its caller is free to use the memory again at once. */
function copyOfBatch(batch: Batch): Batch {
  return new Map(Array.from(batch, ([key, value]) => [key, copyOf(value)]));
}
