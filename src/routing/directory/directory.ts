import { DRAIN_PREFIX, patternOf } from "../../model/binding.js";
import { Expression } from "../../model/expression.js";
import { SERVICE_PREFIX, USER_PREFIX } from "../../model/names.js";
import { TopicTrie } from "../../model/topic-trie.js";
import type { Topology } from "../../topology/topology.js";
import { offerKey, offerOf, PRESENCE } from "./offers.js";
import type { Offer } from "./offers.js";

/** An offer, and the node that makes it. */
export interface Listing extends Offer {
  readonly node: string;
  /** `where`, ready to run. Undefined if there is none, or if only a newer release can read it. */
  readonly filter: Expression | undefined;
}

/** Who wants what, in the whole network. It begins with what the topology declares. */
export class Directory {
  readonly #listings = new Map<string, { readonly listing: Listing; count: number }>();
  readonly #topics = new TopicTrie<Listing>();
  /** All but the subscriptions, by address. */
  readonly #bound = new Map<string, Set<Listing>>();
  readonly #present = new Set<string>();
  readonly #listeners = new Set<(address: string) => void>();

  constructor({ nodes }: Pick<Topology, "nodes">) {
    for (const { name, subscriptions } of nodes.values()) {
      for (const declared of subscriptions) this.add(name, offerOf(declared), declared.filter);
    }
  }

  /** The lists, services or names that queues are bound to, without their prefix. */
  names(prefix: string): string[] {
    return [...this.#bound.keys()].flatMap((address) =>
      address.startsWith(prefix) ? address.slice(prefix.length) : [],
    );
  }

  /** The subscriptions that match, those of groups included. */
  subscribers(topic: string): Listing[] {
    return this.#topics.match(topic);
  }

  /** The queues that are bound to a list, a service or a name. */
  boundTo(address: string): Listing[] {
    return [...(this.#bound.get(address) ?? [])].filter(({ queue }) => queue !== "");
  }

  /** The claim that has a `user:` name. Nodes that know the same claims come to the same one. */
  holder(address: string): Listing | undefined {
    return this.boundTo(address).sort(byClaim).at(-1);
  }

  /** The queues that messages for a service or a name are for: the providers that are not drained, or the holder. */
  takersOf(address: string): Listing[] {
    if (!address.startsWith(USER_PREFIX))
      return this.boundTo(address).filter((provider) => !this.isDrained(provider));
    const holder = this.holder(address);
    return holder ? [holder] : [];
  }

  /** Whether a provider of a service is to be given no more. */
  isDrained({ address, node, queue }: Pick<Listing, "address" | "node" | "queue">): boolean {
    const drains = this.#bound.get(DRAIN_PREFIX + address.slice(SERVICE_PREFIX.length)) ?? [];
    return [...drains].some((drain) => drain.node === node && (drain.queue === "" || drain.queue === queue));
  }

  /** Whether the node has said that it is up, and has not been cut off since. */
  isPresent(node: string): boolean {
    return this.#present.has(node);
  }

  /** `listener` hears of every offer that comes or goes, other than a subscription. */
  onChange(listener: (address: string) => void): void {
    this.#listeners.add(listener);
  }

  /** The same offer may be added again, and then stays until it has been removed as often. */
  add(node: string, offer: Offer, filter?: Expression): void {
    const key = `${node} ${offerKey(offer)}`;
    const known = this.#listings.get(key);
    if (known) {
      known.count++;
      return;
    }
    const listing = {
      ...offer,
      node,
      filter: offer.where === "" ? undefined : (filter ?? compile(offer.where)),
    };
    this.#listings.set(key, { listing, count: 1 });
    const { address } = offer;
    const pattern = patternOf(offer);
    if (pattern !== undefined) return this.#topics.add(pattern, listing);
    if (address === PRESENCE.address) this.#present.add(node);
    else this.#bound.set(address, (this.#bound.get(address) ?? new Set()).add(listing));
    for (const listener of this.#listeners) listener(address);
  }

  remove(node: string, offer: Offer): void {
    const key = `${node} ${offerKey(offer)}`;
    const known = this.#listings.get(key);
    if (!known || --known.count > 0) return;
    this.#listings.delete(key);
    const { address } = offer;
    const pattern = patternOf(offer);
    if (pattern !== undefined) return this.#topics.delete(pattern, known.listing);
    if (address === PRESENCE.address) this.#present.delete(node);
    const listings = this.#bound.get(address);
    if (listings?.delete(known.listing) && listings.size === 0) this.#bound.delete(address);
    for (const listener of this.#listeners) listener(address);
  }
}

/** Orders the claims to one name, the strongest last. */
export function byClaim(a: Listing, b: Listing): number {
  const [first, second] = [`${a.node} ${a.queue}`, `${b.node} ${b.queue}`];
  return (a.claim ?? 0) - (b.claim ?? 0) || Number(first > second) - Number(first < second);
}

/** Undefined if this release cannot read it. A message is then let through, which loses nothing. */
export function compile(where: string): Expression | undefined {
  try {
    return new Expression(where);
  } catch {
    return undefined;
  }
}
