import { HoldRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { HoldRecord, LaneRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import type { Target } from "../../model/bundle.js";
import { laneName, parseLaneName } from "../../model/flow.js";
import type { Flow } from "../../model/flow.js";
import { MAX_HELD_LANES, MAX_TIMED_GAPS } from "../../model/limits.js";
import { PREFIX } from "../../store/keys.js";
import type { QueueContext } from "../context.js";
import type { Arrival, Entry } from "../entry.js";
import { Lane } from "../lane.js";
import { pace } from "../pace.js";
import type { Gap } from "./ledger.js";

/** The held entry with the lowest number. */
export interface Head {
  readonly lane: Lane;
  readonly entry: Entry;
  readonly number: number;
}

export interface HoldOwner {
  /** A purge has ended, or something has expired. */
  changed(): void;
  /** Takes over an entry that has been removed, and its hold on the block. */
  expired(entry: Entry): void;
}

/** Whatever is missing below `number` has been waited for since that moment. */
interface Wait {
  readonly number: number;
  readonly sinceMs: number;
}

/**
 * The messages of one flow that a strict queue holds back. They are in lanes like any others, so they take no more
 * memory than a window. Each route brings its messages in order, so a few lanes, each with rising numbers, hold
 * them all, and the next in order is at the head of one.
 */
export class Hold {
  /** `orders@hq/4/orders/ORIGIN/RUN`, with the queue of the flow in the middle. Its lanes add a serial. */
  readonly name: string;
  readonly flow: Flow;
  /** What it was last found to be waiting for. */
  gap: Gap | undefined;
  readonly #context: QueueContext;
  readonly #target: Target;
  readonly #owner: HoldOwner;
  /** With the number of the last entry that each was given. */
  readonly #lanes = new Map<Lane, number>();
  /** The earliest first, which has the lowest number. */
  #waits: Wait[] = [];
  #nextSerial = 0;
  #purges = 0;

  constructor(context: QueueContext, target: Target, flow: Flow, owner: HoldOwner) {
    this.name = `${laneName(target, flow.priority)}/${flow.queue}/${flow.origin}/${flow.run}`;
    this.flow = flow;
    this.#context = context;
    this.#target = target;
    this.#owner = owner;
  }

  get lanes(): Lane[] {
    return [...this.#lanes.keys()];
  }

  get depth(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.depth, 0);
  }

  get diskBytes(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.diskBytes, 0);
  }

  /** Nothing is released meanwhile, or it would escape. */
  get isPurging(): boolean {
    return this.#purges > 0;
  }

  /** For how long the earliest gap has been waited for. */
  get waitedMs(): number {
    const now = this.#context.clock.now();
    return now - (this.#waits[0]?.sinceMs ?? now);
  }

  /** The number below which every gap is being timed. */
  get timedUpTo(): number {
    return this.#waits.at(-1)?.number ?? 0;
  }

  /** Takes over a lane that an earlier run left. Without the hold's own record, the wait begins again. */
  restore(serial: number, lane: LaneRecord, record: HoldRecord | undefined): void {
    const now = this.#context.clock.now();
    this.#lanes.set(this.#newLane(serial, lane), Number(record?.lastNumbers[serial] ?? Infinity));
    this.#waits = (record?.waits ?? []).map(({ number, waitedMs }) => ({
      number: Number(number),
      sinceMs: now - Number(waitedMs),
    }));
  }

  add(arrival: Arrival): void {
    const number = numberOf(arrival);
    const byLast = [...this.#lanes].sort(([, a], [, b]) => a - b);
    const fitting = byLast.findLast(([, last]) => last < number);
    const [lane] = fitting ?? byLast[MAX_HELD_LANES - 1] ?? [this.#newLane(this.#nextSerial)];
    lane.append(arrival);
    this.#lanes.set(lane, number);
    this.save();
  }

  /** Undefined if it is being read: ask again from `wake`. */
  head(wake: () => void): Head | undefined {
    let head: Head | undefined;
    for (const lane of this.#lanes.keys()) {
      const entry = lane.next(wake);
      if (!entry) return undefined;
      const number = numberOf(entry);
      if (!head || number < head.number) head = { lane, entry, number };
    }
    return head;
  }

  /** Removes the head, but not its hold on the block, which passes to the caller. */
  release({ lane, entry }: Head): void {
    lane.detach(entry);
    this.gap = undefined;
    this.#shrunk(lane);
  }

  /** Begins to time the gaps below `number` that are not being timed. */
  time(number: number): void {
    if (this.#waits.length === MAX_TIMED_GAPS) this.#waits.pop();
    this.#waits.push({ number, sinceMs: this.#context.clock.now() });
    this.save();
  }

  /** The head, which has this number, cannot be released. The waits for lower ones are over. */
  stoppedAt(number: number): void {
    this.#waits = this.#waits.filter((wait) => wait.number >= number);
    if (this.#waits.length === 0) this.time(number);
  }

  /** Removes the messages that are held now, and tells `purged` of each bundle. */
  async purge(purged: (entry: Entry) => void): Promise<void> {
    const ends = new Map(this.lanes.map((lane) => [lane, lane.tail]));
    this.#purges++;
    await pace(this.#context.committer, (wake) => {
      for (const [lane, end] of ends) {
        if ((lane.nextPosition ?? end) >= end) {
          ends.delete(lane);
          continue;
        }
        const entry = lane.next(wake);
        if (!entry) return "waiting";
        lane.remove(entry);
        purged(entry);
        this.#shrunk(lane);
        return "more";
      }
      this.#purges--;
      this.#owner.changed();
      return "done";
    });
  }

  /** Saves how long it has waited too, so that a node that often restarts still gives up in the end. */
  save(): void {
    const { committer, clock } = this.#context;
    if (this.#lanes.size === 0) return committer.delete(PREFIX.hold + this.name);
    committer.put(PREFIX.hold + this.name, HoldRecordSchema, () => ({
      lastNumbers: Object.fromEntries(
        [...this.#lanes]
          .filter(([, last]) => last < Infinity)
          .map(([{ name }, last]) => [name.slice(this.name.length + 1), BigInt(last)]),
      ),
      waits: this.#waits.map(({ number, sinceMs }) => ({
        number: BigInt(number),
        waitedMs: BigInt(Math.floor(clock.now() - sinceMs)),
      })),
    }));
  }

  #newLane(serial: number, record?: LaneRecord): Lane {
    this.#nextSerial = Math.max(this.#nextSerial, serial + 1);
    const lane = new Lane(this.#context, this.#target, this.flow.priority, record, `${this.name}/${serial}`);
    lane.reaper = (expired) => {
      for (const entry of expired) {
        lane.detach(entry);
        this.#owner.expired(entry);
      }
      this.#shrunk(lane);
      this.#owner.changed();
      return [];
    };
    return lane;
  }

  #shrunk(lane: Lane): void {
    if (lane.depth > 0) return;
    this.#lanes.delete(lane);
    this.save();
  }
}

/** Undefined if it is not the name of a hold's lane. */
export function parseHeldLane(name: string): { queue: string; flow: Flow; serial: number } | undefined {
  const [, , queue, origin = "", run = "", serial] = name.split("/");
  if (queue === undefined || serial === undefined) return undefined;
  const { target, priority } = parseLaneName(name);
  const flow = { origin, run, node: target.node, queue, priority };
  return { queue: target.queue, flow, serial: Number(serial) };
}

/** An entry of a local queue has one leg. */
export function numberOf({ header }: Arrival): number {
  return header.legs[0]?.first ?? 0;
}
