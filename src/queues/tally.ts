import { QueueRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Removal } from "../model/flow.js";
import type { Committer } from "../store/committer.js";
import { PREFIX } from "../store/keys.js";

/** Voids name their own reason. Beyond this many, the rest are counted together. */
const MAX_REASONS = 16;

/** Imports whose progress a queue remembers. */
const MAX_IMPORTS = 16;

/** A queue's own record: that it exists, and how many of its messages were never consumed, by reason. */
export class Tally {
  /** Messages that have entered the queue in this run. Like `acknowledged` it is only for rates, and is not saved. */
  entered = 0;
  /** Those that a consumer, or the next node, has taken over in this run. */
  acknowledged = 0;
  readonly #committer: Committer;
  readonly #key: string;
  readonly #removed: Map<string, bigint>;
  readonly #voided: Map<string, bigint>;
  #gapsTimedOut: bigint;
  #imports: { key: string; done: bigint }[];

  constructor(committer: Committer, queue: string, record?: QueueRecord) {
    this.#committer = committer;
    this.#key = PREFIX.queue + queue;
    this.#removed = new Map(Object.entries(record?.removed ?? {}));
    this.#voided = new Map(Object.entries(record?.voided ?? {}));
    this.#gapsTimedOut = record?.gapsTimedOut ?? 0n;
    this.#imports = record?.imports ?? [];
  }

  get counts(): Pick<QueueRecord, "removed" | "voided" | "gapsTimedOut"> {
    return {
      removed: Object.fromEntries(this.#removed),
      voided: Object.fromEntries(this.#voided),
      gapsTimedOut: this.#gapsTimedOut,
    };
  }

  /** Messages were removed from this queue. */
  removed(reason: Removal, count: number): void {
    this.#add(this.#removed, reason, count);
  }

  /** Messages were removed on their way to this queue. With a negative `count`, they have come after all. */
  voided(reason: string, count: number): void {
    this.#add(this.#voided, reasonAmong(this.#voided, reason), count);
  }

  /** This queue has stopped waiting for messages that strict order called for. */
  gapTimedOut(): void {
    this.#gapsTimedOut++;
    this.save();
  }

  /** How many messages the import with this key has brought. */
  importedBy(key: string): number {
    return Number(this.#imports.find((known) => known.key === key)?.done ?? 0);
  }

  imported(key: string, done: number): void {
    const others = this.#imports.filter((known) => known.key !== key);
    this.#imports = [...others, { key, done: BigInt(done) }].slice(-MAX_IMPORTS);
    this.save();
  }

  forgetImports(): void {
    if (this.#imports.splice(0).length > 0) this.save();
  }

  save(): void {
    this.#committer.put(this.#key, QueueRecordSchema, () => ({ ...this.counts, imports: this.#imports }));
  }

  delete(): void {
    this.#committer.delete(this.#key);
  }

  #add(counts: Map<string, bigint>, reason: string, count: number): void {
    const sum = (counts.get(reason) ?? 0n) + BigInt(count);
    if (sum > 0n) counts.set(reason, BigInt.asUintN(64, sum));
    else counts.delete(reason);
    this.save();
  }
}

/** The reason under which a void is counted, given those that have a count already. */
export function reasonAmong(counts: ReadonlyMap<string, unknown>, reason: string): string {
  return counts.has(reason) || counts.size < MAX_REASONS ? reason : "other";
}
