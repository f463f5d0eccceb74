import assert from "node:assert";
import type { LaneRecord, QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { formatTarget, hasExpired } from "../model/bundle.js";
import type { Header, Leg, Target } from "../model/bundle.js";
import { laneName, voidOf } from "../model/flow.js";
import type { Removal } from "../model/flow.js";
import { MAX_PRIORITY } from "../model/limits.js";
import { FAN_OUT, transmitQueueName } from "../model/names.js";
import { DAMAGED } from "../store/block-cache.js";
import type { LinkSettings, Neighbour } from "../topology/topology.js";
import type { QueueContext } from "./context.js";
import { describeMessages } from "./entry.js";
import type { Arrival, Entry } from "./entry.js";
import { Lane } from "./lane.js";
import { legsNotCovered } from "./latest.js";
import { pace } from "./pace.js";
import { Tally } from "./tally.js";
import { Voids } from "./voids.js";

/** An entry that the transport agent has taken. It stays in its lane until the neighbour has it on disk. */
export interface Consignment {
  readonly lane: Lane;
  readonly entry: Entry;
}

interface LaneState {
  readonly lane: Lane;
  /** Entries before this position are on disk, and only they may leave. */
  committed: number;
  /**
   * Removals that are not yet on disk. Nothing leaves meanwhile: a crash would bring the removed back, and they
   * would arrive after what is newer.
   */
  unsavedVoids: number;
  /** The reader is waiting for those. No more are made until it has had its turn, or it might never get one. */
  awaited: boolean;
  takenDepth: number;
  takenBytes: number;
}

/**
 * What waits for one neighbour: `to_mq2@mq1`. It is a view of the lanes whose route leads there, so it
 * owns no data. Higher priorities go first, and lanes of equal priority in turn.
 */
export class TransmitQueue {
  readonly kind = "transmit";
  readonly name: string;
  readonly settings: Pick<LinkSettings, "maxLaneBytes" | "whenFull">;
  readonly tally: Tally;
  readonly voids: Voids;
  /** The target of the lanes that every address but a single queue shares. */
  readonly shared: Target;
  readonly #context: QueueContext;
  readonly #beyond: readonly string[];
  readonly #lanes = new Map<string, LaneState>();
  /** By priority, the lanes that may have something to send. The next in turn comes first. */
  readonly #due = Array.from({ length: MAX_PRIORITY + 1 }, () => new Set<LaneState>());
  /** What the neighbour has asked to be held back, and why. */
  readonly #paused = new Map<string, string>();
  /** The transport agent, while there is a session. */
  #reader: (() => void) | undefined;

  /** `beyond` is the nodes whose route leads through the neighbour. */
  constructor(
    context: QueueContext,
    { name: neighbour, link }: Neighbour,
    beyond: readonly string[],
    record?: QueueRecord,
  ) {
    const queue = transmitQueueName(neighbour);
    this.shared = { node: neighbour, queue: FAN_OUT };
    this.#beyond = beyond;
    this.name = formatTarget({ node: context.node, queue });
    this.settings = link;
    this.tally = new Tally(context.committer, queue, record);
    this.voids = new Voids(context.committer, () => this.#reader?.());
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
    return this.#sum(({ takenDepth }) => takenDepth);
  }

  get consumers(): number {
    return this.#reader ? 1 : 0;
  }

  get paused(): ReadonlyMap<string, string> {
    return this.#paused;
  }

  lane(target: Target, priority: number): Lane | undefined {
    return this.#lanes.get(laneName(target, priority))?.lane;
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

  append(target: Target, arrival: Arrival): void {
    const { priority } = arrival.header;
    const state =
      this.#lanes.get(laneName(target, priority)) ?? this.#addLane(new Lane(this.#context, target, priority));
    const entry = state.lane.append(arrival);
    if (entry.header.expiresAt !== undefined) this.#watchExpiry(state);
    const { tail } = state.lane;
    // If it left sooner, a crash could make its sender try again, under new numbers that no ledger would match.
    this.#context.committer.afterCommit(() => {
      state.committed = tail;
      this.#offer(state);
      // Any sooner, and in a steady stream each publication would be superseded before it could leave.
      if (entry.header.keepLatest) this.#context.latest.added(this, state.lane, entry);
    });
    this.#review(state);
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
    for (const state of this.#lanes.values()) {
      if (state.takenDepth > 0) state.lane.rewind();
      state.takenDepth = state.takenBytes = 0;
      this.#offer(state);
      this.#review(state);
    }
  }

  pause(lane: string, reason: string): void {
    this.#paused.set(lane, reason);
  }

  resume(name: string): void {
    this.#paused.delete(name);
    const target = name.startsWith(FAN_OUT) ? formatTarget(this.shared) : name;
    for (const lane of [name, ...this.#due.map((_, priority) => `${target}/${priority}`)]) {
      const state = this.#lanes.get(lane);
      if (state) this.#offer(state);
    }
  }

  /** Gives a lane the next turn at its priority. */
  putFirst(lane: Lane): void {
    const state = this.#lanes.get(lane.name);
    if (state) this.#due[lane.priority] = new Set([state, ...(this.#due[lane.priority] ?? [])]);
  }

  /** The next bundle of a priority above `floor`. If one has to be read first, `wake` is called when it has been. */
  take(floor: number, wake: () => void): (Consignment & { block: Uint8Array }) | undefined {
    for (let priority = MAX_PRIORITY; priority > floor; priority--) {
      const due = this.#due[priority] ?? new Set();
      for (const state of due) {
        const { lane } = state;
        if ((lane.nextPosition ?? Infinity) >= state.committed || this.pauseOf(lane) !== undefined) {
          due.delete(state);
          continue;
        }
        const entry = lane.next(wake);
        if (entry && this.#expire(state, entry)) {
          // It is looked at again, unless it is empty now.
          if (due.delete(state)) due.add(state);
          continue;
        }
        const block = entry && this.#context.blocks.cache.get(entry, lane.upcoming, wake);
        if (!entry || !block) return undefined;
        due.delete(state);
        if (state.unsavedVoids > 0) {
          state.awaited = true;
          continue;
        }
        due.add(state);
        if (block === DAMAGED) {
          this.#discard(state, entry, "lost");
          this.#review(state);
          this.#context.damage.report(
            `The block of ${describeMessages(entry.header)} is damaged, and they are lost.`,
          );
          continue;
        }
        lane.take(entry);
        state.takenDepth += entry.header.count;
        state.takenBytes += entry.header.bodyBytes;
        return { lane, entry, block };
      }
    }
    return undefined;
  }

  /** The neighbour has this one on disk. After a rewind, it may have been dropped or purged meanwhile. */
  remove({ lane, entry }: Consignment): void {
    const state = this.#lanes.get(lane.name);
    if (!state || !lane.holds(entry)) return;
    if (!lane.isWaiting(entry)) {
      state.takenDepth -= entry.header.count;
      state.takenBytes -= entry.header.bodyBytes;
    }
    lane.remove(entry);
    this.#review(state);
  }

  /** Voids those of a waiting entry's legs that the `newer` ones replace. Returns whether any is left. */
  supersede(lane: Lane, older: Entry, newer: readonly Leg[]): boolean {
    const state = this.#lanes.get(lane.name);
    if (!state || state.awaited || !lane.isWaiting(older)) return true;
    const left = legsNotCovered(older.header.legs, newer);
    const superseded = older.header.legs.filter((leg) => !left.has(leg));
    if (superseded.length === 0) return true;
    this.#void(state, older.header, superseded, "superseded");
    if (left.size > 0) {
      lane.replace({ ...older, header: { ...older.header, legs: [...left] } });
      return true;
    }
    lane.remove(older);
    this.tally.removed("superseded", older.header.count);
    this.#review(state);
    return false;
  }

  /** Takes back an entry that has never been sent. Its hold on the block passes to the caller. */
  recall(lane: Lane, entry: Entry): void {
    const state = this.#lanes.get(lane.name);
    assert(state && entry.position >= lane.untouched, "recalled an entry that may have been sent");
    lane.detach(entry);
    this.tally.removed("reassigned", entry.header.count);
    this.#void(state, entry.header, entry.header.legs, "reassigned");
    this.#review(state);
  }

  /** Removes the messages that are waiting now, and says how many that was. */
  async purge(): Promise<number> {
    const ends = new Map(Array.from(this.#lanes.values(), (state) => [state, state.lane.tail]));
    let purged = 0;
    await pace(this.#context.committer, (wake) => {
      for (const [state, end] of ends) {
        if ((state.lane.nextPosition ?? end) >= end) {
          ends.delete(state);
          continue;
        }
        const entry = state.lane.next(wake);
        if (!entry) return "waiting";
        purged += entry.header.count;
        this.#discard(state, entry, "purged");
        this.#review(state);
        return "more";
      }
      return "done";
    });
    return purged;
  }

  /** Applies the limits afresh, as when the disk's has moved. */
  advance(): void {
    for (const state of this.#lanes.values()) this.#review(state);
  }

  #addLane(lane: Lane): LaneState {
    const state = {
      lane,
      committed: lane.tail,
      unsavedVoids: 0,
      awaited: false,
      takenDepth: 0,
      takenBytes: 0,
    };
    this.#lanes.set(lane.name, state);
    this.#due[lane.priority]?.add(state);
    if (lane.mortal) this.#watchExpiry(state);
    return state;
  }

  #watchExpiry(state: LaneState): void {
    const sweep = (): number | undefined => {
      if (this.#lanes.get(state.lane.name) !== state) return undefined;
      let entry = state.lane.next(sweep);
      while (entry && this.#expire(state, entry)) entry = state.lane.next(sweep);
      return entry && (entry.header.expiresAt ?? Infinity);
    };
    this.#context.expiry.watch(state.lane, sweep);
  }

  /** Removes a lane's next entry if it has expired. While the reader awaits its turn, that is left to the next node. */
  #expire(state: LaneState, entry: Entry): boolean {
    if (state.awaited || !hasExpired(entry.header, this.#context.clock)) return false;
    this.#discard(state, entry, "expired");
    this.#review(state);
    return true;
  }

  #offer(state: LaneState): void {
    if (state.lane.depth === 0) return;
    this.#due[state.lane.priority]?.add(state);
    this.#reader?.();
  }

  /** Follows every change in a lane's size. */
  #review(state: LaneState): void {
    const { lane } = state;
    if (this.#lanes.get(lane.name) !== state) return;
    const { pauses, node } = this.#context;
    const { maxLaneBytes, whenFull } = this.settings;
    if (whenFull === "drop-oldest" && !state.awaited) this.#dropExcess(state);
    const full = whenFull === "hold" && pauses.isOver(lane.name, lane.bytes, maxLaneBytes);
    const short = pauses.diskReason(lane, node);
    // A shared lane's own limit never pauses it, or one site that is away would hold up all the others.
    if (lane.isShared) pauses.setFanOut(lane, this.#beyond, short);
    else pauses.set(lane.name, full ? `its lane in ${this.name} is full` : short);
    // Whether a shared lane is paused depends on its next entry, which may be another now.
    if (lane.isShared && this.#paused.size > 0) this.#offer(state);
    if (lane.depth > 0) return;
    this.#lanes.delete(lane.name);
    this.#due[lane.priority]?.delete(state);
  }

  /** What is on the line does not count, and the newest bundle always stays. */
  #dropExcess(state: LaneState): void {
    const { lane } = state;
    while (
      lane.bytes - state.takenBytes > this.settings.maxLaneBytes &&
      lane.nextPosition !== lane.tail - 1
    ) {
      const entry = lane.next(() => this.#review(state));
      if (!entry) return;
      this.#discard(state, entry, "dropped");
    }
  }

  /** Removes a lane's next entry, and sends a void in its place. */
  #discard(state: LaneState, entry: Entry, reason: Removal): void {
    const { lane } = state;
    const { header } = entry;
    lane.take(entry);
    lane.remove(entry);
    this.tally.removed(reason, header.count);
    this.#void(state, header, header.legs, reason);
  }

  #void(state: LaneState, header: Header, legs: readonly Leg[], reason: Removal): void {
    for (const leg of legs) this.voids.add(voidOf(header, leg, reason));
    state.unsavedVoids++;
    this.#context.committer.afterCommit(() => this.#voidSaved(state));
  }

  #voidSaved(state: LaneState): void {
    if (--state.unsavedVoids > 0 || !state.awaited) return;
    this.#offer(state);
    this.#context.clock.soon(() => {
      state.awaited = false;
      this.#review(state);
    });
  }

  #sum(figure: (state: LaneState) => number): number {
    let sum = 0;
    for (const state of this.#lanes.values()) sum += figure(state);
    return sum;
  }
}
