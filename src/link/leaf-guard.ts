import type { Audit } from "../access/audit.js";
import { HopmqError } from "../model/errors.js";
import type { Bundle } from "../model/bundle.js";
import type { Directory } from "../routing/directory/directory.js";
import { readDescription } from "../routing/description.js";
import type { Plan } from "../routing/plan.js";
import type { NodeRecord } from "../routing/directory/record.js";
import { judgeBundle } from "../routing/judge-bundle.js";
import type { Rebuff } from "../routing/judge-bundle.js";

export interface GuardHost {
  readonly plan: Plan;
  readonly audit: Audit;
  readonly listings: Directory;
}

/** Undefined for a neighbour that is trusted. */
export function leafGuardOf(host: GuardHost, neighbour: string): LeafGuard | undefined {
  return host.plan.policy.confines(neighbour) ? new LeafGuard(host, neighbour) : undefined;
}

/**
 * Holds a neighbour that is a leaf to speaking for itself, within its rights. Whatever it says no to, it has logged.
 * A refusal never ends the session: the leaf may be honest, and only have another version of the topology.
 */
export class LeafGuard {
  readonly #host: GuardHost;
  readonly #leaf: string;

  constructor(host: GuardHost, leaf: string) {
    this.#host = host;
    this.#leaf = leaf;
  }

  /** `what` is as in "a void". */
  speaksFor(node: string, what: string): boolean {
    if (node === this.#leaf) return true;
    this.#log(this.#host.plan.policy.notItsOwn(this.#leaf, `${what} of ${node}`));
    return false;
  }

  /** The legs that may not be taken, if there are any. */
  rebuff(bundle: Bundle): Rebuff | undefined {
    const rebuff = judgeBundle(this.#host.plan, this.#host.listings, this.#leaf, bundle);
    if (rebuff) this.#log(rebuff.reason);
    return rebuff;
  }

  /** Only asks, and so logs nothing. */
  wouldRebuff(bundle: Bundle): boolean {
    return judgeBundle(this.#host.plan, this.#host.listings, this.#leaf, bundle) !== undefined;
  }

  /** Of what its own record offers, every node leaves out what it has no right to. */
  takes({ node, offers, lapsed }: NodeRecord): boolean {
    // An honest leaf says which records have lapsed there, so as to be given them again.
    if (node !== this.#leaf) return !lapsed && this.speaksFor(node, "the directory record");
    if (!readDescription(node, offers.values())?.transit) return true;
    const claim = `${node} says that it carries other nodes' messages, but to ${this.#host.plan.node} it is a leaf.`;
    this.#log(new HopmqError("ACCESS_DENIED", `${claim} Give it the same "transit" in both files.`));
    return false;
  }

  #log(refusal: HopmqError): void {
    this.#host.audit.refused({ who: `the node ${this.#leaf}` }, refusal);
  }
}
