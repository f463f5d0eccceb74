import { formatAddress } from "../../model/address.js";
import type { Address } from "../../model/address.js";
import { LIST_PREFIX } from "../../model/binding.js";
import { HopmqError } from "../../model/errors.js";
import type { Expression } from "../../model/expression.js";
import { MAX_ADDRESS_DEPTH } from "../../model/limits.js";
import { matches } from "../../model/node-pattern.js";
import { didYouMean } from "../../model/text.js";
import type { Rule, Topology } from "../../topology/topology.js";
import type { Directory, Listing } from "../directory/directory.js";
import type { Network } from "../graph.js";
import { notInNetwork } from "../plan.js";

/** What an origin knows when it resolves an address. */
export interface Outlook {
  readonly topology: Topology;
  /** With automatic routing, it has nodes that the topology lacks. */
  readonly network: Network;
  readonly directory: Directory;
  readonly node: string;
}

/** Whether the message at hand passes an expression. Undefined stands for "it may", when there is no message. */
export type Judge = (expression: Expression, topic: string) => boolean | undefined;

/** A subscription that belongs to a group, and the topic by which it was reached. */
export interface Member {
  readonly node: string;
  readonly queue: string;
  readonly topic: string;
}

/** Yields each expression once it has been judged. There may be thousands, so the caller can pause between them. */
type Judging<Result> = Generator<Expression, Result, undefined>;

/** All that an address leads to, for one message. What is reached in two ways is here once. */
export class Expansion {
  /** By node, the queues that are named. */
  readonly queues = new Map<string, Set<string>>();
  readonly topics = new Set<string>();
  /** The nodes with a plain subscription that matches one of the topics. */
  readonly subscribers = new Set<string>();
  /** By group, the members that could take the message. One of each is to get it. */
  readonly groups = new Map<string, Member[]>();
  /** The services and names. One queue of each is to get it. */
  readonly bound = new Set<string>();
  readonly #outlook: Outlook;
  readonly #judge: Judge;
  readonly #followed = new Set<string>();
  #unmatchedRule: string | undefined;

  constructor(outlook: Outlook, judge: Judge) {
    this.#outlook = outlook;
    this.#judge = judge;
  }

  /** Throws if the address, or one that it leads to, names what does not exist. */
  *explore(address: Address): Judging<void> {
    yield* this.#follow(address, 0);
    if (this.#unmatchedRule !== undefined && this.queues.size + this.topics.size + this.bound.size === 0) {
      throw new HopmqError(
        "NO_MATCH",
        `No case of rule:${this.#unmatchedRule} matches the message. Check its fields, or give the rule an "otherwise".`,
      );
    }
  }

  /** About how much it took to work out. */
  get size(): number {
    return this.#followed.size + this.queues.size + this.subscribers.size;
  }

  *#follow(address: Address, depth: number): Judging<void> {
    const text = formatAddress(address);
    // The topology's check finds cycles and long chains, and a list that is joined at run time holds only queues.
    if (this.#followed.has(text) || depth > MAX_ADDRESS_DEPTH) return;
    this.#followed.add(text);
    for (const next of yield* this.#resolve(address)) {
      yield* this.#follow(next, depth + (address.kind === "several" ? 0 : 1));
    }
  }

  /** Each kind notes what it reaches by itself, and returns the addresses that it leads on to. */
  *#resolve(address: Address): Judging<readonly Address[]> {
    switch (address.kind) {
      case "queue":
        return this.#queue(address.queue, address.node ?? this.#outlook.node);
      case "wildcard":
        return this.#wildcard(address.queue, address.nodes);
      case "several":
        return address.addresses;
      case "topic":
        return yield* this.#topic(address.name);
      case "list":
        return this.#list(address.name);
      case "rule":
        return yield* this.#rule(address.name);
      case "service":
      case "user":
        this.bound.add(formatAddress(address));
        return [];
    }
  }

  #queue(queue: string, node: string): [] {
    if (!this.#outlook.network.nodes.has(node)) throw notInNetwork(this.#outlook, node);
    this.queues.set(node, (this.queues.get(node) ?? new Set()).add(queue));
    return [];
  }

  #wildcard(queue: string, pattern: string): [] {
    const nodes = [...this.#outlook.network.nodes.keys()].filter((node) => matches(pattern, node));
    if (nodes.length === 0) {
      throw new HopmqError(
        "UNKNOWN_NODE",
        `No node that ${this.#outlook.node} knows of matches "${pattern}". Check the pattern.`,
      );
    }
    for (const node of nodes) this.#queue(queue, node);
    return [];
  }

  *#topic(topic: string): Judging<[]> {
    this.topics.add(topic);
    for (const listing of this.#outlook.directory.subscribers(topic)) {
      const { group, node, filter } = listing;
      if (group === "") this.subscribers.add(node);
      else if (!filter || this.#judge(filter, topic) !== false) this.#member(listing, topic);
      if (filter) yield filter;
    }
    return [];
  }

  #member({ group, node, queue }: Listing, topic: string): void {
    const key = `${group} ${queue}@${node}`;
    if (this.#followed.has(key)) return;
    this.#followed.add(key);
    const members = this.groups.get(group) ?? [];
    members.push({ node, queue, topic });
    this.groups.set(group, members);
  }

  #list(name: string): readonly Address[] {
    const { topology, directory } = this.#outlook;
    const [declared, joined] = [topology.lists.get(name), directory.boundTo(LIST_PREFIX + name)];
    if (!declared && joined.length === 0) {
      const remedy = didYouMean(name, [...topology.lists.keys(), ...directory.names(LIST_PREFIX)]);
      const join = ` Declare it under lists, or join it with "hopmq bind list:${name} QUEUE".`;
      throw new HopmqError("NOT_FOUND", `${this.#outlook.node} knows of no list ${name}.${remedy || join}`);
    }
    for (const { queue, node } of joined) this.#queue(queue, node);
    return declared ?? [];
  }

  *#rule(name: string): Judging<readonly Address[]> {
    const { rules } = this.#outlook.topology;
    const rule = rules.get(name);
    if (!rule) {
      const remedy = didYouMean(name, rules.keys()) || " Declare it under rules.";
      throw new HopmqError("NOT_FOUND", `The topology has no rule ${name}.${remedy}`);
    }
    const chosen = yield* chooseCases(rule, this.#judge);
    if (chosen.length === 0) this.#unmatchedRule ??= name;
    return chosen;
  }
}

/** Explores without a pause. It throws as `explore` does. */
export function expandAtOnce(outlook: Outlook, address: Address, judge: Judge): Expansion {
  const expansion = new Expansion(outlook, judge);
  Array.from(expansion.explore(address));
  return expansion;
}

function* chooseCases({ match, cases, otherwise }: Rule, judge: Judge): Judging<Address[]> {
  const chosen: Address[] = [];
  let matched = false;
  for (const { where, to } of cases) {
    const verdict = judge(where, "");
    yield where;
    if (verdict !== false) chosen.push(...to);
    matched ||= verdict === true;
    if (matched && match === "first") break;
  }
  return matched ? chosen : [...chosen, ...otherwise];
}
