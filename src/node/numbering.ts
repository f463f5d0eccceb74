import { FlowRecordSchema, LineageRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { EARLIER_RUNS } from "../model/bundle.js";
import type { Destination, Header, Leg, Target } from "../model/bundle.js";
import { laneName } from "../model/flow.js";
import { FAN_OUT } from "../model/names.js";
import type { QueueContext } from "../queues/context.js";
import type { Committer } from "../store/committer.js";
import { LINEAGE_KEY, PREFIX } from "../store/keys.js";
import { RecordCache } from "../store/record-cache.js";

/** Gives out the numbers of this run's flows. Each counts from 1. */
export class Numbering {
  readonly #committer: Committer;
  readonly #run: string;
  readonly #earlierRuns: readonly string[];
  /** By lane, the last number given out. There may be any number of single queues, so those are kept on disk. */
  readonly #single: RecordCache<typeof FlowRecordSchema, number>;
  readonly #fanOut = new Map<string, number>();
  #inLineage = false;

  constructor({ committer, damage }: QueueContext, run: string, lineage: readonly string[]) {
    this.#committer = committer;
    this.#run = run;
    this.#earlierRuns = lineage;
    this.#single = new RecordCache(committer, damage, {
      prefix: PREFIX.flow,
      schema: FlowRecordSchema,
      // To count from 1 again in the same run would make new messages look like duplicates.
      ifDamaged: undefined,
      read: (record) => (record?.run === run ? Number(record.last) : 0),
      write: (last) => ({ run, last: BigInt(last) }),
    });
  }

  /** Whether `number` may be called for these targets. If not, ask again from `wake`. */
  ready(targets: readonly Target[], priority: number, wake: () => void): boolean {
    const lanes = targets.flatMap((target) => (target.queue === FAN_OUT ? [] : laneName(target, priority)));
    return this.#single.ready(lanes, wake);
  }

  number(destination: Destination, priority: number, count: number): Leg {
    const lane = laneName(destination, priority);
    const flows = destination.queue === FAN_OUT ? this.#fanOut : this.#single;
    const last = flows.get(lane) ?? 0;
    flows.set(lane, last + count);
    return { ...destination, first: last + 1 };
  }

  /** What a publication needs to supersede those of earlier runs. Later runs will be able to supersede it in turn. */
  keepLatest(): Header["keepLatest"] {
    const runs = [...this.#earlierRuns, this.#run].slice(-EARLIER_RUNS);
    if (!this.#inLineage) this.#committer.put(LINEAGE_KEY, LineageRecordSchema, () => ({ runs }));
    this.#inLineage = true;
    return { earlierRuns: this.#earlierRuns };
  }
}
