import { excerpt, sizesOf, sliceMessages, tooLarge } from "../../model/block.js";
import type { Messages, Sized } from "../../model/block.js";
import { formatTarget, legsFrom } from "../../model/bundle.js";
import type { Header, Leg, Target } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { flowOf } from "../../model/flow.js";
import { isReservedQueue } from "../../model/names.js";
import { Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import type { Work } from "../../model/work.js";
import type { QueueContext } from "../../queues/context.js";
import type { Entry } from "../../queues/entry.js";
import type { Queues } from "../../queues/queues.js";
import { noRoute } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "../router/capacity.js";
import type { Capacity } from "../router/capacity.js";
import type { Numbering } from "../origin/numbering.js";
import { relayed } from "../relay.js";
import { divideLegs } from "../router/divide-legs.js";
import type { Router } from "../router/router.js";
import { screen } from "../router/screening.js";
import type { Rejects } from "../router/screening.js";

export interface MoveParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly queues: Queues;
  readonly numbering: Numbering;
  readonly router: Router;
}

export interface MoveOptions {
  /** Without it, each dead letter goes where it was meant to go. */
  readonly to: Target | undefined;
  /** Whether a dead letter goes although its time to live has ended. */
  readonly ignoreTtl: boolean;
  /** Whether the operator has named each message, and so has seen its reason. */
  readonly isByName: boolean;
}

export interface OpenedBlock {
  readonly block: Uint8Array;
  readonly messages: Messages;
}

/**
 * Gives messages that an operator takes from a queue to the router again, with their ids and with fresh attempts.
 * It takes only what will get through here, so nothing that is moved becomes a dead letter on this node.
 */
export class Move {
  readonly #parts: MoveParts;
  readonly #options: MoveOptions;
  /** By target, the room that a dry run would have taken. */
  readonly #pretended = new Map<string, { depth: number; bytes: number }>();

  constructor(parts: MoveParts, options: MoveOptions) {
    this.#parts = parts;
    this.#options = options;
  }

  /** Those of an entry's messages that a queue on this node would turn away for what they are. */
  *examine(entry: Entry, messages: Messages): Work<Rejects[]> {
    const { plan } = this.#parts;
    const { header } = entry;
    const { node, queue } = this.#legOf(entry);
    if (node !== plan.node) return [];
    const screening = yield* screen(plan, [[queue, { topic: header.topics[0] ?? "" }]], header, messages);
    const { maxMessageBytes } = plan.settings;
    const oversized = sizesOf(messages).flatMap(({ length }, start) =>
      length > maxMessageBytes
        ? {
            offsets: new Ranges([{ start, end: start + 1 }]),
            reason: tooLarge(length, maxMessageBytes, node),
          }
        : [],
    );
    return [...oversized, ...(screening?.get(queue) ?? [])];
  }

  /** Whether `carry` may be called. If not, ask again from `wake`. */
  ready(entry: Entry, wake: () => void): boolean {
    const { plan, numbering, router } = this.#parts;
    const leg = this.#legOf(entry);
    if (leg.node === plan.node) return true;
    return this.#options.to
      ? numbering.ready([leg], entry.header.priority, wake)
      : router.mayResume(flowOf(entry.header, leg), wake);
  }

  /** How many of these messages of an entry, from the first, can go now, and why not the rest. */
  admit(entry: Entry, bodies: readonly Sized[]): { count: number; refusal?: HopmqError } {
    const leg = this.#legOf(entry);
    const capacity = this.#wouldBeLate(entry) ? lapsed() : this.#capacityOf(entry, leg);
    if (capacity instanceof HopmqError) return { count: 0, refusal: capacity };
    if (!capacity) return { count: bodies.length };
    const { depth, bytes } = this.#pretended.get(formatTarget(leg)) ?? { depth: 0, bytes: 0 };
    const isEmpty = capacity.isEmpty && depth === 0;
    const count = countFitting(
      { depth: capacity.depth - depth, bytes: capacity.bytes - bytes, isEmpty },
      bodies,
    );
    return count === bodies.length ? { count } : { count, refusal: capacity.full(depth + count) };
  }

