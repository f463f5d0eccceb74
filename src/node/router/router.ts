import { toSend } from "../../access/need.js";
import { openBlock } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import { asDeadLetter, formatTarget, queueOf } from "../../model/bundle.js";
import type { Bundle, Header, Leg } from "../../model/bundle.js";
import { timestamp } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import {
  DEAD_LETTERED,
  describeNumbers,
  flowFields,
  flowOf,
  laneName,
  numbersOf,
  voidOf,
} from "../../model/flow.js";
import type { Flow, Void } from "../../model/flow.js";
import { MAX_HOPS, MAX_RECIPIENTS } from "../../model/limits.js";
import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { FAN_OUT, isName, isReservedQueue } from "../../model/names.js";
import { Ranges } from "../../model/ranges.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import type { QueueContext } from "../../queues/context.js";
import { allOffsets, describeMessages } from "../../queues/entry.js";
import { Ledger } from "../../queues/ledger/ledger.js";
import type { Queues } from "../../queues/queues.js";
import type { SavedState } from "../../queues/saved-state.js";
import { StrictOrder } from "../../queues/ledger/strict-order.js";
import type { Tally } from "../../queues/tally.js";
import type { Plan } from "../../routing/plan.js";
import { audienceOf, namedAudience } from "./audience.js";
import type { Audience } from "./audience.js";
import type { Invitations } from "../invitations.js";
import type { Keeper, OwnFlows } from "../confirmation/own-flows.js";
import type { LocalBindings } from "../bindings/local-bindings.js";
import { divideLegs, type Ending, type Onward } from "./divide-legs.js";
import { entrantsOf, screen } from "./screening.js";
import type { Screening } from "./screening.js";
import { sharesOf, type Share } from "./shares.js";

/** What is known of a block where a leg ends. A transit node never opens one. */
export interface Opened {
  /** Undefined if the block is malformed. */
  readonly messages: Messages | undefined;
  /** If the bundle has a fan-out leg for this node. */
  readonly audience: Audience | undefined;
  /** If it is for a typed queue on this node. */
  readonly screening?: Screening | undefined;
}

/** With a `flow`, the share has come through the ledger, and may have overtaken others. */
interface Placed extends Share {
  readonly flow?: Flow;
}

interface Provenance {
  /** At its origin, those that keep a copy. */
  readonly keepers?: readonly Keeper[];
  /** Whether it would come again under the same numbers, should this node crash now. */
  readonly isOnSomeDisk?: boolean;
}

interface RouterParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly queues: Queues;
  readonly bindings: LocalBindings;
  readonly flows: OwnFlows;
  readonly invitations: Invitations;
  readonly log: Log;
}

/**
 * The next-hop step: writes what has been numbered to the queues that its legs call for. Every message
 * passes here, at its origin, on its way and at its destination.
 *
 * A method that takes `wake` does all of its work and returns true, or none and returns false: ask again from `wake`.
 */
export class Router {
  readonly ledger: Ledger;
  readonly #flows: OwnFlows;
  readonly #context: QueueContext;
  readonly #plan: Plan;
  readonly #queues: Queues;
  readonly #bindings: LocalBindings;
  readonly #invitations: Invitations;
  readonly #order: StrictOrder;
  readonly #opener: Slicer<Bundle, Opened>;
  readonly #quietLog: Log;

