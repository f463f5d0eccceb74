import { bindingName, bytesOf, patternOf } from "../../model/binding.js";
import type { Binding } from "../../model/binding.js";
import { HopmqError } from "../../model/errors.js";
import { Expression } from "../../model/expression.js";
import { MAX_BINDING_BYTES, MAX_BINDINGS, MAX_FILTERS } from "../../model/limits.js";
import { SERVICE_PREFIX } from "../../model/names.js";
import { withCommas } from "../../model/text.js";
import { TopicTrie } from "../../model/topic-trie.js";
import { formatSize } from "../../model/units.js";
import { compile } from "../../routing/directory/directory.js";
import type { Directory } from "../../routing/directory/directory.js";
import { mergeOffers, offerOf, PRESENCE } from "../../routing/directory/offers.js";
import type { Offer, Offers } from "../../routing/directory/offers.js";
import type { Plan } from "../../routing/plan.js";
import type { Subscription } from "../../topology/topology.js";

/** A live binding lasts as long as a client. */
export type Source = "topology" | "durable" | "live";

export interface LocalBinding extends Subscription {
  readonly source: Source;
}

/** All the bindings of this node's queues, wherever they come from. It does the exact match on arrival. */
export class LocalBindings implements Iterable<LocalBinding> {
  readonly #node: string;
  readonly #directory: Directory;
  readonly #declared: readonly LocalBinding[];
  readonly #isDeclaredToAll: boolean;
  readonly #declaredByName: ReadonlyMap<string, LocalBinding>;
  /** Those made at run time, by name. */
  readonly #added = new Map<string, LocalBinding>();
  /** Those of groups are not here: their origin chooses, and names the queue. */
  readonly #subscriptions = new TopicTrie<LocalBinding>();
  /** Bindings with the same filter share it, so that it is run once for each message. */
  readonly #filters = new Map<string, { readonly filter: Expression | undefined; users: number }>();
  #addedBytes = 0;

  constructor({ node, settings, topology }: Plan, directory: Directory) {
    this.#node = node;
    this.#isDeclaredToAll = topology.routing === "static";
    this.#directory = directory;
    this.#declared = settings.subscriptions.map((declared) =>
      this.#index(declared, "topology", declared.filter),
    );
    this.#declaredByName = new Map(this.#declared.map((binding) => [bindingName(binding), binding]));
  }

  /** How many were made at run time. */
  get added(): number {
    return this.#added.size;
  }

  /** What the network has to be told. With static routing, it knows the declared ones already. */
  get offers(): Offers {
    const isChosen = [...this].some(
      ({ address, group }) => group !== "" || address.startsWith(SERVICE_PREFIX),
    );
    const offers = Array.from(this.#added.values(), offerFor);
    if (isChosen) offers.push(PRESENCE);
    const declared = this.#declared.map(offerFor);
    return this.#isDeclaredToAll ? mergeOffers(offers, declared) : mergeOffers([...declared, ...offers]);
  }

  /** Whether a queue here has the `user:` name now. */
  hasName(queue: string, address: string): boolean {
    const holder = this.#directory.holder(address);
    return holder?.node === this.#node && holder.queue === queue;
  }

  find(name: Pick<Binding, "queue" | "address">): LocalBinding | undefined {
    return this.#declaredByName.get(bindingName(name)) ?? this.#added.get(bindingName(name));
  }

  subscribedTo(topic: string): LocalBinding[] {
    return this.#subscriptions.match(topic);
  }

  /** Refuses a binding whose filter has a mistake, or that is one too many. */
  check(binding: Binding): void {
    const { where } = binding;
    const refuse = (limit: string): HopmqError =>
      new HopmqError("LIMIT_REACHED", `${this.#node} has ${limit}, and takes no more. Remove some.`);
    const newFilter = where === "" || this.#filters.has(where) ? undefined : new Expression(where);
    const replaced = this.#added.get(bindingName(binding));
    if (!replaced && this.#added.size >= MAX_BINDINGS)
      throw refuse(`${withCommas(MAX_BINDINGS)} subscriptions and other bindings`);
    if (this.#addedBytes + bytesOf(binding) - (replaced ? bytesOf(replaced) : 0) > MAX_BINDING_BYTES)
      throw refuse(`${formatSize(MAX_BINDING_BYTES)} of subscriptions and other bindings`);
    if (newFilter && this.#filters.size >= MAX_FILTERS)
      throw refuse(`${withCommas(MAX_FILTERS)} different filters`);
  }

  /** It takes the place of any that the queue had to that address. */
  add(binding: Binding, source: Exclude<Source, "topology">): void {
    this.remove(binding);
    const added = this.#index(binding, source);
    this.#added.set(bindingName(added), added);
    this.#addedBytes += bytesOf(added);
    this.#directory.add(this.#node, offerFor(added), added.filter);
  }

  remove(name: Pick<Binding, "queue" | "address">): void {
    const binding = this.#added.get(bindingName(name));
    if (!binding) return;
    this.#added.delete(bindingName(name));
    this.#addedBytes -= bytesOf(binding);
    this.#directory.remove(this.#node, offerFor(binding));
    const pattern = patternOf(binding);
    if (pattern !== undefined) this.#subscriptions.delete(pattern, binding);
    const shared = this.#filters.get(binding.where);
    if (shared && --shared.users === 0) this.#filters.delete(binding.where);
  }

  *[Symbol.iterator](): Iterator<LocalBinding> {
    yield* this.#declared;
    yield* this.#added.values();
  }

  #index(given: Binding, source: Source, compiled?: Expression): LocalBinding {
    const { address, queue, group, where, weight, priority, claim } = given;
    const filter = where === "" ? undefined : this.#shareFilter(where, compiled);
    const binding = { address, queue, group, where, weight, priority, claim, source, filter };
    const pattern = patternOf(binding);
    if (pattern !== undefined && group === "") this.#subscriptions.add(pattern, binding);
    return binding;
  }

  #shareFilter(where: string, compiled: Expression | undefined): Expression | undefined {
    const shared = this.#filters.get(where) ?? { filter: compiled ?? compile(where), users: 0 };
    shared.users++;
    this.#filters.set(where, shared);
    return shared.filter;
  }
}

function offerFor(binding: LocalBinding): Offer {
  return offerOf(binding, binding.source === "live");
}
