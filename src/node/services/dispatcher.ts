import { decodeBlock } from "../../model/block.js";
import type { Target } from "../../model/bundle.js";
import { coalesce } from "../../model/clock.js";
import { SERVICE_PREFIX } from "../../model/names.js";
import { Alarm } from "../../queues/alarm.js";
import type { QueueContext } from "../../queues/context.js";
import type { Reason } from "../../queues/entry.js";
import type { Foremost, LocalQueue, Steward } from "../../queues/local-queue.js";
import { pace } from "../../queues/pace.js";
import type { Progress } from "../../queues/pace.js";
import type { Queues } from "../../queues/queues.js";
import type { Plan } from "../../routing/plan.js";
import { boundLeg } from "../../routing/addresses/chooser.js";
import type { Chooser, Vantage } from "../../routing/addresses/chooser.js";
import type { Directory, Listing } from "../../routing/directory/directory.js";
import { Screener, screeningWithin } from "../router/screening.js";
import type { Screening } from "../router/screening.js";
import type { Numbering } from "../origin/numbering.js";
import { Recalls } from "./recalls.js";
import { relayed } from "../relay.js";
import type { Router } from "../router/router.js";

export interface DispatcherParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly queues: Queues;
  readonly directory: Directory;
  readonly chooser: Chooser;
  readonly vantage: Vantage;
  readonly numbering: Numbering;
  readonly router: Router;
}

/** Each step copies a block, and a batch holds them all. */
const STEPS_PER_COMMIT = 32;

/** Links and pauses are looked at this often, for as long as anything waits. The directory says when it changes. */
const REVIEW_MS = 500;

/** How long messages wait for a provider that can be reached before they set out for one that cannot. */
const PATIENCE_MS = 3_600_000;

/** How long what a leaf may not pass on waits for a client to come back. */
const RETURN_MS = 60_000;

/**
 * Tends this node's own queue for each service and name, such as `user:alice@mq1`. Live clients receive from it.
 * While none does, it holds what has nowhere to go yet, or has come to where a name no longer is, and is emptied
 * as soon as there is somewhere. It is deleted when it has neither clients nor messages.
 */
export class Dispatcher implements Steward {
  readonly #parts: DispatcherParts;
  readonly #recalls: Recalls;
  readonly #screener: Screener;
  readonly #workSoon: () => void;
  readonly #review: Alarm;
  /** The addresses to look at. */
  readonly #due = new Set<string>();
  readonly #waitingSince = new WeakMap<LocalQueue, number>();
  #working = false;

