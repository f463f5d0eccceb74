import type { LaneRecord, QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { formatTarget } from "../model/bundle.js";
import type { Leg, Target } from "../model/bundle.js";
import { laneName } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import type { LargeBody } from "../model/large-body.js";
import { MAX_PRIORITY } from "../model/limits.js";
import { FAN_OUT, transmitQueueName } from "../model/names.js";
import { DAMAGED } from "../store/block-cache.js";
import type { LinkSettings } from "../topology/topology.js";
import type { QueueContext } from "./context.js";
import { describeMessages } from "./entry.js";
import type { Arrival, Entry } from "./entry.js";
import { Lane } from "./lane.js";
import { OutboundLane } from "./outbound-lane.js";
import type { Outlet } from "./outbound-lane.js";
import { pace } from "./pace.js";
import { Tally } from "./tally.js";
import { Voids } from "./voids.js";

/** An entry that the transport agent has taken. It stays in its lane until the neighbour has it on disk. */
export interface Consignment {
  readonly lane: Lane;
  readonly entry: Entry;
}

/** How far a large body has got. Its message may be taken only once that is "settled". */
export type Standing = "waiting" | "ready" | "damaged" | "settled";

/** Whoever sends large bodies ahead of their messages. It offers a lane again that was "waiting". */
export interface Hauler {
  /** Whether the lane's next entry has a body that is on its way. */
  isHauling(lane: Lane): boolean;
  standingOf(next: Consignment, body: LargeBody): Standing;
}

/** What a transmit queue knows of the others. */
export interface Ways {
  towards(node: string): TransmitQueue | undefined;
  binFor: Outlet["binFor"];
  /** Whether an entry of a shared lane with these legs may go to the queue's neighbour now. */
  mayLeave(queue: TransmitQueue, legs: readonly Leg[]): boolean;
}

/**
 * What waits for one neighbour: `to_mq2@mq1`. It is a view of the lanes whose route leads there, so it
 * owns no data. Higher priorities go first, and lanes of equal priority in turn.
 */
export class TransmitQueue implements Outlet {
  readonly kind = "transmit";
  readonly name: string;
  readonly settings: Pick<LinkSettings, "maxLaneBytes" | "whenFull">;
  readonly tally: Tally;
  readonly voids: Voids;
  /** The target of the lanes that every address but a single queue shares. */
  readonly shared: Target;
  readonly #context: QueueContext;
  readonly #ways: Ways;
  readonly #lanes = new Map<string, OutboundLane>();
  /** By priority, the lanes that may have something to send. The next in turn comes first. */
  readonly #due = Array.from({ length: MAX_PRIORITY + 1 }, () => new Set<OutboundLane>());
  /** What the neighbour has asked to be held back, and why. */
  readonly #paused = new Map<string, string>();
  /** The transport agent, while there is a session. */
  #reader: (() => void) | undefined;
  /** The nodes whose legs go into its shared lanes. */
  #beyond: readonly string[] = [];

  constructor(
    context: QueueContext,
    neighbour: string,
    settings: TransmitQueue["settings"],
    ways: Ways,
    record?: QueueRecord,
  ) {
    const queue = transmitQueueName(neighbour);
    this.shared = { node: neighbour, queue: FAN_OUT };
    this.#ways = ways;
    this.name = formatTarget({ node: context.node, queue });
    this.settings = settings;
    this.tally = new Tally(context.committer, queue, record);
    this.voids = new Voids(context, () => this.#reader?.());
    this.#context = context;
  }

  get lanes(): Lane[] {
    return Array.from(this.#lanes.values(), ({ lane }) => lane);
  }

  get depth(): number {
    return this.#sum(({ lane }) => lane.depth);
  }

  get bytes(): number {
    return this.#sum(({ lane }) => lane.bytes);
  }

  /** Messages on the line. */
  get inFlight(): number {
    return this.#sum(({ inFlight }) => inFlight);
  }

  get consumers(): number {
    return this.#reader ? 1 : 0;
  }

  get paused(): ReadonlyMap<string, string> {
    return this.#paused;
  }

  lane(target: Target, priority: number): Lane | undefined {
    return this.outbound(target, priority)?.lane;
  }

  outbound(target: Target, priority: number): OutboundLane | undefined {
    return this.#lanes.get(laneName(target, priority));
  }

  /** Why the neighbour has paused a lane, if it has. */
  pauseOf(lane: Lane): string | undefined {
    if (this.#paused.size === 0) return undefined;
    if (lane.isShared) {
      const legs = lane.upcoming[0]?.header.legs ?? [];
      return legs
        .map((leg) => this.#paused.get(laneName(leg, lane.priority)))
        .find((reason) => reason !== undefined);
    }
    return this.#paused.get(lane.name) ?? this.#paused.get(formatTarget(lane.target));
  }

  /** Takes over a lane that an earlier run left. */
  restore(target: Target, priority: number, record: LaneRecord): void {
    this.#addLane(new Lane(this.#context, target, priority, record));
  }

  /**
   * What `isOnSomeDisk` under its numbers, as a neighbour's bundle is until we acknowledge it, need not wait for our own
   * sync. Anything else must: after a crash its sender would try again, under new numbers that no ledger would match.
   */
  append(target: Target, arrival: Arrival, isOnSomeDisk = false): void {
    const { priority } = arrival.header;
    const outbound =
      this.outbound(target, priority) ?? this.#addLane(new Lane(this.#context, target, priority));
    this.tally.entered += arrival.header.count;
    // It must not pass a void. A crash would bring back what that stands for, to arrive after what is newer.
    outbound.append(arrival, isOnSomeDisk && this.voids.areSaved);
  }

  /** Gives the lanes of single targets, and the voids, to the queues that their routes now lead through. */
  followRoutes(): void {
    this.voids.handOver((node) => this.#ways.towards(node)?.voids);
    for (const outbound of this.#lanes.values()) {
      const { lane } = outbound;
      const next = lane.isShared ? this : (this.#ways.towards(lane.target.node) ?? this);
      if (next === this) continue;
      this.#forget(outbound);
      next.#lanes.set(lane.name, outbound);
      // What is on the line goes again by the new route, since the old one may never acknowledge it.
      outbound.rewind(next);
    }
  }

  /** From now on, the shared lanes are for these nodes. */
  house(beyond: readonly string[]): void {
    const shared = [...this.#due.keys()].flatMap((priority) => this.outbound(this.shared, priority) ?? []);
    for (const { lane } of shared) this.#context.pauses.setFanOut(lane, this.#beyond, undefined);
    this.#beyond = beyond;
    for (const outbound of shared) {
      this.offer(outbound);
      outbound.review();
    }
  }

  /** `reader` is called whenever there may be something to take. */
  attach(reader: () => void): void {
    this.#reader = reader;
  }

  /** The session has ended, and its pauses with it. All that was on the line waits again. */
  detach(): void {
    this.#reader = undefined;
    this.#paused.clear();
    this.voids.rewind();
    for (const outbound of this.#lanes.values()) outbound.rewind(this);
  }

  pause(lane: string, reason: string): void {
    this.#paused.set(lane, reason);
  }

  resume(name: string): void {
    this.#paused.delete(name);
    const target = name.startsWith(FAN_OUT) ? formatTarget(this.shared) : name;
    for (const lane of [name, ...this.#due.map((_, priority) => `${target}/${priority}`)]) {
      const outbound = this.#lanes.get(lane);
      if (outbound) this.offer(outbound);
    }
  }

  /** Gives a lane the next turn at its priority. */
  putFirst(lane: Lane): void {
    const outbound = this.#lanes.get(lane.name);
    if (outbound) this.#due[lane.priority] = new Set([outbound, ...(this.#due[lane.priority] ?? [])]);
  }

  /**
   * The next bundle of a priority above `floor`, or the lane whose turn it is to send a piece of a large body. If a
   * bundle has to be read first, `wake` is called when it has been.
   */
  take(
    floor: number,
    hauler: Hauler,
    wake: () => void,
  ): (Consignment & { block: Uint8Array }) | Lane | undefined {
    for (let priority = MAX_PRIORITY; priority > floor; priority--) {
      const due = this.#due[priority] ?? new Set();
      for (const outbound of due) {
        const { lane } = outbound;
        // A body that has been begun counts as in flight, or half of it would take up room for as long as the pause.
        if (!outbound.hasNext || (this.pauseOf(lane) !== undefined && !hauler.isHauling(lane))) {
          due.delete(outbound);
          continue;
        }
        const entry = lane.next(wake);
        if (entry && lane.isShared && !this.#ways.mayLeave(this, entry.header.legs)) {
          due.delete(outbound);
          continue;
        }
        if (entry && outbound.expire(entry)) {
          // It is looked at again, unless it is empty now.
          if (due.delete(outbound)) due.add(outbound);
          continue;
        }
        const standing = entry?.header.large && hauler.standingOf({ lane, entry }, entry.header.large);
        if (entry && standing === "ready") outbound.spare(entry);
        if (standing === "waiting" || standing === "ready") {
          due.delete(outbound);
          if (standing === "waiting") continue;
          due.add(outbound);
          return lane;
        }
        const block =
          standing === "damaged"
            ? DAMAGED
            : entry && this.#context.blocks.cache.get(entry, lane.upcoming, wake);
        if (!entry || !block) return undefined;
        due.delete(outbound);
        if (!outbound.claimTurn()) continue;
        due.add(outbound);
        if (block === DAMAGED) {
          outbound.discard(entry, "lost");
          this.#context.damage.report(
            `The block of ${describeMessages(entry.header)} is damaged, and they are lost.`,
          );
          continue;
        }
        outbound.take(entry);
        return { lane, entry, block };
      }
    }
    return undefined;
  }

  /** The neighbour has this one on disk. If its lane has gone to another queue, that one sends it too. */
  remove({ lane, entry }: Consignment): void {
    const outbound = this.#lanes.get(lane.name);
    this.tally.acknowledged += entry.header.count;
    if (outbound?.lane === lane) outbound.remove(entry, "forwarded", this.shared.node);
  }

  /** The neighbour will not take this one, and it is among the dead letters here. */
  giveUp({ lane, entry }: Consignment): void {
    const outbound = this.#lanes.get(lane.name);
    if (outbound?.lane === lane) outbound.remove(entry, "dead-lettered");
  }

  /** Removes the messages that are waiting now, and says how many that was. */
  async purge(): Promise<number> {
    const ends = new Map(Array.from(this.#lanes.values(), (outbound) => [outbound, outbound.lane.tail]));
    let purged = 0;
    await pace(this.#context.committer, (wake) => {
      for (const [outbound, end] of ends) {
        if (!this.#has(outbound) || (outbound.lane.nextPosition ?? end) >= end) {
          ends.delete(outbound);
          continue;
        }
        const entry = outbound.lane.next(wake);
        if (!entry) return "waiting";
        purged += entry.header.count;
        outbound.discard(entry, "purged");
        return "more";
      }
      return "done";
    });
    return purged;
  }

  /** Applies the limits afresh, as when the disk's has moved. */
  advance(): void {
    for (const outbound of this.#lanes.values()) outbound.review();
  }

  sendVoid(removed: Void): void {
    (this.#ways.towards(removed.flow.node) ?? this).voids.add(removed);
  }

  binFor(leg: Leg): ReturnType<Outlet["binFor"]> {
    return this.#ways.binFor(leg);
  }

  offer(outbound: OutboundLane): void {
    if (outbound.lane.depth === 0) return;
    this.#due[outbound.lane.priority]?.add(outbound);
    this.#reader?.();
  }

  resized(outbound: OutboundLane): void {
    if (!this.#has(outbound)) return;
    const { lane } = outbound;
    const { pauses, node } = this.#context;
    const { maxLaneBytes, whenFull } = this.settings;
    const full = whenFull === "hold" && pauses.isOver(lane.name, lane.bytes, maxLaneBytes);
    const short = pauses.diskReason(lane, node);
    // A shared lane's own limit never pauses it, or one site that is away would hold up all the others.
    if (lane.isShared) pauses.setFanOut(lane, this.#beyond, short);
    else pauses.set(lane.name, full ? `its lane in ${this.name} is full` : short);
    // Whether a shared lane is paused depends on its next entry, which may be another now.
    if (lane.isShared && this.#paused.size > 0) this.offer(outbound);
    if (lane.depth === 0) this.#forget(outbound);
  }

  #addLane(lane: Lane): OutboundLane {
    const outbound = new OutboundLane(this.#context, lane, this);
    this.#lanes.set(lane.name, outbound);
    this.#due[lane.priority]?.add(outbound);
    return outbound;
  }

  #has(outbound: OutboundLane): boolean {
    return this.#lanes.get(outbound.lane.name) === outbound;
  }

  #forget(outbound: OutboundLane): void {
    this.#lanes.delete(outbound.lane.name);
    this.#due[outbound.lane.priority]?.delete(outbound);
  }

  #sum(figure: (outbound: OutboundLane) => number): number {
    let sum = 0;
    for (const outbound of this.#lanes.values()) sum += figure(outbound);
    return sum;
  }
}
