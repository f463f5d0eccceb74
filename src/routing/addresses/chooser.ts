import { propertiesAt } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import type { Destination, Recipient, Target } from "../../model/bundle.js";
import type { Envelope } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import { SERVICE_PREFIX, USER_PREFIX } from "../../model/names.js";
import type { Range } from "../../model/ranges.js";
import { didYouMean } from "../../model/text.js";
import { DEFAULT_SERVICE } from "../../topology/topology.js";
import type { ServiceSettings } from "../../topology/topology.js";
import type { Listing } from "../directory/directory.js";
import type { Outlook } from "./expand.js";
import { affinityAmong, Rotas } from "./shares.js";

/** How a node sees the others, at this moment. */
export interface Vantage {
  /** Whether the first link on the way to a node is up. */
  isLinked(node: string): boolean;
  costTo(node: string): number;
  /** Whether messages for this provider are being held back, because its queue or its disk is full. */
  isFull(provider: Listing, priority: number): boolean;
}

/** The queue that gets the messages before offset `end`, from where the last turn ended. */
export interface Turn<Place extends Target = Target> {
  readonly place: Place;
  readonly end: number;
}

/** Picks the one queue that a message for a service or a name goes to. */
export class Chooser {
  readonly #outlook: Outlook;
  readonly #vantage: Vantage;
  readonly #rotas = new Rotas();

  constructor(outlook: Outlook, vantage: Vantage) {
    this.#outlook = outlook;
    this.#vantage = vantage;
  }

  /** Those on nodes that can be reached, as far as this one can tell. */
  reachable<Place extends Target>(places: readonly Place[]): Place[] {
    const { node: here, directory } = this.#outlook;
    return places.filter(
      ({ node }) => node === here || (directory.isPresent(node) && this.#vantage.isLinked(node)),
    );
  }

  /** Those to which a message could at least set out. */
  linked<Place extends Target>(places: readonly Place[]): Place[] {
    return places.filter(({ node }) => this.#vantage.isLinked(node));
  }

  /**
   * The queues that a message may be sent to now. With none, it waits here, where any that turns up can still have
   * it. It sets out for a provider that is cut off further on only if there is no other, or it is `overdue`: where
   * the links of a way are never up at the same time, it would otherwise wait for ever.
   */
  candidates(address: string, overdue = false): Listing[] {
    const offered = this.#outlook.directory.takersOf(address);
    if (address.startsWith(USER_PREFIX)) return offered;
    const reachable = this.reachable(offered);
    if (reachable.length > 0 || (offered.length > 1 && !overdue)) return reachable;
    return this.linked(offered).filter(({ transient }) => !transient);
  }

  /** Why a message for nothing but this address is refused, if it is. A request does not wait for a first responder. */
  refusal(address: string, isRequest: boolean): HopmqError | undefined {
    const { topology, directory, node } = this.#outlook;
    const name = address.slice(address.indexOf(":") + 1);
    const isBound = directory.boundTo(address).length > 0;
    const isName = address.startsWith(USER_PREFIX);
    const known = isName || isBound || topology.services.has(name);
    if (known && (!isRequest || directory.takersOf(address).length > 0)) return undefined;
    if (isBound && !isName) {
      const resume = `Run "hopmq service resume ${name}" at the node of one`;
      return new HopmqError("NO_RESPONDER", `Every provider of ${address} is drained. ${resume}.`);
    }
    const guess = known
      ? ""
      : didYouMean(name, [...topology.services.keys(), ...directory.names(SERVICE_PREFIX)]);
    const orDeclare = isRequest ? "" : " Messages wait for a provider if it is declared under services.";
    const remedy = guess || ` Start "hopmq reply ${address}", or bind a queue to it.${orDeclare}`;
    return new HopmqError(
      "NO_RESPONDER",
      `${node} knows of nobody who takes messages for ${address}.${remedy}`,
    );
  }

  /** Deals the messages in `range` out among some `candidates`. */
  deal(
    address: string,
    candidates: readonly Listing[],
    envelope: Envelope,
    messages: Messages,
    range: Range,
  ): Turn[] {
    const [only] = candidates;
    if (only && candidates.length === 1) return [{ place: only, end: range.end }];
    const settings = this.settingsOf(address);
    const foremost = ofHighestPriority(candidates);
    const keyAt = (offset: number): string => keyOf(settings, envelope, messages, offset);
    const placeOf = affinityAmong(foremost);
    const turns: Turn[] = [];
    for (let start = range.start, end = start + 1; start < range.end; start = end++) {
      const key = keyAt(start);
      while (end < range.end && keyAt(end) === key) end++;
      const next =
        key === ""
          ? this.#share(address, this.handiest(foremost, settings, envelope), { start, end })
          : [{ place: placeOf(key), end }];
      if (next[0]?.place === turns.at(-1)?.place) turns.pop();
      turns.push(...next);
    }
    return turns;
  }

  settingsOf(address: string): ServiceSettings {
    return this.#outlook.topology.services.get(address.slice(SERVICE_PREFIX.length)) ?? DEFAULT_SERVICE;
  }

  /** Those that share the messages without a key. To move a key so would strand its earlier messages. */
  handiest(providers: readonly Listing[], { prefer }: ServiceSettings, { priority }: Envelope): Listing[] {
    const roomy = best(providers, (provider) => (this.#vantage.isFull(provider, priority) ? 0 : 1));
    if (prefer === "nearest") return best(roomy, ({ node }) => -this.#vantage.costTo(node));
    return prefer === "local" ? best(roomy, ({ node }) => (node === this.#outlook.node ? 1 : 0)) : roomy;
  }

  #share(address: string, providers: readonly Listing[], { start, end }: Range): Turn[] {
    const shares = this.#rotas.share(address, providers, end - start);
    let offset = start;
    return providers.flatMap((place, index) =>
      shares[index] ? { place, end: (offset += shares[index]) } : [],
    );
  }
}

/** The leg of a message that goes to one service or name and nowhere else. It has a lane of its own. */
export function boundLeg(address: string, { node, queue }: Target): Destination {
  return { node, queue: address, recipients: [boundRecipient(address, queue)] };
}

export function boundRecipient(address: string, queue: string): Recipient {
  return address.startsWith(USER_PREFIX) ? { queue, topic: "", name: address } : { queue, topic: "" };
}

/** Empty if the message may go to any provider. */
function keyOf(
  { affinity }: ServiceSettings,
  { origin }: Envelope,
  messages: Messages,
  offset: number,
): string {
  if (affinity === "origin") return origin;
  return affinity === "order-key" ? (propertiesAt(messages, offset)?.orderKey ?? "") : "";
}

export function ofHighestPriority(providers: readonly Listing[]): Listing[] {
  return best(providers, ({ priority = 0 }) => priority);
}

function best<Item>(items: readonly Item[], scoreOf: (item: Item) => number): Item[] {
  const scores = items.map(scoreOf);
  const highest = scores.reduce((most, score) => Math.max(most, score), -Infinity);
  return items.filter((_, index) => scores[index] === highest);
}
