import type { LaneRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Target } from "../model/bundle.js";
import { laneName, parseLaneName } from "../model/flow.js";
import type { QueueContext } from "./context.js";
import type { Arrival, Entry } from "./entry.js";
import { Lane } from "./lane.js";
import type { Load } from "./lane.js";
import { KEY_LANE, OrderKeys } from "./order-keys.js";
import { Shelf } from "./shelf.js";
import type { ShelfReaper } from "./shelf.js";
import { Timetable, TIMETABLE } from "./timetable.js";

/** Ends the name of the lane of a priority's retries that are due. */
const AGAIN = "again";

export interface ShelvesOwner {
  /** A level has been given an entry. */
  shelved(level: Shelf, entry: Entry): void;
  /** The timetable needs none: nothing waits there for longer than it lives. */
  readonly reap: ShelfReaper;
  /** There may be something new to deliver. */
  readonly advance: () => void;
}

/** Where the messages of one local queue are. */
export class Shelves {
  readonly timetable: Timetable;
  readonly keys: OrderKeys;
  readonly #context: QueueContext;
  readonly #target: Target;
  readonly #owner: ShelvesOwner;
  readonly #load: Load = { depth: 0, bytes: 0, entries: 0 };
  #levels: readonly Shelf[] = [];

  constructor(context: QueueContext, target: Target, owner: ShelvesOwner) {
    this.#context = context;
    this.#target = target;
    this.#owner = owner;
    this.keys = new OrderKeys(context, target, owner.advance, owner.reap);
    this.timetable = new Timetable(context, target, (arrival) => {
      this.append(arrival);
      owner.advance();
    });
  }

  /** What may be delivered, in turn: higher priorities first, and of each its retries before what is new. */
  get levels(): readonly Shelf[] {
    return this.#levels;
  }

  get all(): Shelf[] {
    return [...this.timetable.shelves, ...this.keys.shelves, ...this.#levels];
  }

  total(measure: keyof Load): number {
    return this.#load[measure] + this.timetable.load[measure] + this.keys.load[measure];
  }

  /** Takes over a lane that an earlier run left. */
  restore(name: string, record: LaneRecord): void {
    const { priority } = parseLaneName(name);
    const [kind, ...rest] = name.split("/").slice(2);
    if (kind === TIMETABLE) this.timetable.restore(rest, record);
    else if (kind === KEY_LANE) this.keys.restore(priority, rest.join(), record);
    else this.#addLevel(name, priority, record);
  }

  append(arrival: Arrival): void {
    const { header, excused = 0 } = arrival;
    const { dueAt, priority } = header;
    if (dueAt !== undefined && dueAt > this.#context.clock.now()) return this.timetable.add(arrival, dueAt);
    const isRetry = dueAt !== undefined && excused > 0;
    const name = laneName(this.#target, priority) + (isRetry ? `/${AGAIN}` : "");
    const level = this.#levels.find(({ lane }) => lane.name === name) ?? this.#addLevel(name, priority);
    const due = dueAt === undefined ? arrival : { ...arrival, header: { ...header, dueAt: undefined } };
    this.#owner.shelved(level, level.lane.append(due));
  }

  #addLevel(name: string, priority: number, record?: LaneRecord): Shelf {
    const lane = new Lane(this.#context, this.#target, priority, record, name, this.#load);
    const level = new Shelf(lane, this.#context.blocks, () => {
      if (lane.depth === 0) this.#levels = this.#levels.filter((other) => other !== level);
    });
    lane.reaper = (expired) => this.#owner.reap(level, expired);
    // Of the two lanes of a priority, that of the retries has the longer name.
    this.#levels = [...this.#levels, level].sort(
      ({ lane: a }, { lane: b }) => b.priority - a.priority || b.name.length - a.name.length,
    );
    return level;
  }
}