  /** In the place of `carry`, in a dry run. */
  pretend(entry: Entry, bodies: readonly Sized[]): void {
    const target = formatTarget(this.#legOf(entry));
    const { depth, bytes } = this.#pretended.get(target) ?? { depth: 0, bytes: 0 };
    this.#pretended.set(target, {
      depth: depth + bodies.length,
      bytes: bodies.reduce((sum, { length }) => sum + length, bytes),
    });
  }

  /** Returns how many bytes it has stored. */
  carry(entry: Entry, { block, messages }: OpenedBlock, offsets: Range): number {
    const { plan, run, numbering, router } = this.#parts;
    const leg = this.#legOf(entry);
    const whole = { header: this.#revived(entry, offsets.start), block };
    const isRenumbered = this.#options.to !== undefined && leg.node !== plan.node;
    const part = isRenumbered
      ? relayed(whole, messages, offsets, { run, attempts: 0 }).bundle
      : excerpt(whole, offsets, () => messages);
    const legs = isRenumbered
      ? [numbering.number(leg, part.header.priority, part.header.count)]
      : legsFrom({ legs: [leg] }, offsets.start);
    const bundle = { header: { ...part.header, legs }, block: part.block };
    const opened = { messages: sliceMessages(messages, offsets), audience: undefined };
    if (this.#options.to || leg.node === plan.node) router.originate(bundle, opened);
    else router.resume(bundle, opened);
    return bundle.block.length;
  }

  /** A dead letter that was on its way keeps its leg, and so its numbers: the ledger at its end lets it in once. */
  #legOf({ header }: Entry): Leg {
    const { node } = this.#parts.plan;
    const { to } = this.#options;
    const [leg = { node, queue: "", first: 1 }] = header.legs;
    if (to) return { ...to, first: 1 };
    return leg.node === node ? { node, queue: leg.queue, first: 1 } : leg;
  }

  /** Undefined if there is no limit. */
  #capacityOf(entry: Entry, leg: Leg): Capacity | HopmqError | undefined {
    const { plan, queues } = this.#parts;
    if (leg.node === plan.node) {
      if (entry.header.pass && !this.#options.to) return uninvited();
      if (leg.queue === "" || isReservedQueue(leg.queue)) return nowhere(leg);
      // Looking changes nothing, so a queue that is missing is created only when the messages come.
      const queue = queues.local(leg.queue) ?? queues.refusalToCreate(leg.queue);
      return queue === undefined || queue instanceof HopmqError ? queue : capacityOfQueue(queue);
    }
    const { origin } = entry.header;
    if (origin !== plan.node && plan.policy.confines(plan.node))
      return plan.policy.notItsOwn(plan.node, `messages of ${origin}`);
    const { path, priority } = this.#revived(entry, 0);
    const header = {
      ...entry.header,
      bodyBytes: 0,
      legs: [leg],
      path: this.#options.to ? [plan.node] : path,
    };
    const { onward, endings } = divideLegs(plan, queues, header);
    const [way] = onward;
    if (!way) return endings[0]?.reason ?? noRoute(plan, leg.node);
    return capacityOfLane(way.queue, way.queue.lane(way.target, priority), formatTarget(way.target));
  }

  /** Whether it would run after its time, and the operator has not said that it may. */
  #wouldBeLate({ header, deadLetter }: Entry): boolean {
    const { ignoreTtl, isByName } = this.#options;
    return !ignoreTtl && (deadLetter?.code === "EXPIRED" ? !isByName : this.#hasLapsed(header));
  }

  #hasLapsed({ formerExpiresAt }: Header): boolean {
    return formerExpiresAt !== undefined && formerExpiresAt <= this.#parts.context.clock.now();
  }

  /** The header with which the messages from offset `start` begin again. A delay goes on, and the wait for a retry does not. */
  #revived({ header, deadLetter, attempts }: Entry, start: number): Header {
    const { path, relay, expiresAt, formerExpiresAt, dueAt, formerDueAt } = header;
    return {
      ...header,
      path: deadLetter?.code === "HOP_LIMIT" ? [...new Set([...path.slice(0, 1), ...path.slice(-1)])] : path,
      relay: relay && { ...relay, attempts: 0 },
      expiresAt: this.#hasLapsed(header) ? undefined : (expiresAt ?? formerExpiresAt),
      dueAt: attempts[start] ? undefined : (dueAt ?? formerDueAt),
      formerExpiresAt: undefined,
      formerDueAt: undefined,
      copies: 0,
      pass: this.#options.to ? undefined : header.pass,
    };
  }
}

function lapsed(): HopmqError {
  return new HopmqError(
    "EXPIRED",
    "Its time to live has ended, so its sender may have given it up. Add --ignore-ttl to send it all the same.",
  );
}

function uninvited(): HopmqError {
  return new HopmqError(
    "ACCESS_DENIED",
    'Its sender had no right to that queue. If it is wanted there, use "hopmq queue move".',
  );
}

function nowhere({ queue }: Target): HopmqError {
  const meant =
    queue === ""
      ? "It does not say where it was meant to go"
      : `It was meant for ${queue}, which is reserved`;
  return new HopmqError("BAD_ADDRESS", `${meant}. Use "hopmq queue move", or drop it.`);
}
