import { HopmqError } from "../model/errors.js";
import type { Party } from "../transport/network.js";
import type { Actor, Audit } from "./audit.js";
import type { Need } from "./need.js";
import { describeParty } from "./policy.js";
import type { Judge, Policy } from "./policy.js";

/** Whoever has come to a door, by whatever protocol. It is judged by the policy, and its refusals are logged. */
export class Caller implements Actor {
  readonly who: string;
  readonly remote: string;
  readonly party: Party;
  /** The name in its certificate. Without one, it goes by the name that it gives. */
  readonly name: string | undefined;
  /** See `ownerOf`. */
  readonly owner: string;
  readonly #judge: Judge;
  readonly #audit: Audit;

  constructor(policy: Policy, audit: Audit, { party, remote }: { party: Party; remote: string }) {
    this.who = describeParty(party);
    this.remote = remote;
    this.party = party;
    this.name = party.identity?.name;
    this.owner = ownerOf(party);
    this.#judge = policy.judgeOf(party);
    this.#audit = audit;
  }

  /** Only asks, and so logs nothing. */
  may(need: Need): boolean {
    return this.#judge(need) === undefined;
  }

  /** For the first of the needs that is not met. */
  refusal(needs: Iterable<Need>, context = ""): HopmqError | undefined {
    for (const need of needs) {
      const refusal = this.#judge(need);
      if (refusal) return this.refuse(context + refusal.message);
    }
    return undefined;
  }

  demand(needs: Iterable<Need>): void {
    const refusal = this.refusal(needs);
    if (refusal) throw refusal;
  }

  /** For a refusal that no right would change, such as of what belongs to another caller. */
  refuse(message: string): HopmqError {
    const refusal = new HopmqError("ACCESS_DENIED", message);
    this.#audit.refused(this, refusal);
    return refusal;
  }

  acts(deed: string): void {
    this.#audit.acts(this, deed);
  }
}

/** The same on each of a caller's calls, and for no other identity. All who have no identity share one. */
export function ownerOf({ identity }: Party): string {
  return identity ? `${identity.kind}:${identity.name}` : "";
}
