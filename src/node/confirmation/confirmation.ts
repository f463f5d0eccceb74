import type { Hearer } from "../../link/signals/signals.js";
import type { Target } from "../../model/bundle.js";
import type { Flow } from "../../model/flow.js";
import { MAX_SIGNAL_ITEMS } from "../../model/limits.js";
import { randomToken } from "../../model/random.js";
import type {
  Answer,
  Call,
  Extent,
  FlowWord,
  Inquiry,
  ReplayOrder,
  Roll,
  Signal,
  Statement,
} from "../../model/signal.js";
import { lastOf, missingOf } from "../../queues/ledger/account.js";
import type { Account } from "../../queues/ledger/account.js";
import type { Job } from "../intake.js";
import { Confirmers } from "./confirmers.js";
import { Lookout } from "./lookout.js";
import type { ConfirmationParts } from "./parts.js";
import { Polls } from "./polls.js";
import { emptyBalance, readBalances } from "./reconcile.js";
import type { Balance } from "./reconcile.js";
import { replay } from "./replay.js";

/** Signals take no credit, so beyond this many in the intake they are dropped. Their senders ask again. */
const MAX_PENDING = 16_384;
const MAX_REPLAYS = 16;

/** How long a node that has started waits for the origins before it calls again, at first and at most. */
const FIRST_CALL_MS = 2000;
const LONGEST_CALL_MS = 300_000;

/** End-to-end confirmation: this node's part as an origin, as a node on the way and as a destination. */
export class Confirmation implements Hearer {
  readonly #parts: ConfirmationParts;
  readonly #polls: Polls;
  readonly #confirmers: Confirmers;
  readonly #lookout: Lookout;
  #pending = 0;
  #replays = 0;

  constructor(parts: ConfirmationParts) {
    const { context, plan, scope, signals, flows } = parts;
    this.#parts = parts;
    this.#polls = new Polls(signals, scope.clock);
    this.#confirmers = new Confirmers(parts, this.#polls);
    this.#lookout = new Lookout(parts);
    signals.hearer = this;
    context.passing.entry = (header) => this.#lookout.sawEntry(header);
    context.passing.void = (added) => {
      this.#lookout.sawVoid(added);
      flows.voided(added);
    };
    if (flows.keeping.hasQueuesAt(plan.node)) this.#announceStart();
  }

