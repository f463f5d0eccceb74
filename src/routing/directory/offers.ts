import { patternOf } from "../../model/binding.js";
import type { Binding } from "../../model/binding.js";
import { TopicTrie } from "../../model/topic-trie.js";

/**
 * What the network needs to know of a binding. Of a plain subscription that is only the pattern: its node
 * does the exact match on arrival. The origin chooses among a group's members, so those keep every field.
 */
export interface Offer extends Binding {
  /** It lasts only as long as a client, and so lapses when its node is cut off. */
  readonly transient: boolean;
}

/** By `offerKey`. */
export type Offers = ReadonlyMap<string, Offer>;

/** An offer that is no binding. */
export function bareOffer(address: string): Offer {
  return { address, queue: "", group: "", where: "", transient: false };
}

/** Made by each node that origins choose among. It lapses when the node is cut off, which is how they can tell. */
export const PRESENCE: Offer = { ...bareOffer("up:"), transient: true };

export function offerOf(binding: Binding, transient = false): Offer {
  const { address, queue, group, where, weight, priority, claim } = binding;
  const plain = patternOf({ address }) !== undefined && group === "";
  return plain
    ? { address, queue: "", group, where: "", transient }
    : { address, queue, group, where, weight, priority, claim, transient };
}

export function offerKey({
  address,
  queue,
  group,
  where,
  weight,
  priority,
  claim,
  transient,
}: Offer): string {
  return `${transient ? "~" : ""}${address} ${queue} ${group} ${[weight, priority, claim].join()} ${where}`;
}

export function byOfferKey(offers: Iterable<Offer>): Map<string, Offer> {
  return new Map(Array.from(offers, (offer) => [offerKey(offer), offer]));
}

/** The distinct ones of `offers`, less those that another covers, or that one of the `known` does. */
export function mergeOffers(offers: Iterable<Offer>, known: Iterable<Offer> = []): Offers {
  const merged = byOfferKey(offers);
  if (merged.size === 0) return merged;
  const interest = new TopicTrie<Offer>();
  for (const offer of [...known, ...merged.values()]) {
    const pattern = interestOf(offer);
    if (pattern !== undefined) interest.add(pattern, offer);
  }
  for (const [key, offer] of merged) {
    const pattern = interestOf(offer);
    const covers = (other: Offer): boolean => other !== offer && (offer.transient || !other.transient);
    if (pattern !== undefined && interest.match(pattern).some(covers)) merged.delete(key);
  }
  return merged;
}

export function sameOffers(a: Offers, b: Offers): boolean {
  return a.size === b.size && [...a.keys()].every((key) => b.has(key));
}

function interestOf(offer: Offer): string | undefined {
  return offer.group === "" ? patternOf(offer) : undefined;
}
