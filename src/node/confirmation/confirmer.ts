import type { Cancel } from "../../model/clock.js";
import { MAX_SIGNAL_ITEMS } from "../../model/limits.js";
import { randomToken } from "../../model/random.js";
import { common, Ranges, without } from "../../model/ranges.js";
import type { Answer } from "../../model/signal.js";
import { carriersBetween } from "../../routing/carriers.js";
import { mend } from "./mend.js";
import type { OwnFlow } from "./own-flow.js";
import type { ConfirmationParts } from "./parts.js";
import type { Polls } from "./polls.js";
import { search } from "./search.js";

/** Before a flow's first statement, and the next after anything has changed. Each further wait is twice as long. */
const SOON_MS = 2000;
/** Between the statements of a flow that is moving. */
const ROUTINE_MS = 30_000;
/** Between those of one that is not, and the longest that a search waits for a node. */
const LONGEST_MS = 300_000;

/** Follows one open flow: states it until its destination accounts for all of it, and searches for what stays away. */
export class Confirmer {
  readonly own: OwnFlow;
  readonly #parts: ConfirmationParts;
  readonly #polls: Polls;
  readonly #rested: () => void;
  #timer: { readonly atMs: number; readonly cancel: Cancel } | undefined;
  #waitMs = SOON_MS;
  /** An answer with a lower stamp has been overtaken, or is from before the destination restarted. */
  #floor = 0;
  #unanswered = 0;
  /** What the destination lacked by its latest answer, and how far that went. */
  #standing: { readonly lacking: Ranges; readonly last: number } | undefined;
  #isSearching = false;
  #searches = 0;

  /** `rested` is called when the flow has had nothing to state for a while. */
  constructor(parts: ConfirmationParts, polls: Polls, own: OwnFlow, rested: () => void) {
    this.#parts = parts;
    this.#polls = polls;
    this.own = own;
    this.#rested = rested;
    this.doubt();
  }

  /** Whether the destination has answered since there was cause to doubt what it had. */
  get isHeard(): boolean {
    return this.#standing !== undefined;
  }

  get isResting(): boolean {
    return this.#isSettled && !this.#timer && !this.#isSearching;
  }

  /** The flow has new numbers. */
  grew(): void {
    if (!this.#timer) this.hurry();
  }

  /** A route has changed, or a link is back. */
  hurry(): void {
    if (this.#isSettled) return;
    this.#searches = 0;
    this.#waitMs = SOON_MS;
    if (!this.#timer || this.#timer.atMs > this.#now + SOON_MS) this.#stateIn(SOON_MS);
  }

  /** The destination may have less than it has confirmed. */
  doubt(): void {
    this.#floor = this.#now;
    this.#standing = undefined;
    this.hurry();
  }

  hear({ stamp, last, missing, lost, way }: Answer): void {
    const { own } = this;
    if (last > own.last) {
      // This node has been restored, and has forgotten how far it got.
      own.last = last;
      own.save();
    }
    if (stamp === 0) return this.#standing?.lacking.size === 0 ? this.doubt() : this.hurry();
    if (stamp < this.#floor || stamp > this.#now) return;
    const lacking = new Ranges(missing);
    // What a damaged disk has lost on the way may be kept here.
    for (const { start, end } of own.hasCopies ? own.alive(lost) : []) lacking.add(start, end);
    const before = this.#standing?.lacking;
    const lowest = lacking.firstFrom(0);
    const wasCutOff = this.#unanswered > 1;
    this.#floor = stamp + 1;
    this.#unanswered = 0;
    this.#standing = { lacking, last };
    // An answer that is full says nothing of what follows its last gap.
    const told = (missing.length < MAX_SIGNAL_ITEMS ? undefined : missing.at(-1)?.end) ?? last + 1;
    own.confirmed(Math.min(told, without(lacking, own.uncopied).firstFrom(0) ?? told));

    // While the oldest goes on arriving, there is only a backlog.
    if (lowest !== undefined && before?.has(lowest)) return this.#search(common(lacking, before), way);
    this.#searches = 0;
    if (wasCutOff) this.hurry();
    if (this.#isSettled || this.#waitMs > ROUTINE_MS) {
      this.#waitMs = ROUTINE_MS;
      this.#stateIn(ROUTINE_MS);
    }
  }

  /** Its destination has left the network, and will never answer. */
  abandon(): void {
    const { last } = this.own;
    this.#standing = { lacking: new Ranges(), last };
    this.own.confirmed(last + 1);
  }

  get #now(): number {
    return Math.floor(this.#parts.context.clock.now());
  }

  get #isSettled(): boolean {
    return this.#standing?.lacking.size === 0 && this.#standing.last >= this.own.last;
  }

  #stateIn(ms: number): void {
    this.#timer?.cancel();
    this.#timer = { atMs: this.#now + ms, cancel: this.#parts.context.clock.after(ms, () => this.#state()) };
  }

  #state(): void {
    const { context, signals } = this.#parts;
    const { flow, last } = this.own;
    this.#timer = undefined;
    if (this.#isSettled) return this.#rested();
    this.#unanswered++;
    this.#waitMs = Math.min(2 * this.#waitMs, LONGEST_MS);
    this.#stateIn(this.#waitMs);
    // Numbers that a crash could take back would be missed for good.
    context.committer.afterCommit(() =>
      signals.send(flow.node, { kind: "statement", flow, last, stamp: this.#now }),
    );
  }

  #search(numbers: Ranges, way: readonly string[]): void {
    if (this.#isSearching) return;
    this.#isSearching = true;
    const { plan, random, scope } = this.#parts;
    const { flow } = this.own;
    const waitMs = Math.min(SOON_MS * 2 ** ++this.#searches, LONGEST_MS);
    const carriers = (): string[] => carriersBetween(plan.network, flow.origin, flow.node);
    const searched = search(this.#polls, { id: randomToken(random), flow, numbers, way, carriers, waitMs });
    const mended = searched.then((outcome) => outcome && mend(this.#parts, this.own, outcome));
    scope.follow(mended, () => {
      this.#isSearching = false;
      if (!this.#timer) this.#state();
    });
  }
}
