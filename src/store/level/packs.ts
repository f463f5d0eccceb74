import { KiB, MiB } from "../../model/units.js";
import type { Change, Database, Pair } from "./database.js";
import { PackFiles } from "./pack-files.js";
import type { Contents } from "./pack-files.js";
import { isBlockKey, isPointer, parseAll, storeInline, storePointer } from "./pack-format.js";
import { PackSweeper } from "./pack-sweeper.js";
import { readMany } from "./read.js";
import { writeSynced } from "./write.js";

/** Smaller blocks are many to a pack, and when they are wanted in no order, finding each costs more than packing saves. */
const MIN_BLOCK_BYTES = 32 * KiB;
/** Less than this is not worth a file and its syncs. */
const MIN_PACK_BYTES = 128 * KiB;
/** A pack takes no more once it has this much, so that shrinking one needs little memory and little free space. */
const FULL_PACK_BYTES = 3 * MiB;

/**
 * Keeps the large blocks that outlive the journal in files, with a pointer in LevelDB under each key. LevelDB would write
 * them three to five times over as it compacts, and every commit on that disk would wait for those syncs.
 *
 * A pack is synced before the write that points into it, and removed once nothing does. So LevelDB alone decides what is
 * stored, and a crash leaves at worst a pack that nothing points to, which the next opening removes.
 */
export class Packs {
  readonly files: PackFiles;
  readonly sweeper: PackSweeper;
  readonly #db: Database;
  #next: number;

  /** `found` is what `PackFiles` lists. */
  constructor(db: Database, found: readonly number[]) {
    this.files = new PackFiles(db.location);
    this.sweeper = new PackSweeper(db, this.files, found);
    this.#db = db;
    this.#next = (found.at(-1) ?? 0) + 1;
  }

  mayFree(changes: Iterable<Change>): boolean {
    for (const [key, value] of changes) if (!value && this.sweeper.mayHave(key)) return true;
    return false;
  }

  /** Has `write` store some changes in the form that LevelDB keeps them in. One at a time. */
  async store(changes: readonly Change[], write: (stored: Change[]) => Promise<void>): Promise<void> {
    const shrinking = await this.#packsThatLose(changes);
    const packs = await this.#writePacks(changes.filter(isLargeBlock));
    const pointers = new Map(
      packs.flatMap((pack) => pack.pointers ?? []).map((pointer) => [pointer.key, storePointer(pointer)]),
    );
    await write(
      changes.map(([key, value]) => [key, value && (pointers.get(key) ?? storeInline(key, value))]),
    );
    // Any sooner, they would be taken for packs that nothing points to.
    for (const pack of packs) this.sweeper.note(pack);
    if (shrinking.length > 0) this.sweeper.review(shrinking);
  }

  /** All at once, so that a slow disk is waited for as if for one. */
  async #writePacks(blocks: readonly Pair[]): Promise<Contents[]> {
    const first = this.#next;
    const writes = Array.from(groupsOf(blocks), (group) => this.files.write(this.#next++, group));
    try {
      return await Promise.all(writes);
    } catch (error) {
      // The disk may be full, and opening the store again needs room.
      await Promise.allSettled(writes);
      await Promise.allSettled(writes.map((_, index) => this.files.remove(first + index, () => false)));
      throw error;
    }
  }

  async #packsThatLose(changes: readonly Change[]): Promise<number[]> {
    const keys = changes.flatMap(([key, value]) => (!value && this.sweeper.mayHave(key) ? key : []));
    const found = keys.length > 0 ? parseAll(keys, await readMany(this.#db, keys)) : [];
    return found.filter(isPointer).map(({ pack }) => pack);
  }
}

/**
 * A page of LevelDB has the pointers to a hundred blocks. So once the store has lost something, each block in a pack
 * that has no pointer gets one again. Those among them that had been deleted only take up room.
 */
export async function restorePointers(db: Database, packs: readonly number[]): Promise<void> {
  const files = new PackFiles(db.location);
  for (const pack of packs) {
    const { pointers = [] } = (await files.contentsOf(pack)) ?? {};
    const keys = pointers.map(({ key }) => key);
    const stored = await readMany(db, keys);
    const lost = pointers.filter((_, index) => stored[index] === undefined);
    const changes = lost.map((pointer): Change => [pointer.key, storePointer(pointer)]);
    if (changes.length > 0) await writeSynced(db, changes);
  }
}

/** The blocks of each pack. A few at the end may get none. */
function* groupsOf(blocks: readonly Pair[]): Generator<Pair[]> {
  let [start, bytes] = [0, 0];
  for (const [index, [, block]] of blocks.entries()) {
    bytes += block.length;
    if (bytes < (index + 1 < blocks.length ? FULL_PACK_BYTES : MIN_PACK_BYTES)) continue;
    yield blocks.slice(start, index + 1);
    [start, bytes] = [index + 1, 0];
  }
}

function isLargeBlock(change: Change): change is Pair {
  const [key, value] = change;
  return value !== undefined && value.length >= MIN_BLOCK_BYTES && isBlockKey(key);
}