  constructor(parts: DispatcherParts) {
    const { context, run, queues, directory, chooser } = parts;
    const reviewSoon = coalesce(context.clock, () => this.#reviewAll());
    this.#parts = parts;
    this.#recalls = new Recalls(run, queues, chooser);
    this.#screener = new Screener(parts.plan, context.clock);
    this.#workSoon = coalesce(context.clock, () => this.#work());
    this.#review = new Alarm(context.clock, () => this.#reviewAll());
    queues.entrust(this);
    directory.onChange(reviewSoon);
    reviewSoon();
  }

  /** Where earlier messages are waiting to be given a queue. Later ones go behind them, or they would overtake. */
  readonly backlog = (address: string, priority: number): Target | undefined => {
    const recalled = this.#recalls.due(address).find((lane) => lane.priority === priority);
    const queue = this.#parts.queues.local(address);
    if (recalled) this.#note(address);
    return recalled?.target ?? (queue?.waiting && !this.mayDeliver(queue) ? queue.target : undefined);
  };

  /** Messages have been put in the lane of a service or a name. */
  assigned(target: Target, priority: number): void {
    this.#recalls.assigned(target, priority);
    if (this.#recalls.has(target.queue)) this.#reviewLater();
  }

  changed(queue: LocalQueue): void {
    if (!this.mayDeliver(queue)) this.#note(queue.target.queue);
  }

  mayDeliver({ target, consumers }: LocalQueue): boolean {
    if (consumers === 0) return false;
    const { directory } = this.#parts;
    const address = target.queue;
    if (address.startsWith(SERVICE_PREFIX)) return !directory.isDrained({ ...target, address });
    const holder = directory.holder(address);
    return holder?.node === target.node && holder.queue === address;
  }

  #reviewAll(): void {
    for (const { target } of this.#parts.queues.bound) this.#note(target.queue);
    for (const address of this.#recalls.addresses) this.#note(address);
  }

  #reviewLater(): void {
    this.#review.set(this.#parts.context.clock.now() + REVIEW_MS);
  }

  #note(address: string): void {
    this.#due.add(address);
    this.#workSoon();
  }

  /** Addresses take turns, so that a long backlog holds up no other. */
  #work(): void {
    if (this.#working || this.#due.size === 0) return;
    this.#working = true;
    const step = (wake: () => void): Progress => {
      for (const address of this.#due) {
        const progress = this.#tend(address, wake);
        if (progress === "waiting") return progress;
        this.#due.delete(address);
        if (progress === "done") continue;
        this.#due.add(address);
        return progress;
      }
      this.#working = false;
      return "done";
    };
    void pace(this.#parts.context.committer, step, STEPS_PER_COMMIT);
  }

  #tend(address: string, wake: () => void): Progress {
    const { queues } = this.#parts;
    const queue = queues.local(address);
    const served = queue !== undefined && this.mayDeliver(queue);
    // The name may have come back to its clients.
    if (served) queue.advance();
    const recalling = this.#recalls.step(address, wake);
    if (recalling !== "done") return recalling;
    if (this.#recalls.has(address)) this.#reviewLater();
    if (!queue) return "done";
    if (!served && queue.waiting > 0) return this.#passOn(queue, wake);
    this.#waitingSince.delete(queue);
    if (queue.depth + queue.consumers === 0) queues.delete(queue);
    return "done";
  }

  #passOn(queue: LocalQueue, wake: () => void): Progress {
    const { context, plan, chooser, vantage, numbering } = this.#parts;
    const address = queue.target.queue;
    const since = this.#waitingSince.get(queue) ?? context.clock.now();
    this.#waitingSince.set(queue, since);
    this.#reviewLater();
    const waitedMs = context.clock.now() - since;
    const known = chooser.candidates(address, waitedMs >= PATIENCE_MS);
    if (known.length === 0) return "done";
    const foremost = queue.foremost(wake);
    if (!foremost) return queue.waiting > 0 ? "waiting" : "more";
    const { priority, origin } = foremost.bundle.header;
    const mustStay = origin !== plan.node && plan.policy.confines(plan.node);
    const candidates = mustStay ? known.filter(({ node }) => node === plan.node) : known;
    // A client here may have processed these before it went, so no other provider may have them.
    if (foremost.attempts > 0 && address.startsWith(SERVICE_PREFIX)) {
      foremost.setAside();
      return "more";
    }
    if (candidates.length === 0) {
      if (waitedMs < RETURN_MS) return "done";
      foremost.deadLetter(stranded(plan, address));
      return "more";
    }
    if (candidates.every((candidate) => vantage.isFull(candidate, priority))) return "done";
    const legs = candidates.map((place) => boundLeg(address, place));
    if (!numbering.ready(legs, priority, wake)) return "waiting";
    const screening = this.#screener.advance(foremost.bundle, candidates, wake);
    if (!screening) return "waiting";
    this.#relay(address, candidates, foremost, screening);
    return "more";
  }

  /** The messages leave the queue in the same commit in which they are given their new numbers. */
  #relay(
    address: string,
    candidates: readonly Listing[],
    { bundle, attempts, remove }: Foremost,
    screening: Screening,
  ): void {
    const { run, chooser, numbering, router } = this.#parts;
    const { priority, count } = bundle.header;
    const messages = decodeBlock(bundle.block);
    remove();
    const turns = chooser.deal(address, candidates, bundle.header, messages, { start: 0, end: count });
    let start = 0;
    for (const { place, end } of turns) {
      const part = relayed(bundle, messages, { start, end }, { run, attempts });
      const leg = numbering.number(boundLeg(address, place), priority, end - start);
      const header = { ...part.bundle.header, legs: [leg] };
      router.originate(
        { header, block: part.bundle.block },
        {
          messages: part.messages,
          audience: undefined,
          screening: screeningWithin(screening, { start, end }),
        },
      );
      this.assigned(leg, priority);
      start = end;
    }
  }
}

function stranded({ node }: Plan, address: string): Reason {
  const why = `${address} is no longer at ${node}, which is a leaf and may not pass on the messages of other nodes.`;
  return { code: "ACCESS_DENIED", message: `${why} Retry it when ${address} is back, or export it.` };
}
