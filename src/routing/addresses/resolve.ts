import type { Address } from "../../model/address.js";
import type { Messages } from "../../model/block.js";
import { isWithinReach, reachOf } from "../../model/bundle.js";
import type { Destination, Recipient, Target } from "../../model/bundle.js";
import { Content } from "../../model/content.js";
import type { Envelope } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import type { Expression } from "../../model/expression.js";
import { FAN_OUT, isReplyQueue, REPLIES } from "../../model/names.js";
import type { Range } from "../../model/ranges.js";
import { withCommas } from "../../model/text.js";
import type { Work } from "../../model/work.js";
import { boundLeg, boundRecipient } from "./chooser.js";
import type { Chooser, Turn } from "./chooser.js";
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

/** The messages of a submission, and what they share. */
export interface Burst extends Envelope {
  readonly messages: Messages;
  /** Whether somebody waits for an answer. */
  readonly request: boolean;
  /** Whether they have been accepted already. If their service has lost its last provider since, they wait for one. */
  readonly promised?: boolean | undefined;
}

/** Where earlier messages for a service or a name are waiting to be given another queue, if any are. */
export type Backlog = (address: string, priority: number) => Target | undefined;

/** A queue that was picked from several, and the node that it is on. */
type Chosen = Target & Recipient;

/** An expression that a message was tested against. Another message with the same answers goes the same way. */
type Answer = readonly [expression: Expression, topic: string, passed: boolean];

/** A burst is dealt out to a group in at most this many parts. Each becomes a bundle. */
const MAX_PARTS = 16;

/** Forgetting whose turn it is only makes one round uneven. */
const REMEMBERED_GROUPS = 65_536;

/** Turns an address into legs. It runs once for each message, at its origin. */
export class Resolver {
  readonly #outlook: Outlook;
  readonly #chooser: Chooser;
  readonly #backlog: Backlog;
  readonly #turns = new Map<string, number>();

  constructor(outlook: Outlook, chooser: Chooser, backlog: Backlog) {
    this.#outlook = outlook;
    this.#chooser = chooser;
    this.#backlog = backlog;
  }

  *resolve(address: Address, burst: Burst): Work<Stretch[]> {
    const { messages } = burst;
    const count = messages.bodies.length;
    if (address.kind === "queue") {
      const { queue, node = this.#outlook.node } = address;
      const leg = isReplyQueue(queue)
        ? { node, queue: REPLIES, recipients: [{ queue, topic: "" }] }
        : { node, queue };
      return [{ start: 0, end: count, way: alone(leg) }];
    }
    const stretches: Stretch[] = [];
    for (let start = 0, end = 1; start < count; start = end++) {
      const { expansion, answers } = yield* this.#expand(address, new Content(burst, messages, start));
      if (answers?.length === 0) end = count;
      for (; answers && end < count; end++) {
        if (!(yield* answersAlike(answers, new Content(burst, messages, end)))) break;
      }
      if (expansion instanceof HopmqError) stretches.push({ start, end, way: expansion });
      else stretches.push(...(yield* this.#deal(expansion, burst, { start, end })));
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

  /** Picks one queue for each group, service and name, so that a burst from one sender is shared like any traffic. */
  *#deal(expansion: Expansion, burst: Burst, range: Range): Work<Stretch[]> {
    const [only] = expansion.bound;
    if (only !== undefined && expansion.bound.size + expansion.queues.size + expansion.topics.size === 1) {
      const refusal = burst.promised ? undefined : this.#chooser.refusal(only, burst.request);
      if (refusal) return [{ ...range, way: refusal }];
      const turns = this.#turnsOf(only, burst, range);
      return turns.map(({ place, end }, index) => ({
        start: turns[index - 1]?.end ?? range.start,
        end,
        way: alone(boundLeg(only, place)),
      }));
    }
    const rounds = this.#roundsOfGroups(expansion, range);
    for (const address of expansion.bound) {
      const turns = this.#turnsOf(address, burst, range);
      rounds.push(
        turns.map(({ place: { node, queue }, end }) => ({
          place: { node, ...boundRecipient(address, queue) },
          end,
        })),
      );
      yield turns.length;
    }
    const stretches: Stretch[] = [];
    for (let { start } = range; start < range.end;) {
      const turns = rounds.flatMap((round) => round.find(({ end }) => end > start) ?? []);
      const end = turns.reduce((first, turn) => Math.min(first, turn.end), range.end);
      const way = resolutionOf(
        expansion,
        turns.map(({ place }) => place),
      );
      stretches.push({ start, end, way });
      start = end;
      yield expansion.size;
    }
    return stretches;
  }

  /** With nowhere to go, messages wait in this node's own queue for the address. */
  #turnsOf(address: string, burst: Burst, range: Range): Turn[] {
    const backlog = this.#backlog(address, burst.priority);
    const candidates = backlog ? [] : this.#chooser.candidates(address);
    if (candidates.length > 0) return this.#chooser.deal(address, candidates, burst, burst.messages, range);
    return [{ place: backlog ?? { node: this.#outlook.node, queue: address }, end: range.end }];
  }

  /** All groups cut the burst at the same places, since each part becomes a bundle. */
  #roundsOfGroups(expansion: Expansion, { start, end }: Range): Turn<Chosen>[][] {
    const groups = Array.from(expansion.groups, ([name, members]) => ({
      name,
      members: this.#fittest(members),
    }));
    const largest = groups.reduce((most, { members }) => Math.max(most, members.length), 1);
    const parts = Math.min(end - start, largest, MAX_PARTS);
    const ends = Array.from(
      { length: parts },
      (_, part) => start + Math.floor(((end - start) * (part + 1)) / parts),
    );
    return groups.map(({ name, members }) =>
      ends.flatMap((cut) => {
        const place = members[this.#takeTurn(name) % members.length];
        return place ? { place, end: cut } : [];
      }),
    );
  }

  /** With none in reach, any will do: the message waits for it. */
  #fittest(members: readonly Member[]): readonly Member[] {
    const choices = [this.#chooser.reachable(members), this.#chooser.linked(members)];
    return choices.find(({ length }) => length > 0) ?? members;
  }

  #takeTurn(group: string): number {
    const turn = this.#turns.get(group) ?? 0;
    if (this.#turns.size >= REMEMBERED_GROUPS) this.#turns.clear();
    this.#turns.set(group, turn + 1);
    return turn;
  }
}

function alone(leg: Destination): Resolution {
  return { legs: [leg], topics: [], onlyTopic: undefined };
}

/** One leg for each node, given the queues that were `chosen` of the groups, services and names. */
function resolutionOf(expansion: Expansion, chosen: readonly Chosen[]): Resolution | HopmqError {
  const named = new Map<string, Map<string, Recipient>>();
  const name = (node: string, recipient: Recipient): void =>
    void named.set(node, (named.get(node) ?? new Map()).set(recipient.name ?? recipient.queue, recipient));
  for (const [node, queues] of expansion.queues) for (const queue of queues) name(node, { queue, topic: "" });
  for (const { node, ...recipient } of chosen) name(node, recipient);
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
    onlyTopic:
      topics.length === 1 && expansion.queues.size + expansion.bound.size === 0 ? topics[0] : undefined,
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
