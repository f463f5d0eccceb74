import { LedgerRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { flowName } from "../model/flow.js";
import type { Flow } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { readRanges, writeRanges } from "../model/wire.js";
import type { Committer } from "../store/committer.js";
import type { DamageLog } from "../store/damage-log.js";
import { PREFIX } from "../store/keys.js";
import { RecordCache } from "../store/record-cache.js";

/**
 * For each flow that ends here, the numbers that have been taken in. It is what makes a message enter
 * its queue once: links simply send again whatever they are unsure of.
 *
 * It is never a high-water mark. After a change of route a later number can arrive first, and the
 * earlier one must still be let in.
 */
export class Ledger {
  readonly #flows: RecordCache<typeof LedgerRecordSchema, Ranges>;

  constructor(committer: Committer, damage: DamageLog) {
    this.#flows = new RecordCache(committer, damage, {
      prefix: PREFIX.ledger,
      schema: LedgerRecordSchema,
      ifDamaged: "a message of that flow that is sent again will be delivered again",
      read: (record) => new Ranges(readRanges(record?.numbers ?? [])),
      write: (numbers) => ({ numbers: writeRanges(numbers) }),
    });
  }

  /** Whether `takeIn` may be called for these flows. If not, ask again from `wake`. */
  ready(flows: readonly Flow[], wake: () => void): boolean {
    return this.#flows.ready(flows.map(flowName), wake);
  }

  /** Records the numbers, and returns those that are new, counted from `numbers.start`. */
  takeIn(flow: Flow, { start, end }: Range): Ranges {
    const name = flowName(flow);
    const known = this.#flows.get(name);
    const fresh = new Ranges([{ start: 0, end: end - start }]);
    for (const seen of known.within(start, end)) fresh.delete(seen.start - start, seen.end - start);
    if (fresh.size > 0) {
      known.add(start, end);
      this.#flows.set(name, known);
    }
    return fresh;
  }
}
