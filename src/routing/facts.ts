import { isName } from "../model/names.js";
import { isDescriptive, readDescription } from "./description.js";
import type { Description, Descriptions } from "./description.js";
import { linkName } from "./graph.js";
import { bareOffer, offerKey } from "./directory/offers.js";
import type { Offer } from "./directory/offers.js";

/**
 * What an end says of a link that has failed. Routes do not use one that is "down". One that is "held" is up again
 * but not yet trusted, and is used only by those who have no other way.
 */
export type Verdict = "down" | "held";

/** By `linkName`. */
export type Failures = ReadonlyMap<string, Verdict>;

const VERDICTS = ["down", "held"] as const;

export function verdictOffer(peer: string, verdict: Verdict): Offer {
  return bareOffer(`${verdict}:${peer}`);
}

/** Undefined for an offer of any other kind. */
export function readVerdict({ address }: Offer): { peer: string; verdict: Verdict } | undefined {
  const verdict = VERDICTS.find((each) => address.startsWith(`${each}:`));
  const peer = verdict && address.slice(verdict.length + 1);
  return verdict && peer && isName(peer) ? { peer, verdict } : undefined;
}

/** Whether an offer is about the network itself, and not about a queue. */
export function isFact(offer: Offer): boolean {
  return isDescriptive(offer) || readVerdict(offer) !== undefined;
}

/** What the records of all nodes say of the network itself. A Plan is made from this and the topology. */
export class Facts {
  /** Each is what one end says of one link. */
  readonly #claims = new Map<string, { readonly link: string; readonly verdict: Verdict }>();
  #failures: Failures | undefined;
  /** By node, the offers that describe it. */
  readonly #descriptive = new Map<string, Map<string, Offer>>();
  /** The nodes whose entries in `#descriptions` are out of date. */
  readonly #redescribed = new Set<string>();
  #descriptions: Descriptions = new Map();

  /** It is the same object until one of them changes. */
  get descriptions(): Descriptions {
    if (this.#redescribed.size === 0) return this.#descriptions;
    const descriptions = new Map<string, Description>(this.#descriptions);
    for (const node of this.#redescribed) {
      const description = readDescription(node, this.#descriptive.get(node)?.values() ?? []);
      if (description) descriptions.set(node, description);
      else descriptions.delete(node);
    }
    this.#redescribed.clear();
    return (this.#descriptions = descriptions);
  }

  /** The worse of the two ends' verdicts counts. It is the same object until a claim changes. */
  get failures(): Failures {
    if (this.#failures) return this.#failures;
    const failures = new Map<string, Verdict>();
    for (const { link, verdict } of this.#claims.values())
      if (failures.get(link) !== "down") failures.set(link, verdict);
    return (this.#failures = failures);
  }

  add(node: string, offer: Offer): void {
    if (isDescriptive(offer)) this.#redescribe(node).set(offerKey(offer), offer);
    const claim = readVerdict(offer);
    if (!claim) return;
    this.#claims.set(`${node} ${offer.address}`, {
      link: linkName(node, claim.peer),
      verdict: claim.verdict,
    });
    this.#failures = undefined;
  }

  remove(node: string, offer: Offer): void {
    if (isDescriptive(offer)) this.#redescribe(node).delete(offerKey(offer));
    if (this.#claims.delete(`${node} ${offer.address}`)) this.#failures = undefined;
  }

  #redescribe(node: string): Map<string, Offer> {
    const offers = this.#descriptive.get(node) ?? new Map<string, Offer>();
    this.#descriptive.set(node, offers);
    this.#redescribed.add(node);
    return offers;
  }
}
