import { PreparedRecordSchema, PreparedSerialsSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { PreparedRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import { timestamp } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_CHECKS } from "../../model/limits.js";
import type { Decision } from "../../model/transaction.js";
import type { QueueContext } from "../../queues/context.js";
import type { SavedState } from "../../queues/saved-state.js";
import { PAGE_SERIALS, respondentOf, Undecided } from "../../queues/undecided.js";
import { PREFIX, PREPARED_KEY, sortable } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import type { Group } from "./group.js";
import { HalfMessages } from "./half-messages.js";
import type { Stowage } from "./half-messages.js";

/** As the bytes of a PreparedRecord have them. */
export const STATE = { undecided: 0, commit: 1, rollback: 2, refused: 3 } as const;

/** What is asked of the transactions of a group that is prepared. */
export interface Preparation {
  readonly producer: string;
  /** The identity that prepared them, as `Caller` has it. No other may decide them, unless it administers the node. */
  readonly owner: string;
  readonly checkAfterMs: number;
}

/** What has become of the transactions of one group. The lists are by their index. */
export interface Prepared extends Preparation {
  readonly run: string;
  readonly preparedAtMs: number;
  readonly states: Uint8Array;
  /** These two are empty until a check has been answered, and again once all are decided. */
  checks: Uint8Array;
  dueAts: number[];
  /** When it was prepared or, once it has no `stowage`, when its last transaction was decided. */
  sinceAt: number;
  stowage: Stowage | undefined;
}

/** Room for the groups of one batch of decisions, beside the pages that checking and sweeping are at. */
const CACHED_GROUPS = 4096;

/** So that the sweep has many to delete each time. */
const SWEEP_REST_MS = 1000;

/** The prepared transactions of a node: a numbered record for each group, which outlives the decisions by a while. */
export class Register {
  readonly undecided: Undecided;
  readonly messages: HalfMessages;
  /** How long a decision is remembered. */
  readonly memoryMs: number;
  readonly #context: QueueContext;
  readonly #run: string;
  readonly #groups: RecordCache<typeof PreparedRecordSchema, Prepared | null>;
  /** The serials that the sweep has yet to come to. */
  #head: number;
  #tail: number;

  constructor(context: QueueContext, run: string, memoryMs: number, saved: SavedState) {
    const { committer, damage, clock } = context;
    this.undecided = new Undecided(committer, saved.undecided);
    this.messages = new HalfMessages(context);
    this.memoryMs = memoryMs;
    this.#context = context;
    this.#run = run;
    this.#head = Number(saved.prepared?.head ?? 1);
    this.#tail = Number(saved.prepared?.tail ?? 1);
    this.#groups = new RecordCache(committer, damage, {
      prefix: PREFIX.prepared,
      schema: PreparedRecordSchema,
      // The counts of the disk and of what is undecided depend on it, so the store has to be repaired.
      ifDamaged: undefined,
      capacity: CACHED_GROUPS,
      read: (record) => (record ? readPrepared(record) : null),
      write: (prepared) => (prepared ? writePrepared(prepared) : {}),
    });
    if (this.#head < this.#tail) clock.after(SWEEP_REST_MS, this.#sweep);
  }

  /** Whether `get` may be called for these. If not, ask again from `wake`. */
  ready(serials: readonly number[], wake: () => void): boolean {
    return this.#groups.ready(serials.filter((serial) => serial < this.#tail).map(sortable), wake);
  }

  get(serial: number): Prepared | undefined {
    return (serial < this.#tail && this.#groups.get(sortable(serial))) || undefined;
  }

  /** The same for a group that is listed as undecided. */
  getListed(serial: number): Prepared {
    const prepared = this.get(serial);
    if (prepared) return prepared;
    throw new HopmqError(
      "STORE_DAMAGED",
      `A record is missing, so the prepared transactions ${serial}-* are lost.`,
    );
  }

  /** Returns the serial of the group. Those of its transactions that have a refusal keep their places. */
  add(group: Group, refusals: readonly (HopmqError | undefined)[], preparation: Preparation): number {
    const { clock } = this.#context;
    if (this.#head === this.#tail) clock.after(this.memoryMs, this.#sweep);
    const serial = this.#tail++;
    const sinceAt = Math.ceil(clock.now());
    this.#groups.add(sortable(serial), {
      ...preparation,
      run: this.#run,
      sinceAt,
      preparedAtMs: timestamp(clock),
      states: Uint8Array.from(refusals, (refusal) => (refusal ? STATE.refused : STATE.undecided)),
      checks: new Uint8Array(),
      dueAts: [],
      stowage: this.messages.add(group),
    });
    this.undecided.add(respondentOf(preparation), serial, sinceAt + preparation.checkAfterMs);
    this.#save();
    return serial;
  }

  /** Notes the first decisions on some transactions of a group. With the last, its messages go. */
  decide(serial: number, decisions: readonly { index: number; decision: Decision }[]): void {
    const prepared = this.getListed(serial);
    for (const { index, decision } of decisions) prepared.states[index] = STATE[decision];
    if (prepared.stowage && !prepared.states.includes(STATE.undecided)) {
      this.messages.delete(prepared.stowage);
      this.undecided.remove(respondentOf(prepared), serial);
      const sinceAt = Math.ceil(this.#context.clock.now());
      Object.assign(prepared, { stowage: undefined, checks: new Uint8Array(), dueAts: [], sinceAt });
    }
    this.#groups.set(sortable(serial), prepared);
  }

  /** Notes that this many checks have brought no decision. Each wait is one `checkAfterMs` longer than the last. */
  noteChecks(serial: number, index: number, checks: number): void {
    const { clock, totals } = this.#context;
    const prepared = this.getListed(serial);
    const { states, sinceAt, checkAfterMs } = prepared;
    if (prepared.checks.length === 0) {
      prepared.checks = new Uint8Array(states.length);
      prepared.dueAts = Array.from(states, () => sinceAt + checkAfterMs);
    }
    prepared.checks[index] = checks;
    prepared.dueAts[index] = Math.ceil(clock.now()) + (checks + 1) * checkAfterMs;
    this.#groups.set(sortable(serial), prepared);
    // With the totals goes the time, by which the next run reads this one's.
    totals.save();
    this.undecided.noteDue(respondentOf(prepared), serial, checkDueAt(prepared, index));
  }

  /** A group that is still undecided when the sweep comes is passed over, and its small record then stays for good. */
  readonly #sweep = (): void => {
    const { clock, committer } = this.#context;
    const length = Math.min(PAGE_SERIALS, this.#tail - this.#head);
    const serials = Array.from({ length }, (_, step) => this.#head + step);
    if (!this.ready(serials, this.#sweep)) return;
    for (const serial of serials) {
      const prepared = this.get(serial);
      const leftMs = prepared ? prepared.sinceAt + this.memoryMs - clock.now() : 0;
      if (leftMs > 0) return void clock.after(Math.max(Math.ceil(leftMs), SWEEP_REST_MS), this.#sweep);
      if (prepared && !prepared.stowage) this.#groups.delete(sortable(serial));
      this.#head++;
      this.#save();
    }
    if (this.#head < this.#tail) committer.afterCommit(this.#sweep);
  };

  #save(): void {
    this.#context.committer.put(PREPARED_KEY, PreparedSerialsSchema, () => ({
      head: BigInt(this.#head),
      tail: BigInt(this.#tail),
    }));
  }
}

/** When the producer is next to be asked about a transaction. Never, if it is decided or parked. */
export function checkDueAt(
  { states, checks, dueAts, sinceAt, checkAfterMs }: Prepared,
  index: number,
): number {
  if (states[index] !== STATE.undecided || (checks[index] ?? 0) >= MAX_CHECKS) return Infinity;
  return dueAts[index] ?? sinceAt + checkAfterMs;
}

export function readPrepared(record: PreparedRecord): Prepared {
  const { run, producer, owner, states, checks, dueMs, block, blockBytes, checksum } = record;
  return {
    run,
    producer,
    owner,
    checkAfterMs: Number(record.checkAfterMs),
    preparedAtMs: Number(record.preparedAtMs),
    // They are changed in place, and what was read may be the store's own memory.
    states: Uint8Array.from(states),
    checks: Uint8Array.from(checks),
    dueAts: dueMs,
    sinceAt: Number(record.sinceMs),
    stowage: block === undefined ? undefined : { block: Number(block), blockBytes, checksum },
  };
}

function writePrepared(prepared: Prepared): Partial<Omit<PreparedRecord, `$${string}`>> {
  const { run, producer, owner, states, checks, dueAts, stowage } = prepared;
  return {
    run,
    producer,
    owner,
    checkAfterMs: BigInt(prepared.checkAfterMs),
    preparedAtMs: BigInt(prepared.preparedAtMs),
    states,
    checks,
    dueMs: dueAts,
    sinceMs: BigInt(prepared.sinceAt),
    ...(stowage && { ...stowage, block: BigInt(stowage.block) }),
  };
}
