import { LedgerRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { readPredecessor, writePredecessor } from "../model/bundle.js";
import type { Predecessor } from "../model/bundle.js";
import { flowName } from "../model/flow.js";
import type { Flow } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { readRanges, writeRanges } from "../model/wire.js";
import type { Committer } from "../store/committer.js";
import type { DamageLog } from "../store/damage-log.js";
import { PREFIX } from "../store/keys.js";
import { RecordCache } from "../store/record-cache.js";

/** Numbers of a flow that nothing is known of. */
export interface Gap extends Range {
  readonly flow: Flow;
}

interface Account {
  readonly numbers: Ranges;
  /** Those, and the numbers of dead letters on the way. Undefined while there is no difference. */
  accounted: Ranges | undefined;
  predecessor: Predecessor | undefined;
}

/**
 * For each flow that ends here, the numbers that have been taken in. It is what makes a message enter
 * its queue once: links simply send again whatever they are unsure of.
 *
 * It is never a high-water mark. After a change of route a later number can arrive first, and the
 * earlier one must still be let in.
 */
export class Ledger {
  readonly #flows: RecordCache<typeof LedgerRecordSchema, Account>;

  constructor(committer: Committer, damage: DamageLog) {
    this.#flows = new RecordCache(committer, damage, {
      prefix: PREFIX.ledger,
      schema: LedgerRecordSchema,
      ifDamaged: "a message of that flow that is sent again will be delivered again",
      read: (record) => ({
        numbers: new Ranges(readRanges(record?.numbers ?? [])),
        accounted: record?.accounted.length ? new Ranges(readRanges(record.accounted)) : undefined,
        predecessor: readPredecessor(record?.predecessor),
      }),
      write: ({ numbers, accounted, predecessor }) => ({
        numbers: writeRanges(numbers),
        accounted: accounted && writeRanges(accounted),
        predecessor: writePredecessor(predecessor),
      }),
    });
  }

  /** Whether the other methods may be called for these flows. If not, ask again from `wake`. */
  ready(flows: readonly Flow[], wake: () => void): boolean {
    return this.#flows.ready(flows.map(flowName), wake);
  }

  /** Records the numbers, and returns those that are new, counted from `numbers.start`. */
  takeIn(flow: Flow, { start, end }: Range): Ranges {
    const name = flowName(flow);
    const account = this.#flows.get(name);
    const fresh = new Ranges([{ start: 0, end: end - start }]);
    for (const seen of account.numbers.within(start, end)) fresh.delete(seen.start - start, seen.end - start);
    if (fresh.size > 0) {
      account.numbers.add(start, end);
      account.accounted?.add(start, end);
      this.#flows.set(name, account);
    }
    return fresh;
  }

  /** Undoes `takeIn`, where a dead letter sets out again from a node on its way. It may come back. */
  forget(flow: Flow, { start, end }: Range): void {
    const name = flowName(flow);
    const account = this.#flows.get(name);
    account.numbers.delete(start, end);
    this.#flows.set(name, account);
  }

  /** Records that these numbers need not be waited for. If they come all the same, they are new. */
  excuse(flow: Flow, { start, end }: Range): void {
    const name = flowName(flow);
    const account = this.#flows.get(name);
    (account.accounted ??= new Ranges(account.numbers)).add(start, end);
    this.#flows.set(name, account);
  }

  /** Records the flow that came before this one, if that is given. */
  follow(flow: Flow, predecessor: Predecessor | undefined): void {
    if (!predecessor || this.predecessorOf(flow)) return;
    const name = flowName(flow);
    const account = this.#flows.get(name);
    account.predecessor = predecessor;
    this.#flows.set(name, account);
  }

  predecessorOf(flow: Flow): Predecessor | undefined {
    return this.#flows.get(flowName(flow)).predecessor;
  }

  /** The first numbers within the range that have been neither taken in nor excused. */
  firstGap(flow: Flow, within: Range): Gap | undefined {
    const { numbers, accounted = numbers } = this.#flows.get(flowName(flow));
    const known = accounted.rangeFrom(within.start);
    const start = known?.start === within.start ? known.end : within.start;
    const end = Math.min(within.end, accounted.firstFrom(start) ?? Infinity);
    return start < end ? { flow, start, end } : undefined;
  }
}
