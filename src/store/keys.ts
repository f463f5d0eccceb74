/**
 * Where each record of records.proto lives.
 *
 * Blocks are nearly all of the bytes. They sort first and in the order of their arrival, so a new table
 * file overlaps only the end of the older ones, and a long backlog is not rewritten again and again.
 */
export const PREFIX = {
  /** The block itself. Its checksum is in the header of each entry that refers to it. Chunks go here too. */
  block: "b/",
  /** HoldersRecord */
  holders: "c/",
  /** DirectoryRecord */
  directory: "d/",
  /** EntryRecord */
  entry: "e/",
  /** LedgerRecord */
  ledger: "f/",
  /** PassedRecord */
  passed: "g/",
  /** hopmq.v1.Keepsake, by the neighbour that it is kept for */
  keepsake: "h/",
  /** KeyRecord, by the digest of an idempotency key and then that of its address */
  key: "i/",
  /** KeyPage */
  keyPage: "j/",
  /** StagedRecord */
  staged: "in/",
  /** LatestRecord */
  latest: "k/",
  /** LaneRecord */
  lane: "l/",
  /** LogbookPage */
  logbookPage: "n/",
  /** FlowRecord */
  flow: "o/",
  /** OwnFlowRecord */
  ownFlow: "oa/",
  /** PastFlowsRecord, by lane */
  pastFlows: "ob/",
  /** ProducerRecord */
  producer: "p/",
  /** QueueRecord */
  queue: "q/",
  /** ReportRecord */
  report: "qr/",
  /** LinkPauseRecord */
  linkPause: "s/",
  /** PreparedRecord */
  prepared: "tp/",
  /** UndecidedRecord */
  undecided: "tu/",
  /** hopmq.v1.DurableBinding */
  binding: "u/",
  /** ScheduleRecord */
  schedule: "uc/",
  /** hopmq.v1.Void */
  void: "v/",
  /** HoldRecord */
  hold: "w/",
} as const;

/** Identity */
export const IDENTITY_KEY = "m/identity";
/** No bytes while the store is being filled from a backup or another store. Once it has been moved, the name of where to. */
export const UNFINISHED_KEY = "m/unfinished";
/** Never written. Deleting it makes a commit that changes nothing. */
export const ABSENT_KEY = "m/absent";
/** TotalsRecord */
export const TOTALS_KEY = "m/totals";
/** DamageRecord */
export const DAMAGE_KEY = "m/damage";
/** Counter: how many producer ids have been given out. */
export const PRODUCERS_KEY = "m/producers";
/** HistoryRecord */
export const HISTORY_KEY = "m/history";
/** HomesRecord */
export const HOMES_KEY = "m/homes";
/** KeysRecord */
export const KEYS_KEY = "m/keys";
/** LogbookRecord */
export const LOGBOOK_KEY = "m/logbook";
/** OwedReportsRecord */
export const OWED_REPORTS_KEY = "m/reports";
/** PreparedSerials */
export const PREPARED_KEY = "m/prepared";
/** RevocationsRecord */
export const REVOCATIONS_KEY = "m/revocations";
/** SecretRecord */
export const SECRET_KEY = "m/secret";
/** TopologyRecord */
export const TOPOLOGY_KEY = "m/topology";
/** LineageRecord */
export const LINEAGE_KEY = "m/lineage";

export function blockKey(block: number): string {
  return PREFIX.block + sortable(block);
}

/** A large body has its id from the same series as the blocks. */
export function chunkKey(body: number, index: number): string {
  return `${blockKey(body)}/${index.toString(16).padStart(4, "0")}`;
}

export function stagedKey(body: number): string {
  return PREFIX.staged + sortable(body);
}

export function holdersKey(block: number): string {
  return PREFIX.holders + sortable(block);
}

export function keyPageKey(page: number): string {
  return PREFIX.keyPage + sortable(page);
}

export function logbookPageKey(page: number): string {
  return PREFIX.logbookPage + sortable(page);
}

export function reportKey(position: number): string {
  return PREFIX.report + sortable(position);
}

export function undecidedKey(respondent: string, page: number): string {
  return `${PREFIX.undecided}${sortable(page)}/${respondent}`;
}

export function entryKey(lane: string, position: number): string {
  return `${PREFIX.entry}${lane}/${sortable(position)}`;
}

export function parseEntryKey(key: string): { lane: string; position: number } {
  const cut = key.lastIndexOf("/");
  return { lane: key.slice(PREFIX.entry.length, cut), position: parseInt(key.slice(cut + 1), 16) };
}

export function sortable(number: number): string {
  return number.toString(16).padStart(13, "0");
}
