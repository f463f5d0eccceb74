import { TotalsRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { TotalsRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Clock } from "../model/clock.js";
import type { Committer } from "./committer.js";
import { TOTALS_KEY } from "./keys.js";

/** What the store holds in all, so that starting needs no count. Whoever changes a figure calls `save`. */
export class Totals {
  readonly #committer: Committer;
  readonly #clock: Clock;
  nextBlock: number;
  heldBytes: number;
  lanes: number;
  /** By block: changes to its holders that are not yet in its counter. */
  readonly holderChanges = new Map<number, { blockBytes: number; change: number }>();

  constructor(committer: Committer, clock: Clock, record: TotalsRecord) {
    this.#clock = clock;
    this.#committer = committer;
    this.nextBlock = Number(record.nextBlock);
    this.heldBytes = Number(record.heldBytes);
    this.lanes = Number(record.lanes);
    for (const { block, blockBytes, change } of record.changes) {
      this.holderChanges.set(Number(block), { blockBytes, change });
    }
  }

  save(): void {
    this.#committer.put(TOTALS_KEY, TotalsRecordSchema, () => ({
      nextBlock: BigInt(this.nextBlock),
      heldBytes: BigInt(this.heldBytes),
      lanes: BigInt(this.lanes),
      steadyMs: BigInt(Math.max(0, Math.floor(this.#clock.now()))),
      wallMs: BigInt(Math.max(0, Math.ceil(this.#clock.wall()))),
      changes: Array.from(this.holderChanges, ([block, change]) => ({ block: BigInt(block), ...change })),
    }));
  }
}
