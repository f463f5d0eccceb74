import type { Directory } from "./directory.js";
import { isFact } from "../facts.js";
import { judgeOffer } from "./judge-offer.js";
import { offerOf } from "./offers.js";
import type { Offer, Offers } from "./offers.js";
import type { Plan } from "../plan.js";
import type { NodeRecord } from "./record.js";

const NOTHING: Offers = new Map();

/** Keeps the directory in step with the records of the other nodes. This node's own bindings go there as they are made. */
export class Lister {
  readonly #plan: Plan;
  readonly #directory: Directory;
  readonly #listed = new Map<string, Offers>();
  /** The nodes whose own account has taken the place of what this node's file declares for them. */
  readonly #spoken = new Set<string>();

  constructor(plan: Plan, directory: Directory) {
    this.#plan = plan;
    this.#directory = directory;
  }

  /** For when the record has changed, or the plan. The offers of a node that has left the network do not count. */
  list({ node, offers }: NodeRecord): void {
    const plan = this.#plan;
    if (node === plan.node) return;
    const before = this.#listed.get(node) ?? NOTHING;
    const now = plan.network.nodes.has(node) ? offers : NOTHING;
    if (now !== before) {
      this.#listed.set(node, now);
      const counts = (offer: Offer): boolean => !isFact(offer) && !judgeOffer(plan, node, offer);
      for (const [key, offer] of before)
        if (!now.has(key) && counts(offer)) this.#directory.remove(node, offer);
      for (const [key, offer] of now) if (!before.has(key) && counts(offer)) this.#directory.add(node, offer);
    }
    if (!plan.heard.has(node) || this.#spoken.has(node)) return;
    this.#spoken.add(node);
    for (const declared of plan.topology.nodes.get(node)?.subscriptions ?? [])
      this.#directory.remove(node, offerOf(declared));
  }
}
