import { FlowRecordSchema, LineageRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { FlowRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import { EARLIER_RUNS } from "../../model/bundle.js";
import type { Destination, Header, Leg, Predecessor, Target } from "../../model/bundle.js";
import { laneName } from "../../model/flow.js";
import { FAN_OUT } from "../../model/names.js";
import type { QueueContext } from "../../queues/context.js";
import type { SavedState } from "../../queues/saved-state.js";
import type { Committer } from "../../store/committer.js";
import { LINEAGE_KEY, PREFIX } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";

/** The last number that a run has given out in one lane. Before there has been any, it is 0. */
type Count = Predecessor;

/** Gives out the numbers of this run's flows. Each counts from 1, and begins by naming the one before it. */
export class Numbering {
  readonly #committer: Committer;
  readonly #run: string;
  readonly #earlierRuns: readonly string[];
  /** By lane, the last number given out. There may be any number of single queues, so those are read on demand. */
  readonly #single: RecordCache<typeof FlowRecordSchema, Count>;
  readonly #fanOut: Map<string, Count>;
  #inLineage = false;

  constructor({ committer, damage }: QueueContext, run: string, { lineage, fanOutFlows }: SavedState) {
    this.#committer = committer;
    this.#run = run;
    this.#earlierRuns = lineage;
    this.#single = new RecordCache(committer, damage, {
      prefix: PREFIX.flow,
      schema: FlowRecordSchema,
      // To count from 1 again in the same run would make new messages look like duplicates.
      ifDamaged: undefined,
      read: (record) => (record ? readCount(record) : { run, last: 0 }),
      write: writeCount,
    });
    this.#fanOut = new Map(Array.from(fanOutFlows, ([name, record]) => [FAN_OUT + name, readCount(record)]));
  }

  /** Whether `number` may be called for these targets. If not, ask again from `wake`. */
  ready(targets: readonly Target[], priority: number, wake: () => void): boolean {
    const lanes = targets.flatMap((target) => (target.queue === FAN_OUT ? [] : laneName(target, priority)));
    return this.#single.ready(lanes, wake);
  }

  number(destination: Destination, priority: number, count: number): Leg {
    const lane = laneName(destination, priority);
    const isShared = destination.queue === FAN_OUT;
    const before = isShared ? this.#fanOut.get(lane) : this.#single.get(lane);
    const continues = before?.run === this.#run;
    const first = continues ? before.last + 1 : 1;
    const after = { run: this.#run, last: first + count - 1 };
    (isShared ? this.#fanOut : this.#single).set(lane, after);
    if (isShared) this.#committer.put(PREFIX.flow + lane, FlowRecordSchema, () => writeCount(after));
    const { node, queue, subscribers, recipients } = destination;
    return { node, queue, subscribers, recipients, first, predecessor: continues ? undefined : before };
  }

  /** What a publication needs to supersede those of earlier runs. Later runs will be able to supersede it in turn. */
  keepLatest(): Header["keepLatest"] {
    const runs = [...this.#earlierRuns, this.#run].slice(-EARLIER_RUNS);
    if (!this.#inLineage) this.#committer.put(LINEAGE_KEY, LineageRecordSchema, () => ({ runs }));
    this.#inLineage = true;
    return { earlierRuns: this.#earlierRuns };
  }
}

function readCount({ run, last }: FlowRecord): Count {
  return { run, last: Number(last) };
}

function writeCount({ run, last }: Count): Pick<FlowRecord, "run" | "last"> {
  return { run, last: BigInt(last) };
}