  constructor({ context, plan, queues, bindings, flows, invitations, log }: RouterParts, saved: SavedState) {
    this.#context = context;
    this.#plan = plan;
    this.#queues = queues;
    this.#bindings = bindings;
    this.#invitations = invitations;
    this.#flows = flows;
    this.ledger = new Ledger(context.committer, context.damage, (flow, found) => this.#found(flow, found));
    this.#opener = new Slicer(context.clock);
    this.#quietLog = sparingly(log, context.clock);
    this.#order = new StrictOrder(context, this.ledger, sparingly(log, context.clock));
    this.#order.restore(queues, saved);
  }

  /**
   * Takes a bundle that is on some disk, and may have been here before. Its path ends with this node. With a `refusal`,
   * it goes no further.
   */
  route(bundle: Bundle, wake: () => void, refusal?: HopmqError): boolean {
    const { header } = bundle;
    if (header.keepLatest && !this.#context.latest.ready(wake)) return false;
    const { onward, endings } = divideLegs(this.#plan, this.#queues, header, refusal);
    const ends = endings.map((ending) => ({ flow: flowOf(header, ending.leg), ending }));
    const flows = ends.map(({ flow }) => flow);
    if (!this.ledger.ready(flows, wake)) return false;
    const opened =
      ends.length === 0 ? undefined : this.#opener.advance(bundle, () => this.#open(bundle), wake);
    const canOrder = ({ ending, flow }: (typeof ends)[number]): boolean =>
      this.#canOrder(ending.leg, flow, opened?.audience, wake);
    if (ends.length > 0 && !(opened && ends.every(canOrder))) return false;
    const shares = ends.flatMap(({ flow, ending }) => {
      const fresh = this.ledger.takeIn(flow, numbersOf(header, ending.leg));
      if (!opened || fresh.size === 0) return [];
      return this.#end(header, ending, fresh, opened).map((share) => ({ flow, ...share }));
    });
    this.#store(bundle, onward, shares, { isOnSomeDisk: true });
    for (const flow of flows) this.#order.review(flow);
    for (const { leg } of endings) this.#pauseIfFull(leg, header.priority);
    return true;
  }

  /** Takes a bundle that this node has just numbered, and that no ledger can therefore know. */
  originate(bundle: Bundle, opened: Opened): void {
    this.#setOut(bundle, opened, this.#flows.numbered(bundle.header));
  }

  #setOut(bundle: Bundle, opened: Opened, keepers: readonly Keeper[]): void {
    const { header } = bundle;
    const { onward, endings } = divideLegs(this.#plan, this.#queues, header);
    this.#store(
      bundle,
      onward,
      endings.flatMap((ending) => this.#end(header, ending, allOffsets(header), opened)),
      { keepers },
    );
  }

  /** Takes a new bundle that has nowhere to go, and can no longer be refused. */
  reject(bundle: Bundle, reason: HopmqError): void {
    const queue = this.#queues.deadLetters;
    const leg = { ...queue.target, first: 1 };
    this.#store(bundle, [], [{ queue, leg, topics: [], offsets: allOffsets(bundle.header), reason }]);
  }

  /** Whether `resume` may be called for a flow. If not, ask again from `wake`. */
  mayResume(flow: Flow, wake: () => void): boolean {
    return this.ledger.ready([flow], wake);
  }

  /** Takes dead letters that go on under their old numbers. Should they end here again, they are no second copy. */
  resume(bundle: Bundle, opened: Opened): void {
    const { header } = bundle;
    for (const leg of header.legs) this.ledger.forget(flowOf(header, leg), numbersOf(header, leg));
    this.#flows.revived(header);
    this.#setOut(bundle, opened, []);
  }

  routeVoid(arrived: Void, wake: () => void): boolean {
    const { flow, reason } = arrived;
    if (flow.node !== this.#plan.node) {
      // One that cannot go on is dropped. It leaves a gap in a ledger, and no more.
      const hops = arrived.hops + 1;
      if (hops < MAX_HOPS) this.#queues.towards(flow.node)?.voids.add({ ...arrived, hops });
      return true;
    }
    if (!this.ledger.ready([flow], wake)) return false;
    this.ledger.follow(flow, arrived.predecessor);
    const counted = this.ledger.takeVoid(arrived);
    this.#order.review(flow);
    if (counted.size === 0 || reason === "reassigned") return true;
    this.#tallyOf(flow).voided(reason, counted.size);
    if (reason === "lost")
      this.#quietLog.error(
        { ...flowFields(flow), code: "MESSAGES_LOST" },
        `Lost on the way: ${describeNumbers(flow, counted)}.`,
      );
    return true;
  }

  #found(flow: Flow, numbers: Ranges): void {
    this.#tallyOf(flow).voided("lost", -numbers.size);
    this.#quietLog.info(flowFields(flow), `No longer lost: ${describeNumbers(flow, numbers)}.`);
  }

  #tallyOf(flow: Flow): Tally {
    const queue = !isName(flow.queue) || isReservedQueue(flow.queue) ? undefined : this.#counting(flow);
    return queue === undefined || queue instanceof HopmqError ? this.#queues.undelivered : queue.tally;
  }

