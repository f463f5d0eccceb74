import type { Cancel } from "../../model/clock.js";
import { readVerdict, verdictOffer } from "../../routing/facts.js";
import type { Verdict } from "../../routing/facts.js";
import { hasAlternative } from "../../routing/has-alternative.js";
import type { Offer } from "../../routing/directory/offers.js";
import type { Plan } from "../../routing/plan.js";
import type { NodeRecord } from "../../routing/directory/record.js";
import type { Records } from "./records.js";

/** What this node says of its own links. Its record is all that keeps that, through a restart or a wipe. */
export class Verdicts {
  readonly #plan: Plan;
  readonly #changed: () => void;
  /** By neighbour. */
  readonly #verdicts = new Map<string, Verdict>();
  /** The links that this run has judged for itself. Of the others, it believes what earlier runs said. */
  readonly #judged = new Set<string>();

  constructor(plan: Plan, records: Records, changed: () => void) {
    this.#plan = plan;
    this.#changed = changed;
    this.#inherit(records.get(plan.node));
    records.onChange((record) => this.#inherit(record));
  }

  get offers(): Offer[] {
    return Array.from(this.#verdicts, ([peer, verdict]) => verdictOffer(peer, verdict));
  }

  get(peer: string): Verdict | undefined {
    return this.#verdicts.get(peer);
  }

  /** The failure of a link that no route could go round is not worth telling anybody. */
  matters(peer: string): boolean {
    const { neighbours, network, node } = this.#plan;
    return neighbours.has(peer) && hasAlternative(network, node, peer);
  }

  /** With automatic routing, another way may be learned of after the link has gone down. */
  onceItMatters(peer: string, listener: () => void): Cancel {
    const cancel = this.#plan.onChange(() => {
      if (!this.matters(peer)) return;
      cancel();
      listener();
    });
    return cancel;
  }

  set(peer: string, verdict: Verdict | undefined): void {
    this.#judged.add(peer);
    if (verdict === this.#verdicts.get(peer)) return;
    if (verdict) this.#verdicts.set(peer, verdict);
    else this.#verdicts.delete(peer);
    this.#changed();
  }

  #inherit(record: NodeRecord | undefined): void {
    if (record?.node !== this.#plan.node) return;
    for (const offer of record.offers.values()) {
      const claim = readVerdict(offer);
      if (claim && !this.#judged.has(claim.peer) && this.matters(claim.peer))
        this.#verdicts.set(claim.peer, claim.verdict);
    }
  }
}
