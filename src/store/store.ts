import { HopmqError } from "../model/errors.js";

/** Where a node's data lives. It is passed in: a directory or a database for real, memory in a simulator. */
export interface Disk {
  /** For people: the path of the directory, or the database without its password. */
  readonly name: string;
  /**
   * Creates the store if there is nothing there. Rejects with STORE_LOCKED, STORE_FOREIGN or STORE_DAMAGED
   * when a person must act, and with DISK_FULL or STORE_FAILED when trying again may do.
   */
  open(): Promise<Store>;
  /**
   * Only a disk that a standby can share has this. It resolves once the process that has the store open has
   * closed it, died or been put out for its silence, or soon after `signal` aborts.
   */
  vacated?(signal: AbortSignal): Promise<void>;
}

/** A value to put under each key, or undefined to delete it. */
export type Batch = ReadonlyMap<string, Uint8Array | undefined>;

export interface ReadHints {
  /** The keys are from all over a large backlog, and their values never change. */
  readonly scattered?: boolean;
}

/** Sorted keys and their values. Keys that begin with "~" are the store's own. */
export interface Store {
  /** The damage that opening noticed, in words. It is reported at every opening until a write succeeds. */
  readonly damage: readonly string[];
  /** An absent key gives undefined. One that is too damaged to read gives no bytes, which fails its checksum. */
  read(keys: readonly string[], hints?: ReadHints): Promise<(Uint8Array | undefined)[]>;
  /**
   * Everything under a prefix, in order, as it was at one moment before the first pair is given. Reads and writes go
   * on meanwhile, however slow the caller is, and the caller's memory holds a few megabytes at most. It wades through
   * deleted keys, so it is for start-up, repair and backups.
   */
  scan(prefix: string): AsyncIterable<[key: string, value: Uint8Array]>;
  /**
   * Writes all of the batch or none, and resolves once it is synced. Only one may be under way. A rejection
   * leaves the outcome unknown, and the store then refuses every write until it is opened again.
   */
  write(batch: Batch): Promise<void>;
  /** Ask every second or so: it is also when the reserve is topped up, or put back after a full disk. */
  usage(): Promise<Usage>;
  /** Hands the space of deleted values back to the file system. Reads and writes go on meanwhile. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

/** As much of a store as can be had of one that is damaged. */
export type ReadableStore = Pick<Store, "damage" | "read" | "scan" | "close">;

export interface Usage {
  /** What the store's files take up, deleted values included, its reserve not. */
  readonly fileBytes: number;
  /** How much more may be stored without touching the space that deletes and compaction need. Never negative. */
  readonly freeBytes: number;
}

export function closedStore(): HopmqError {
  return new HopmqError("CLOSED", "The store is closed.");
}