  /** A void needs no right, so it creates a queue only if the messages that it stands for could have. */
  #counting(flow: Flow): Share["queue"] | HopmqError | undefined {
    const mayCreate = this.#plan.policy.allowsNode(flow.origin, toSend(flow));
    return mayCreate ? this.#queues.expect(flow.queue) : this.#queues.local(flow.queue);
  }

  /** Whether the strict queues that a leg leads to can tell if it is in order. If not, ask again from `wake`. */
  #canOrder(leg: Leg, flow: Flow, audience: Audience | undefined, wake: () => void): boolean {
    // This is true whether or not the bundle is taken now. For a leg that ends on its way, a later void has to say it.
    this.ledger.follow(flow, leg.predecessor);
    if (leg.node !== this.#plan.node) return true;
    const names = leg.queue === FAN_OUT ? [...(audience?.keys() ?? [])] : [queueOf(leg)];
    return this.#order.ready(
      names.flatMap((name) => this.#queues.local(name) ?? []),
      flow,
      wake,
    );
  }

  *#open(bundle: Bundle): Work<Opened> {
    const { header } = bundle;
    const messages = openBlock(bundle);
    const leg = header.legs.find(({ node, queue }) => node === this.#plan.node && queue === FAN_OUT);
    const audience = messages && leg && (yield* audienceOf(this.#bindings, header, leg, messages));
    const entrants = entrantsOf(this.#plan.node, header, audience);
    return {
      messages,
      audience,
      screening: messages && (yield* screen(this.#plan, entrants, header, messages)),
    };
  }

  /** A leg ends here, in the queues that want it or for a reason in the dead letters. */
  #end(
    header: Header,
    { leg, reason }: Ending,
    offsets: Ranges,
    { messages, audience, screening }: Opened,
  ): Share[] {
    const { deadLetters, undelivered } = this.#queues;
    // A strict queue at the far end would otherwise wait for them.
    if (reason && leg.node !== this.#plan.node)
      this.#queues.towards(leg.node)?.voids.add(voidOf(header, leg, DEAD_LETTERED));
    if (!messages) {
      // Refusing it would only bring it back, and block the link for good.
      deadLetters.tally.removed("lost", offsets.size);
      this.#quietLog.error(
        { code: "PROTOCOL_ERROR" },
        `The block of ${describeMessages(header)} is malformed.`,
      );
      return [];
    }
    const uninvited =
      leg.node === this.#plan.node ? this.#invitations.refusalOf(header, leg.queue) : undefined;
    const refusal = uninvited ?? reason;
    if (refusal) return [{ queue: deadLetters, leg, topics: header.topics, offsets, reason: refusal }];
    const unmatched = new Ranges(offsets);
    const named =
      leg.queue === FAN_OUT ? audience : leg.recipients && namedAudience(this.#bindings, leg, header.count);
    const arrived = { leg, messages, offsets, audience: named, screening, topics: header.topics };
    const shares = sharesOf(this.#plan, this.#queues, arrived).filter((share) => share.offsets.size > 0);
    for (const share of shares) for (const { start, end } of share.offsets) unmatched.delete(start, end);
    if (unmatched.size > 0) undelivered.voided("unmatched", unmatched.size);
    this.#context.logbook.note(header, unmatched, { event: "unmatched" });
    return shares;
  }

  /** A queue pauses the lanes of its own name. The lane of a service, a name or of replies has to follow suit. */
  #pauseIfFull(leg: Leg, priority: number): void {
    if (leg.queue === FAN_OUT || !leg.recipients) return;
    const queue = { node: leg.node, queue: queueOf(leg) };
    this.#context.pauses.follow(formatTarget(leg), formatTarget(queue));
    this.#context.pauses.follow(laneName(leg, priority), laneName(queue, priority));
  }

  /** The block is stored once, however many entries it gets. */
  #store(
    { header, block }: Bundle,
    onward: readonly Onward[],
    shares: readonly Placed[],
    { keepers = [], isOnSomeDisk = false }: Provenance = {},
  ): void {
    const holders = onward.length + shares.length + keepers.length;
    if (holders === 0) return;
    const { blocks, clock } = this.#context;
    // An entry with several legs is split if their routes part.
    const shared = holders > 1 || onward.some(({ legs }) => legs.length > 1);
    const stored = {
      block: blocks.add({ header, block }, holders, shared),
      shared,
      arrivedAtMs: timestamp(clock),
    };
    for (const keep of keepers)
      keep({ header, offsets: allOffsets(header), deadLetter: undefined, ...stored });
    for (const { queue, target, legs } of onward) {
      const arrival = {
        header: { ...header, legs },
        offsets: allOffsets(header),
        deadLetter: undefined,
        ...stored,
      };
      queue.append(target, arrival, isOnSomeDisk);
    }
    const copies = (header.copies || 1) * shares.filter(mayBeAnswered).length;
    for (const { queue, leg, topics, offsets, reason, flow } of shares) {
      const keepLatest = reason || topics.length === 0 ? undefined : header.keepLatest;
      const deadLetter = reason && { code: reason.code, message: reason.message };
      const arrival = {
        header: {
          ...(reason ? asDeadLetter(header) : header),
          legs: [leg],
          topics,
          keepLatest,
          // A pass stays on a message until it has been found good.
          pass: leg.node !== this.#plan.node || reason?.code === "ACCESS_DENIED" ? header.pass : undefined,
          copies: copies > 1 ? Math.min(copies, MAX_RECIPIENTS) : 0,
        },
        offsets,
        deadLetter,
        numbered: flow?.queue === leg.queue,
        ...stored,
      };
      if (header.report && !reason && isDestination(queue))
        this.#context.reports.note("arrived", header, offsets, queue.name);
      if (flow) this.#order.append(queue, flow, arrival);
      else queue.append(arrival);
      if (reason) this.#warnOfDeadLetters(leg, queue.name, reason);
    }
  }

  #warnOfDeadLetters(leg: Leg, bin: string, { code, message }: HopmqError): void {
    const line = `Messages for ${formatTarget(leg)} are going to ${bin}: ${code}.`;
    this.#quietLog.warn({ code, reason: message }, line);
  }
}

/** The queue of a service or a name is where messages stay only while it has a client. A watch only looks on. */
function isDestination(queue: Share["queue"]): boolean {
  return !isReservedQueue(queue.target.queue) && queue.steward?.mayDeliver(queue) !== false;
}

/** Nobody answers a dead letter, or from a watch. */
function mayBeAnswered({ queue }: Share): boolean {
  return !isReservedQueue(queue.target.queue);
}