  hear({ from, way, word }: Signal<FlowWord>): void {
    if (word.kind === "answer") return this.#confirmers.hear(word);
    if (word.kind === "finding" || word.kind === "roll") return this.#polls.hear(from, word);
    if (this.#pending === MAX_PENDING) return;
    this.#pending++;
    // It goes behind the messages that came before it.
    this.#parts.intake((wake) => {
      const done = this.#respond(from, way, word, wake);
      if (done) this.#pending--;
      return done;
    });
  }

  linked(neighbour: string): void {
    this.#confirmers.linked(neighbour);
  }

  /** The messages of which copies are kept, or their bytes. */
  kept(figure: "depth" | "bytes"): number {
    return [...this.#parts.flows].reduce((sum, { copies }) => sum + (copies?.[figure] ?? 0), 0);
  }

  /** What every other node has sent down these lanes. The first is that of the queue itself. */
  async reconcile(lanes: readonly string[], waitMs: number): Promise<(Balance & { answered: boolean })[]> {
    const { plan, ledger, store, signals } = this.#parts;
    const { rolls, silent } = await this.#callAll({ queues: lanes }, waitMs);
    for (const { extents } of rolls.values()) {
      const asked = extents.filter(({ flow }) => lanes.includes(flow.queue));
      const flows = asked.map(({ flow }) => flow);
      await this.#commit((wake) => {
        if (!ledger.ready(flows, wake)) return false;
        for (const { flow, last } of asked) ledger.state(flow, last);
        return true;
      });
    }
    // The origin may have closed the flow, or have forgotten it. It then follows it again.
    const balances = await readBalances(store, plan.node, lanes, (flow, account) => {
      if (flow.origin !== plan.node) signals.send(flow.origin, answerOf(flow, account, 0, []));
    });
    const listed = new Set(balances.map(({ origin }) => origin));
    for (const origin of silent) if (!listed.has(origin)) balances.push(emptyBalance(origin, lanes[0] ?? ""));
    return balances.map((balance) => ({ ...balance, answered: rolls.has(balance.origin) }));
  }

  /** For a local queue every origin replays what it has kept, and for any other only this one. */
  async replay(
    target: Target,
    order: ReplayOrder,
    waitMs: number,
  ): Promise<{ replayed: Map<string, number>; silent: string[] }> {
    const { node } = this.#parts.plan;
    if (target.node !== node)
      return { replayed: new Map([[node, await replay(this.#parts, target, order)]]), silent: [] };
    const { rolls, silent } = await this.#callAll({ queues: [target.queue], replay: order }, waitMs);
    return { replayed: new Map(Array.from(rolls, ([origin, { replayed }]) => [origin, replayed])), silent };
  }

  /** A job of the intake. */
  #respond(
    from: string,
    way: readonly string[],
    word: Statement | Call | Inquiry,
    wake: () => void,
  ): boolean {
    if (word.kind === "statement") return this.#answerStatement(word, way, wake);
    if (word.kind === "call") return this.#answerCall(from, word, wake);
    this.#lookout.hear(word);
    return true;
  }

  #answerStatement({ flow, last, stamp }: Statement, way: readonly string[], wake: () => void): boolean {
    const { context, ledger, signals } = this.#parts;
    if (!ledger.ready([flow], wake)) return false;
    ledger.state(flow, last);
    const answer = answerOf(flow, ledger.accountOf(flow), stamp, way);
    // The origin may let its copies go on the strength of it.
    context.committer.afterCommit(() => signals.send(flow.origin, answer));
    return true;
  }

  #answerCall(node: string, { id, queues, replay: order }: Call, wake: () => void): boolean {
    const { context, scope, flows, signals } = this.#parts;
    const targets = queues.map((queue) => ({ node, queue }));
    const send = (extents: readonly Extent[], replayed: number): void =>
      context.committer.afterCommit(() => signals.send(node, { kind: "roll", id, extents, replayed }));
    const [target] = targets;
    if (!target) this.#confirmers.restarted(node);
    if (!target || !order) {
      const extents = flows.extents(targets, wake);
      if (extents) send(extents.slice(0, MAX_SIGNAL_ITEMS), 0);
      return extents !== undefined;
    }
    if (this.#replays === MAX_REPLAYS) return true;
    this.#replays++;
    scope.follow(replay(this.#parts, target, order), (replayed) => {
      this.#replays--;
      send([], replayed);
    });
    return true;
  }

  async #callAll(
    call: Pick<Call, "queues" | "replay">,
    waitMs: number,
  ): Promise<{ rolls: Map<string, Roll>; silent: string[] }> {
    const { plan, random } = this.#parts;
    const nodes = [...plan.routes.keys()];
    const rolls = await this.#polls.call(nodes, { kind: "call", id: randomToken(random), ...call }, waitMs);
    return { rolls, silent: nodes.filter((node) => !rolls.has(node)) };
  }

  /**
   * A node cannot tell that it has been restored, nor who had sent to it. So it tells every node of each start, until
   * that has answered, and those that keep copies for it state their flows again.
   */
  #announceStart(): void {
    const { plan, run, scope } = this.#parts;
    const told = new Set<string>();
    let isCalling = false;
    const call = (waitMs: number): void => {
      const untold = [...plan.routes.keys()].filter((node) => !told.has(node));
      isCalling = untold.length > 0;
      if (!isCalling) return;
      scope.follow(this.#polls.call(untold, { kind: "call", id: run, queues: [] }, waitMs), (rolls) => {
        for (const node of rolls.keys()) told.add(node);
        call(rolls.size < untold.length ? Math.min(2 * waitMs, LONGEST_CALL_MS) : FIRST_CALL_MS);
      });
    };
    plan.onChange(() => {
      if (!isCalling) call(FIRST_CALL_MS);
    });
    call(FIRST_CALL_MS);
  }

  #commit(job: Job): Promise<void> {
    const { context, intake } = this.#parts;
    return new Promise((resolve) =>
      intake((wake) => {
        const done = job(wake);
        if (done) context.committer.afterCommit(resolve);
        return done;
      }),
    );
  }
}

function answerOf(flow: Flow, account: Account, stamp: number, way: readonly string[]): Answer {
  const missing = [...missingOf(account)].slice(0, MAX_SIGNAL_ITEMS);
  const lost = [...account.lost].slice(-MAX_SIGNAL_ITEMS);
  return { kind: "answer", flow, last: lastOf(account), stamp, missing, lost, way };
}
