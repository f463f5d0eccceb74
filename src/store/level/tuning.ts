import { KiB, MiB } from "../../model/units.js";

/**
 * Larger buffers stall writes less often. But two can be in memory at once, malloc keeps what they took for
 * each thread that writes, and opening replays as much.
 */
const WRITE_BUFFER_BYTES = 4 * MiB;
const MIN_WRITE_BUFFER_BYTES = 64 * KiB;

/** A message that is deleted before most of this has been written after it never gets to LevelDB. All is in memory too. */
const JOURNAL_BYTES = 8 * MiB;
const MIN_JOURNAL_BYTES = 64 * KiB;

/**
 * Each table costs a sync to write and a mapping to read, so these are twice LevelDB's own size. But commits wait
 * for that sync, so larger ones make messages late: by up to 80 ms at 16 MiB.
 */
const TABLE_BYTES = 4 * MiB;
const MIN_TABLE_BYTES = MiB;

/** Uncompressed tables are read straight from their mapping, so the cache has next to nothing to do. */
const CACHE_BYTES = MiB;

/** Enough to turn two full logs into tables, which is what opening does, and to give LevelDB a full journal. */
const RESERVE_BYTES = 2 * WRITE_BUFFER_BYTES + JOURNAL_BYTES;

/** Fixed in LevelDB: how many write buffers one compaction takes in, and the size of the level they go to. */
const BUFFERS_PER_COMPACTION = 4;
const FIRST_LEVEL_BYTES = 10 * MiB;

export interface Tuning {
  /** Each is a number or is left out: the binding reads `undefined` as uninitialised memory. */
  readonly options: {
    readonly compression: boolean;
    readonly writeBufferSize: number;
    readonly maxFileSize: number;
    readonly cacheSize: number;
  };
  readonly journalBytes: number;
  /** What is written before anything is deleted: the journal, two logs, and the output of one compaction. */
  readonly workingBytes: number;
  readonly minReserveBytes: number;
  /** A store that cannot finish a compaction takes no deletes, so the reserve grows with it to cover one. */
  readonly maxReserveBytes: number;
}

/** Everything shrinks on a file system of under 1 GiB, to leave room for messages. */
export function tuningFor(fileSystemBytes: number): Tuning {
  // Some network file systems report no size.
  const share = (parts: number): number => Math.floor(fileSystemBytes / parts) || Infinity;
  const writeBufferSize = clamp(share(128), MIN_WRITE_BUFFER_BYTES, WRITE_BUFFER_BYTES);
  const journalBytes = clamp(share(128), MIN_JOURNAL_BYTES, JOURNAL_BYTES);
  const maxFileSize = clamp(share(64), MIN_TABLE_BYTES, TABLE_BYTES);
  const compactionBytes = BUFFERS_PER_COMPACTION * writeBufferSize + FIRST_LEVEL_BYTES + maxFileSize;
  return {
    // Compressing would cost time at each compaction, and reads would need a cache.
    options: { compression: false, writeBufferSize, maxFileSize, cacheSize: CACHE_BYTES },
    journalBytes,
    workingBytes: journalBytes + 2 * writeBufferSize + Math.min(compactionBytes, share(4)),
    minReserveBytes: Math.min(RESERVE_BYTES, share(16)),
    maxReserveBytes: Math.min(compactionBytes, share(3)),
  };
}

export function clamp(value: number, min: number, max: number): number {
  return Math.max(min, Math.min(value, max));
}
