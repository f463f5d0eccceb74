import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import type { Answer } from "../../model/signal.js";
import { Confirmer } from "./confirmer.js";
import type { OwnFlow } from "./own-flow.js";
import type { ConfirmationParts } from "./parts.js";
import type { Polls } from "./polls.js";

const SWEEP_MS = 1000;

/** Confirmed copies go early once the room for sends is less than this share of the node. */
const LEAST_ROOM = 0.1;

/** A confirmer for each open flow. It lets go of the copies that have served their time, and closes what is done with. */
export class Confirmers {
  readonly #parts: ConfirmationParts;
  readonly #polls: Polls;
  readonly #quietLog: Log;
  readonly #all = new Map<OwnFlow, Confirmer>();
  /** Those that have copies. */
  readonly #keeping = new Set<Confirmer>();
  #isSweeping = false;

  constructor(parts: ConfirmationParts, polls: Polls) {
    const { flows, plan, scope, log } = parts;
    this.#parts = parts;
    this.#polls = polls;
    this.#quietLog = sparingly(log, scope.clock);
    flows.grew = (own) => this.#of(own).grew();
    plan.onChange(() => {
      for (const confirmer of this.#all.values()) confirmer.hurry();
    });
    for (const own of flows) {
      // Its copies outlive a record that is damaged.
      if (own.last > 0 || !own.copies) this.#resume(own, own.last);
      else scope.follow(own.copies.lastNumber(), (last) => this.#resume(own, last));
    }
  }

  hear(answer: Answer): void {
    const { flows } = this.#parts;
    const own = answer.missing.length > 0 ? flows.open(answer.flow) : flows.get(answer.flow);
    if (!own) return;
    const confirmer = this.#of(own);
    confirmer.hear(answer);
    this.#keep(confirmer);
  }

  /** The link to this neighbour is back. */
  linked(neighbour: string): void {
    const { routes } = this.#parts.plan;
    for (const [{ flow }, confirmer] of this.#all)
      if (routes.get(flow.node)?.via === neighbour) confirmer.hurry();
  }

  /** This node has started, and may have been restored. */
  restarted(node: string): void {
    for (const own of this.#parts.flows.to(node)) this.#of(own).doubt();
  }

  #resume(own: OwnFlow, last: number): void {
    const { topology } = this.#parts.plan;
    own.last = Math.max(own.last, last);
    const confirmer = this.#of(own);
    if (topology.routing === "auto" || topology.nodes.has(own.flow.node)) return;
    confirmer.abandon();
    this.#keep(confirmer);
  }

  #of(own: OwnFlow): Confirmer {
    const known = this.#all.get(own);
    if (known) return known;
    const confirmer: Confirmer = new Confirmer(this.#parts, this.#polls, own, () => this.#close(confirmer));
    this.#all.set(own, confirmer);
    return confirmer;
  }

  #close(confirmer: Confirmer): void {
    const { own } = confirmer;
    if (!confirmer.isResting || own.hasCopies || this.#all.get(own) !== confirmer) return;
    if (this.#keeping.has(confirmer) || !this.#parts.flows.close(own, () => this.#close(confirmer))) return;
    this.#all.delete(own);
  }

  #keep(confirmer: Confirmer): void {
    if (!confirmer.own.hasCopies) return;
    this.#keeping.add(confirmer);
    if (!this.#isSweeping) this.#sweepLater();
  }

  #sweepLater(): void {
    const { scope } = this.#parts;
    this.#isSweeping = this.#keeping.size > 0;
    if (this.#isSweeping)
      scope.clock.after(SWEEP_MS, () => scope.follow(this.#sweep(), () => this.#sweepLater()));
  }

  async #sweep(): Promise<void> {
    const { context, plan, space } = this.#parts;
    for (const confirmer of this.#keeping) {
      const { own } = confirmer;
      const isDue = (): boolean => (own.confirmedAtMs ?? Infinity) + own.keepMs <= context.clock.now();
      if (confirmer.isHeard && isDue()) await own.releaseOldest(() => confirmer.isHeard);
      if (own.hasCopies) continue;
      this.#keeping.delete(confirmer);
      this.#close(confirmer);
    }

    // To refuse new messages for the sake of those that have arrived would be the greater harm.
    const isShort = (): boolean => space.roomForSends < LEAST_ROOM * space.capacityBytes;
    if (!isShort()) return;
    const confirmed = Array.from(this.#keeping, ({ own }) => own).filter(
      (own) => own.confirmedAtMs !== undefined,
    );
    for (const own of confirmed.sort((a, b) => (a.confirmedAtMs ?? 0) - (b.confirmedAtMs ?? 0))) {
      if (!isShort() || (await own.releaseOldest(isShort)) === 0) continue;
      this.#quietLog.warn(
        { code: "DISK_FULL" },
        `${plan.node} is short of disk, and lets go of confirmed copies before their keep_at_origin is over.`,
      );
    }
  }
}
