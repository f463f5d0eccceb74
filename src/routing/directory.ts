import { LIST_PREFIX, patternOf } from "../model/binding.js";
import { Expression } from "../model/expression.js";
import type { Topology } from "../topology/topology.js";
import { offerKey, offerOf } from "./offers.js";
import type { Offer } from "./offers.js";
import { TopicTrie } from "./topic-trie.js";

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
  /** By name. */
  readonly #lists = new Map<string, Set<Listing>>();

  constructor({ nodes }: Pick<Topology, "nodes">) {
    for (const { name, subscriptions } of nodes.values()) {
      for (const declared of subscriptions) this.add(name, offerOf(declared), declared.filter);
    }
  }

  /** The lists that have been joined at run time. */
  get lists(): Iterable<string> {
    return this.#lists.keys();
  }

  /** The subscriptions that match, those of groups included. */
  subscribers(topic: string): Listing[] {
    return this.#topics.match(topic);
  }

  /** Those that joined at run time. */
  members(list: string): ReadonlySet<Listing> | undefined {
    return this.#lists.get(list);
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
    const [pattern, list] = [patternOf(offer), listOf(offer)];
    if (pattern !== undefined) this.#topics.add(pattern, listing);
    if (list !== undefined) this.#lists.set(list, (this.#lists.get(list) ?? new Set()).add(listing));
  }

  remove(node: string, offer: Offer): void {
    const key = `${node} ${offerKey(offer)}`;
    const known = this.#listings.get(key);
    if (!known || --known.count > 0) return;
    this.#listings.delete(key);
    const [pattern, list] = [patternOf(offer), listOf(offer)];
    if (pattern !== undefined) this.#topics.delete(pattern, known.listing);
    if (list === undefined) return;
    const members = this.#lists.get(list);
    if (members?.delete(known.listing) && members.size === 0) this.#lists.delete(list);
  }
}

function listOf({ address, queue }: Offer): string | undefined {
  return address.startsWith(LIST_PREFIX) && queue !== "" ? address.slice(LIST_PREFIX.length) : undefined;
}

/** Undefined if this release cannot read it. A message is then let through, which loses nothing. */
export function compile(where: string): Expression | undefined {
  try {
    return new Expression(where);
  } catch {
    return undefined;
  }
}
