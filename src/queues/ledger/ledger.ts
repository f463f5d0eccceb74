import { LedgerRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Predecessor } from "../../model/bundle.js";
import { DEAD_LETTERED, flowName } from "../../model/flow.js";
import type { Flow, Void } from "../../model/flow.js";
import { common, Ranges, without } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import type { Committer } from "../../store/committer.js";
import type { DamageLog } from "../../store/damage-log.js";
import { PREFIX } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import { lastOf, noteVoided, readAccount, writeAccount } from "./account.js";
import type { Account } from "./account.js";

/** Numbers of a flow that nothing is known of. */
export interface Gap extends Range {
  readonly flow: Flow;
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
  readonly #found: (flow: Flow, numbers: Ranges) => void;

  /** `found` is told of numbers that were lost, and have turned up after all. */
  constructor(committer: Committer, damage: DamageLog, found = (_flow: Flow, _numbers: Ranges): void => {}) {
    this.#found = found;
    this.#flows = new RecordCache(committer, damage, {
      prefix: PREFIX.ledger,
      schema: LedgerRecordSchema,
      ifDamaged: "a message of that flow that is sent again will be delivered again",
      read: readAccount,
      write: writeAccount,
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
      if (account.lost.size > 0) this.#regain(flow, account, [{ start, end }]);
      this.#flows.set(name, account);
    }
    return fresh;
  }

  /**
   * Records a void, and returns the numbers that it adds to the count of its reason. What is lost or dead-lettered
   * need not be waited for, and keeps its numbers open: if it comes all the same, it is new.
   */
  takeVoid({ flow, reason, numbers }: Pick<Void, "flow" | "reason" | "numbers">): Ranges {
    const name = flowName(flow);
    const account = this.#flows.get(name);
    const open = without(numbers, account.numbers);
    this.#flows.set(name, account);
    if (reason !== DEAD_LETTERED && reason !== "lost") {
      for (const range of open) this.takeIn(flow, range);
      noteVoided(account, reason, open);
      return open;
    }
    for (const { start, end } of open) (account.accounted ??= new Ranges(account.numbers)).add(start, end);
    if (reason === DEAD_LETTERED) this.#regain(flow, account, open);
    const lost = reason === "lost" ? without(open, account.lost) : new Ranges();
    for (const { start, end } of lost) account.lost.add(start, end);
    return lost;
  }

  /** Records that the origin has numbered the flow this far. */
  state(flow: Flow, last: number): void {
    const account = this.#flows.get(flowName(flow));
    if (last <= lastOf(account)) return;
    account.stated = last;
    this.#flows.set(flowName(flow), account);
  }

  accountOf(flow: Flow): Readonly<Account> {
    return this.#flows.get(flowName(flow));
  }

  /** Undoes `takeIn`, where a dead letter sets out again from a node on its way. It may come back. */
  forget(flow: Flow, { start, end }: Range): void {
    const name = flowName(flow);
    const account = this.#flows.get(name);
    account.numbers.delete(start, end);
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

  #regain(flow: Flow, { lost }: Account, numbers: Iterable<Range>): void {
    const found = common(numbers, lost);
    for (const { start, end } of found) lost.delete(start, end);
    if (found.size > 0) this.#found(flow, found);
  }
}
