import type { LaneRecord, QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { queueOf } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { parseLaneName } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import { MAX_QUEUES, MAX_WATCH_BYTES, MAX_WATCH_DEPTH } from "../model/limits.js";
import {
  DEAD_LETTERS,
  FAN_OUT,
  INVALID_MESSAGES,
  isBoundAddress,
  isReservedQueue,
  neighbourOfQueue,
  NO_NEIGHBOUR,
  TEMPORARY_PREFIX,
  transmitQueueName,
} from "../model/names.js";
import { withCommas } from "../model/text.js";
import type { Plan } from "../routing/plan.js";
import { DEFAULT_QUEUE, PATIENT_QUEUE } from "../topology/topology.js";
import type { QueueSettings } from "../topology/topology.js";
import type { QueueContext } from "./context.js";
import type { Bin } from "./fates.js";
import { Homes } from "./homes.js";
import { keptFlowOf } from "./kept-copies.js";
import { Lane } from "./lane.js";
import { parseHeldLane } from "./ledger/hold.js";
import { LocalQueue } from "./local-queue.js";
import type { Steward } from "./local-queue.js";
import type { SavedState } from "./saved-state.js";
import { Tally } from "./tally.js";
import { TransmitQueue } from "./transmit-queue.js";
import type { Ways } from "./transmit-queue.js";
import { voidKey } from "./voids.js";

export type Queue = LocalQueue | TransmitQueue;

/** A client that does not keep up with its temporary queue loses the oldest, and holds nobody back. */
const TEMPORARY_QUEUE: QueueSettings = {
  ...PATIENT_QUEUE,
  maxDepth: MAX_WATCH_DEPTH,
  maxBytes: MAX_WATCH_BYTES,
  whenFull: "drop-oldest",
};

/** All the queues of one node. */
export class Queues implements Iterable<Queue> {
  readonly deadLetters: LocalQueue;
  /** Counts the messages of shared addresses that reach no queue here. */
  readonly undelivered: Tally;
  /**
   * With automatic routing, a transmit queue with no link, where messages wait that have no route. Their node may be
   * one that has yet to be learned of, or that is between two places in the network.
   */
  readonly siding: TransmitQueue | undefined;
  /** Lanes that an earlier run left for a node that no route leads to now, or for a neighbour that is gone. */
  readonly stranded: Lane[] = [];
  /** The local queues that are named after a service or a name. */
  readonly bound = new Set<LocalQueue>();
  readonly #context: QueueContext;
  readonly #plan: Plan;
  readonly #homes: Homes;
  readonly #local = new Map<string, LocalQueue>();
  /** By neighbour. */
  readonly #transmit = new Map<string, TransmitQueue>();
  #steward: Steward | undefined;

  constructor(context: QueueContext, plan: Plan, saved: SavedState) {
    this.#context = context;
    this.#plan = plan;
    const ways: Ways = {
      towards: (node) => this.towards(node),
      binFor: (leg) =>
        plan.topology.nodes.get(leg.node)?.queues.get(queueOf(leg))?.onExpiry === "dead-letter"
          ? this.deadLetters
          : undefined,
      mayLeave: (queue, legs) => this.#homes.mayLeave(queue, legs),
    };
    const outlets = new Map<string, TransmitQueue["settings"]>(
      Array.from(plan.neighbours, ([name, { link }]) => [name, link]),
    );
    if (plan.topology.routing === "auto")
      outlets.set(NO_NEIGHBOUR, { maxLaneBytes: Infinity, whenFull: "hold" });
    for (const [name, settings] of outlets) {
      const record = saved.queues.get(transmitQueueName(name));
      this.#transmit.set(name, new TransmitQueue(context, name, settings, ways, record));
    }
    this.siding = this.#transmit.get(NO_NEIGHBOUR);
    this.#homes = new Homes(context, plan, this.#transmit, this.siding, saved.homes);
    this.undelivered = new Tally(context.committer, FAN_OUT, saved.queues.get(FAN_OUT));
    this.deadLetters = this.#add(DEAD_LETTERS, saved.queues.get(DEAD_LETTERS));
    for (const name of [...plan.settings.queues.keys(), ...saved.queues.keys()]) {
      if (!this.#local.has(name) && name !== FAN_OUT && neighbourOfQueue(name) === undefined)
        this.#add(name, saved.queues.get(name));
    }
    for (const [name, record] of saved.lanes) this.#restoreLane(name, record);
    for (const left of saved.voids) this.#restoreVoid(left);
    this.#homes.follow();
    this.advance();
    plan.onChange(() => {
      for (const queue of this.#transmit.values()) queue.followRoutes();
      this.#homes.follow();
    });
  }

  local(name: string): LocalQueue | undefined {
    return this.#local.get(name);
  }

  /** Unlike any other queue, these can always be had. `invalid-messages` is created with its first. */
  bin(name: Bin): LocalQueue {
    const queue = this.#restored(name);
    if (name === INVALID_MESSAGES && queue.depth === 0) queue.tally.save();
    return queue;
  }

  transmit(neighbour: string): TransmitQueue | undefined {
    return this.#transmit.get(neighbour);
  }

  /** The transmit queue that the route to another node leads through. With no route, the siding if there is one. */
  towards(node: string): TransmitQueue | undefined {
    const route = this.#plan.routes.get(node);
    return route ? this.#transmit.get(route.via) : this.siding;
  }

  /** The transmit queue that a new leg joins. A shared one stays behind older legs that have yet to change over. */
  onward({ node, queue }: Target, priority: number): TransmitQueue | undefined {
    return queue === FAN_OUT ? this.#homes.of(node, priority) : this.towards(node);
  }

  /** The local queue of that name, which is created if need be. Or why it cannot be. */
  provide(name: string): LocalQueue | HopmqError {
    const known = this.#local.get(name);
    if (known) return known;
    if (this.#local.size > MAX_QUEUES) return this.#tooMany(name);
    const created = this.#add(name);
    created.tally.save();
    return created;
  }

  /** Like `provide`, for a queue that only a message or a consumer has named. The node may not create those. */
  expect(name: string): LocalQueue | HopmqError {
    return this.#local.get(name) ?? this.refusalToCreate(name) ?? this.provide(name);
  }

  /** Why `expect` would not create a queue of that name, if it would not. */
  refusalToCreate(name: string): HopmqError | undefined {
    if (this.#local.size > MAX_QUEUES) return this.#tooMany(name);
    const { node, settings } = this.#plan;
    if (settings.autoCreate || isBoundAddress(name)) return undefined;
    return new HopmqError(
      "NOT_FOUND",
      `${node} has no queue ${name}, and its auto_create is false. Check the name, declare the queue, ` +
        `or run "hopmq queue create ${name}".`,
    );
  }

  /** Forgets a local queue that is empty. */
  delete(queue: LocalQueue): void {
    if (this.#local.get(queue.target.queue) !== queue) return;
    this.#local.delete(queue.target.queue);
    // The queue of a service or a name comes and goes by itself, so the node keeps its counts.
    if (this.bound.delete(queue)) {
      for (const [reason, count] of Object.entries(queue.tally.counts.removed))
        this.undelivered.voided(reason, Number(count));
    }
    queue.tally.delete();
  }

  /** Puts the `bound` queues in the care of `steward`, now and from now on. */
  entrust(steward: Steward): void {
    this.#steward = steward;
    for (const queue of this.bound) queue.steward = steward;
  }

  /** Applies every limit afresh. */
  advance(): void {
    for (const queue of this) queue.advance();
  }

  *[Symbol.iterator](): Iterator<Queue> {
    yield* this.#local.values();
    yield* this.#transmit.values();
  }

  #tooMany(name: string): HopmqError {
    return new HopmqError(
      "LIMIT_REACHED",
      `${this.#plan.node} has ${withCommas(MAX_QUEUES)} queues, and cannot create ${name}. Delete some.`,
    );
  }

  #add(name: string, record?: QueueRecord): LocalQueue {
    const settings = this.#plan.settings.queues.get(name) ?? undeclaredSettings(name);
    const queue = new LocalQueue(
      this.#context,
      name,
      settings,
      (bin, arrival) => this.bin(bin).append(arrival),
      record,
    );
    this.#local.set(name, queue);
    if (!isBoundAddress(name)) return queue;
    queue.steward = this.#steward;
    this.bound.add(queue);
    return queue;
  }

  /** A queue that the topology has stopped declaring has no record, and keeps its messages all the same. */
  #restored(name: string): LocalQueue {
    return this.#local.get(name) ?? this.#add(name);
  }

  #restoreLane(name: string, record: LaneRecord): void {
    if (keptFlowOf(name) !== undefined) return;
    const { target, priority } = parseLaneName(name);
    const onward = target.queue === FAN_OUT ? this.transmit(target.node) : this.towards(target.node);
    // The lanes of a hold are for StrictOrder to take over, which needs their queue.
    if (parseHeldLane(name)) this.#restored(target.queue);
    else if (target.node === this.#plan.node) this.#restored(target.queue).restore(name, record);
    else if (onward) onward.restore(target, priority, record);
    else this.stranded.push(new Lane(this.#context, target, priority, record));
  }

  #restoreVoid(left: Void): void {
    const onward = this.towards(left.flow.node);
    if (onward) onward.voids.restore(left);
    else this.#context.committer.delete(voidKey(left));
  }
}

function undeclaredSettings(name: string): QueueSettings {
  if (name.startsWith(TEMPORARY_PREFIX)) return TEMPORARY_QUEUE;
  return isReservedQueue(name) ? PATIENT_QUEUE : DEFAULT_QUEUE;
}
