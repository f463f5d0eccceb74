import type { Address } from "../model/address.js";
import type { Messages } from "../model/block.js";
import { isWithinReach, reachOf } from "../model/bundle.js";
import type { Destination, Recipient } from "../model/bundle.js";
import { Content } from "../model/content.js";
import type { Envelope } from "../model/content.js";
import { HopmqError } from "../model/errors.js";
import type { Expression } from "../model/expression.js";
import { FAN_OUT } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import { withCommas } from "../model/text.js";
import type { Work } from "../model/work.js";
import { Expansion } from "./expand.js";
import type { Member, Outlook } from "./expand.js";

/** Where some messages are to go. It has no legs if their topic has no subscriber. */
export interface Resolution {
  readonly legs: readonly Destination[];
  readonly topics: readonly string[];
  /** The topic, if the address led to one and to nothing else. Its settings then apply. */
  readonly onlyTopic: string | undefined;
}

/** Consecutive messages of a submission that go the same way, or are refused for the same reason. */
export interface Stretch extends Range {
  readonly way: Resolution | HopmqError;
}

/** An expression that a message was tested against. Another message with the same answers goes the same way. */
type Answer = readonly [expression: Expression, topic: string, passed: boolean];

/** A burst is dealt out to a group in at most this many parts. Each becomes a bundle. */
const MAX_PARTS = 16;

/** Forgetting whose turn it is only makes one round uneven. */
const REMEMBERED_GROUPS = 65_536;

/** Turns an address into legs. It runs once for each message, at its origin. */
export class Resolver {
  readonly #outlook: Outlook;
  readonly #isReachable: (node: string) => boolean;
  readonly #turns = new Map<string, number>();

  /** `isReachable` says whether, as far as this node can tell, a message for another would move now. */
  constructor(outlook: Outlook, isReachable: (node: string) => boolean) {
    this.#outlook = outlook;
    this.#isReachable = isReachable;
  }

  *resolve(address: Address, envelope: Envelope, messages: Messages): Work<Stretch[]> {
    const count = messages.bodies.length;
    if (address.kind === "queue") {
      const legs = [{ node: address.node ?? this.#outlook.node, queue: address.queue }];
      return [{ start: 0, end: count, way: { legs, topics: [], onlyTopic: undefined } }];
    }
    const stretches: Stretch[] = [];
    for (let start = 0, end = 1; start < count; start = end++) {
      const { expansion, answers } = yield* this.#expand(address, new Content(envelope, messages, start));
      if (answers?.length === 0) end = count;
      for (; answers && end < count; end++) {
        if (!(yield* answersAlike(answers, new Content(envelope, messages, end)))) break;
      }
      if (expansion instanceof HopmqError) stretches.push({ start, end, way: expansion });
      else stretches.push(...this.#deal(expansion, { start, end }));
    }
    return stretches;
  }

  /** There are no `answers` if one could not be given. */
  *#expand(
    address: Address,
    content: Content,
  ): Work<{ expansion: Expansion | HopmqError; answers?: Answer[] }> {
    const answers: Answer[] = [];
    let undecided: Expression | undefined;
    const expansion = new Expansion(this.#outlook, (expression, topic) => {
      undecided = expression;
      const passed = expression.test(content, topic);
      undecided = undefined;
      answers.push([expression, topic, passed]);
      return passed;
    });
    try {
      for (const judged of expansion.explore(address)) yield judged.cost(content);
      yield 1 + expansion.size;
      return { expansion, answers };
    } catch (error) {
      if (!(error instanceof HopmqError)) throw error;
      yield undecided?.cost(content) ?? 1;
      return undecided ? { expansion: error } : { expansion: error, answers };
    }
  }

  /** Gives each group's members their turns, so that a burst from one sender is shared like any other traffic. */
  #deal(expansion: Expansion, { start, end }: Range): Stretch[] {
    const groups = Array.from(expansion.groups, ([name, members]) => ({
      name,
      members: this.#fittest(members),
    }));
    const largest = groups.reduce((most, { members }) => Math.max(most, members.length), 1);
    const parts = Math.min(end - start, largest, MAX_PARTS);
    const cut = (part: number): number => start + Math.floor(((end - start) * part) / parts);
    return Array.from({ length: parts }, (_, part) => {
      const chosen = groups.flatMap(
        ({ name, members }) => members[this.#takeTurn(name) % members.length] ?? [],
      );
      return { start: cut(part), end: cut(part + 1), way: resolutionOf(expansion, chosen) };
    });
  }

  /** With none in reach, any will do: the message waits for it. */
  #fittest(members: readonly Member[]): readonly Member[] {
    const reachable = members.filter(({ node }) => this.#isReachable(node));
    return reachable.length > 0 ? reachable : members;
  }

  #takeTurn(group: string): number {
    const turn = this.#turns.get(group) ?? 0;
    if (this.#turns.size >= REMEMBERED_GROUPS) this.#turns.clear();
    this.#turns.set(group, turn + 1);
    return turn;
  }
}

/** One leg for each node, given the members that were `chosen` of the groups. */
export function resolutionOf(expansion: Expansion, chosen: readonly Member[]): Resolution | HopmqError {
  const named = new Map<string, Map<string, Recipient>>();
  const name = (node: string, recipient: Recipient): void =>
    void named.set(node, (named.get(node) ?? new Map()).set(recipient.queue, recipient));
  for (const [node, queues] of expansion.queues) for (const queue of queues) name(node, { queue, topic: "" });
  for (const { node, queue, topic } of chosen) name(node, { queue, topic });
  const legs = Array.from(new Set([...expansion.subscribers, ...named.keys()]), (node) => ({
    node,
    queue: FAN_OUT,
    subscribers: expansion.subscribers.has(node),
    recipients: [...(named.get(node)?.values() ?? [])],
  }));
  const topics = [...expansion.topics];
  if (!isWithinReach({ legs, topics })) {
    const { count } = reachOf({ legs, topics });
    return new HopmqError(
      "TOO_LARGE",
      `The address leads to ${withCommas(count)} nodes, queues and topics, which is more than one message can ` +
        "name. Have the queues subscribe to a topic instead.",
    );
  }
  return {
    legs,
    topics,
    onlyTopic: topics.length === 1 && expansion.queues.size === 0 ? topics[0] : undefined,
  };
}

function* answersAlike(answers: readonly Answer[], content: Content): Work<boolean> {
  for (const [expression, topic, passed] of answers) {
    let alike = false;
    try {
      alike = expression.test(content, topic) === passed;
    } catch {
      // It is tested again as the first of its own stretch, and refused there.
    }
    yield expression.cost(content);
    if (!alike) return false;
  }
  return true;
}
