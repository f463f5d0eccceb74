import { isName } from "../model/names.js";
import { linkName } from "./graph.js";
import type { Offer } from "./offers.js";

/**
 * What an end says of a link that has failed. Routes do not use one that is "down". One that is "held" is up again
 * but not yet trusted, and is used only by those who have no other way.
 */
export type Verdict = "down" | "held";

/** By `linkName`. */
export type Failures = ReadonlyMap<string, Verdict>;

const VERDICTS = ["down", "held"] as const;

export function verdictOffer(peer: string, verdict: Verdict): Offer {
  return { address: `${verdict}:${peer}`, queue: "", group: "", where: "", transient: false };
}

/** Undefined for an offer of any other kind. */
export function readVerdict({ address }: Offer): { peer: string; verdict: Verdict } | undefined {
  const verdict = VERDICTS.find((each) => address.startsWith(`${each}:`));
  const peer = verdict && address.slice(verdict.length + 1);
  return verdict && peer && isName(peer) ? { peer, verdict } : undefined;
}

/** What the records of all nodes say of the network itself. A Plan is made from this and the topology. */
export class Facts {
  /** Each is what one end says of one link. */
  readonly #claims = new Map<string, { readonly link: string; readonly verdict: Verdict }>();
  #failures: Failures | undefined;

  /** The worse of the two ends' verdicts counts. It is the same object until a claim changes. */
  get failures(): Failures {
    if (this.#failures) return this.#failures;
    const failures = new Map<string, Verdict>();
    for (const { link, verdict } of this.#claims.values())
      if (failures.get(link) !== "down") failures.set(link, verdict);
    return (this.#failures = failures);
  }

  add(node: string, offer: Offer): void {
    const claim = readVerdict(offer);
    if (!claim) return;
    this.#claims.set(`${node} ${offer.address}`, {
      link: linkName(node, claim.peer),
      verdict: claim.verdict,
    });
    this.#failures = undefined;
  }

  remove(node: string, offer: Offer): void {
    if (this.#claims.delete(`${node} ${offer.address}`)) this.#failures = undefined;
  }
}
