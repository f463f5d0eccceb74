import { decodeBlock } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { formatTarget } from "../model/bundle.js";
import type { Bundle, Header, Leg } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { flowOf, numbersOf } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import { MAX_HOPS } from "../model/limits.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { isReservedQueue } from "../model/names.js";
import type { Ranges } from "../model/ranges.js";
import type { QueueContext } from "../queues/context.js";
import { allOffsets, describeMessages } from "../queues/entry.js";
import type { Lane } from "../queues/lane.js";
import { Ledger } from "../queues/ledger.js";
import { pace } from "../queues/pace.js";
import type { Queues } from "../queues/queues.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { noRoute } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import { sharesOf, wayOnward } from "./placement.js";
import type { Share } from "./placement.js";

/** One entry that a bundle is about to get. */
interface Placement {
  readonly leg: Leg;
  readonly queue: Share["queue"] | TransmitQueue;
  readonly offsets: Ranges;
  readonly reason?: HopmqError;
}

/**
 * The next-hop step: writes what has been numbered to the queues that its legs call for. Every message
 * passes here, at its origin, on its way and at its destination.
 *
 * Each method does all of its work and returns true, or none and returns false: ask again from `wake`.
 */
export class Router {
  readonly #context: QueueContext;
  readonly #plan: Plan;
  readonly #queues: Queues;
  readonly #ledger: Ledger;
  readonly #quietLog: Log;

  constructor(context: QueueContext, plan: Plan, queues: Queues, log: Log) {
    this.#context = context;
    this.#plan = plan;
    this.#queues = queues;
    this.#ledger = new Ledger(context.committer, context.damage);
    this.#quietLog = sparingly(log, context.clock);
  }

  /** The bundle's path ends with this node. `opened` spares decoding a block a second time. */
  route(bundle: Bundle, wake: () => void, opened?: Messages): boolean {
    const { header, block } = bundle;
    const ways = header.legs.map((leg) => ({
      leg,
      way: leg.node === this.#plan.node ? undefined : wayOnward(this.#plan, this.#queues, header, leg),
    }));
    const ending = ways.filter(({ way }) => way === undefined || way instanceof HopmqError);
    if (
      !this.#ledger.ready(
        ending.map(({ leg }) => flowOf(header, leg)),
        wake,
      )
    )
      return false;

    // A block is opened only where a leg ends.
    const messages = ending.length > 0 ? (opened ?? openBlock(bundle)) : undefined;
    const placements = ways.flatMap(({ leg, way }): Placement[] =>
      way === undefined || way instanceof HopmqError
        ? this.#end(header, leg, messages, way)
        : [{ leg, queue: way, offsets: allOffsets(header) }],
    );
    if (placements.length === 0) return true;
    const holder = {
      block: this.#context.blocks.add(block, placements.length),
      shared: placements.length > 1,
    };
    for (const placement of placements) this.#append(header, holder, placement);
    return true;
  }

  routeVoid(arrived: Void, wake: () => void): boolean {
    const { flow, reason, numbers } = arrived;
    if (flow.node !== this.#plan.node) {
      // One that cannot go on is dropped. It leaves a gap in a ledger, and no more.
      const hops = arrived.hops + 1;
      if (hops < MAX_HOPS) this.#queues.towards(flow.node)?.voids.add({ ...arrived, hops });
      return true;
    }
    if (!this.#ledger.ready([flow], wake)) return false;
    const count = numbers.reduce((sum, range) => sum + this.#ledger.takeIn(flow, range).size, 0);
    const queue = count === 0 || isReservedQueue(flow.queue) ? undefined : this.#queues.provide(flow.queue);
    if (!(queue instanceof HopmqError)) queue?.tally.voided(reason, count);
    return true;
  }

  /** Moves what waits for a node that no route leads to any longer into the dead letters. */
  deadLetterLane(lane: Lane): Promise<void> {
    const reason = noRoute(this.#plan, lane.target.node);
    return pace(this.#context.committer, (wake) => {
      if (lane.depth === 0) return "done";
      const entry = lane.next(wake);
      const [leg] = entry?.header.legs ?? [];
      if (!entry || !leg || !this.#ledger.ready([flowOf(entry.header, leg)], wake)) return "waiting";
      const offsets = this.#takeIn(entry.header, leg);
      lane.take(entry);
      if (offsets.size === 0) {
        lane.remove(entry);
      } else {
        lane.detach(entry);
        this.#append(entry.header, entry, { leg, queue: this.#queues.deadLetters, offsets, reason });
      }
      return "more";
    });
  }

  /** A leg ends here, in its queue or for `reason` in the dead letters. Either way it does so only once. */
  #end(
    header: Header,
    leg: Leg,
    messages: Messages | undefined,
    reason: HopmqError | undefined,
  ): Placement[] {
    const { deadLetters } = this.#queues;
    const offsets = this.#takeIn(header, leg);
    if (offsets.size === 0) return [];
    if (!messages) {
      // Refusing it would only bring it back, and block the link for good.
      deadLetters.tally.removed("lost", offsets.size);
      this.#quietLog.error(
        { code: "PROTOCOL_ERROR" },
        `The block of ${describeMessages(header)} is malformed.`,
      );
      return [];
    }
    const shares = reason
      ? [{ queue: deadLetters, offsets, reason }]
      : sharesOf(this.#plan, this.#queues, leg.queue, messages, offsets);
    return shares.filter((share) => share.offsets.size > 0).map((share) => ({ ...share, leg }));
  }

  #takeIn(header: Header, leg: Leg): Ranges {
    return this.#ledger.takeIn(flowOf(header, leg), numbersOf(header, leg));
  }

  #append(header: Header, { block, shared }: { block: number; shared: boolean }, placement: Placement): void {
    const { leg, queue, offsets, reason } = placement;
    const arrival = {
      header: header.legs.length === 1 ? header : { ...header, legs: [leg] },
      block,
      shared,
      offsets,
      arrivedAtMs: Math.max(0, Math.floor(this.#context.clock.wall())),
      deadLetter: reason && { code: reason.code, message: reason.message },
    };
    if (queue.kind === "local") queue.append(arrival);
    else queue.append(leg, arrival);
    if (!reason) return;
    const line = `Messages for ${formatTarget(leg)} are going to ${queue.name}: ${reason.code}.`;
    this.#quietLog.warn({ code: reason.code, reason: reason.message }, line);
  }
}

/** Undefined if the block is not what its header says, which its origin should have seen. */
function openBlock({ header, block }: Bundle): Messages | undefined {
  try {
    const messages = decodeBlock(block);
    return messages.bodies.length === header.count ? messages : undefined;
  } catch {
    return undefined;
  }
}
