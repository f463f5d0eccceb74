import type { LaneRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Target } from "../model/bundle.js";
import { laneName } from "../model/flow.js";
import { Alarm } from "./alarm.js";
import type { QueueContext } from "./context.js";
import type { Arrival } from "./entry.js";
import { Lane } from "./lane.js";
import type { Load } from "./lane.js";
import { pace } from "./pace.js";
import type { Progress } from "./pace.js";
import { READING, Shelf } from "./shelf.js";

/** The messages that are due from `start` on, for `width` milliseconds. */
interface Slot {
  readonly start: number;
  readonly width: number;
  readonly shelf: Shelf;
}

/** The narrowest slot, and so how late a message may be. Each width is this many times the one before. */
const NARROWEST_MS = 8;
const WIDENING = 32;

/** Sorting goes on all the time, a commit at a time. So what falls due has a job of its own, which need not wait for that. */
const JOBS = ["release", "sort"] as const;
type Job = (typeof JOBS)[number];

/** A delivery waits for the commit that is being filled. */
const STEPS_PER_COMMIT = 32;

/** While messages keep falling due, their blocks are read one or two of these ahead, so none waits for the disk. */
const PREFETCH_MS = 64;

export const TIMETABLE = "due";

/**
 * The messages of one queue that wait for a time: those that were sent with a delay, and those that are to be retried.
 *
 * It is a timing wheel of lanes. The further off a message is, the wider its slot, so there are a few hundred at most.
 * A wide slot is sorted into narrower ones a whole width ahead of its start, and the narrowest are released at their
 * end. Nothing is searched for, and neither memory nor a start grows with the number of messages.
 */
export class Timetable {
  readonly load: Load = { depth: 0, bytes: 0, entries: 0 };
  readonly #context: QueueContext;
  readonly #target: Target;
  readonly #release: (arrival: Arrival) => void;
  readonly #slots = new Map<string, Slot>();
  readonly #alarm: Alarm;
  readonly #running = new Set<Job>();
  #prefetchedUntil = -Infinity;

  constructor(context: QueueContext, target: Target, release: (arrival: Arrival) => void) {
    this.#context = context;
    this.#target = target;
    this.#release = release;
    this.#alarm = new Alarm(context.clock, () => this.#work());
  }

  /** The widest first, which is the way that messages move. */
  get shelves(): Shelf[] {
    const slots = [...this.#slots.values()].sort((a, b) => b.width - a.width || a.start - b.start);
    return slots.map(({ shelf }) => shelf);
  }

  /** Takes over a slot that an earlier run left. `name` is what follows TIMETABLE in its lane's name. */
  restore([start, width]: readonly string[], record: LaneRecord): void {
    this.#slotOf(parseInt(start ?? "", 16), parseInt(width ?? "", 16), record);
  }

  add(arrival: Arrival, dueAt: number): void {
    const distance = dueAt - this.#context.clock.now();
    let width = NARROWEST_MS;
    while (2 * width * WIDENING < distance) width *= WIDENING;
    const { lane } = this.#slotOf(dueAt - (dueAt % width), width).shelf;
    lane.append(arrival);
    if (width > NARROWEST_MS) lane.closeWindow();
  }

  #slotOf(start: number, width: number, record?: LaneRecord): Slot {
    const hex = (number: number): string => Math.round(number).toString(16).padStart(13, "0");
    const name = `${laneName(this.#target, 0)}/${TIMETABLE}/${hex(start)}/${hex(width)}`;
    const known = this.#slots.get(name);
    if (known) return known;
    const lane = new Lane(this.#context, this.#target, 0, record, name, this.load);
    const removed = (): void => {
      if (lane.depth === 0) this.#slots.delete(name);
    };
    const slot = { start, width, shelf: new Shelf(lane, this.#context.blocks, removed) };
    this.#slots.set(name, slot);
    this.#alarm.set(ripeAt(slot));
    return slot;
  }

  #work(): void {
    this.#prefetch();
    for (const job of JOBS) {
      if (this.#running.has(job)) continue;
      this.#running.add(job);
      void pace(this.#context.committer, (wake) => this.#step(job, wake), STEPS_PER_COMMIT);
    }
  }

  #prefetch(): void {
    const { clock, blocks } = this.#context;
    const now = clock.now();
    const from = Math.max(this.#prefetchedUntil, now);
    if (from > now + PREFETCH_MS) return;
    const until = now + 2 * PREFETCH_MS;
    this.#prefetchedUntil = until;
    const soon = [...this.#slots.values()].filter(({ start }) => start >= from && start < until);
    blocks.cache.prefetch(soon.flatMap(({ shelf }) => shelf.lane.upcoming));
  }

  /** Either job keeps to the earliest slot, so that after a stop messages still come in the order of their times. */
  #step(job: Job, wake: () => void): Progress {
    const now = this.#context.clock.now();
    let [first, nextAt]: [Slot | undefined, number] = [undefined, Infinity];
    for (const slot of this.#slots.values()) {
      if (ripeAt(slot) > now) nextAt = Math.min(nextAt, ripeAt(slot));
      else if (slot.start < (first?.start ?? Infinity)) first = slot;
    }
    this.#alarm.set(nextAt);
    const open = job === "sort" || first?.width === NARROWEST_MS ? first?.shelf.oldest(wake) : undefined;
    if (open === READING) return "waiting";
    const offsets = open?.waiting.rangeFrom(0);
    if (!open || !offsets) {
      this.#running.delete(job);
      return "done";
    }
    open.shelf.take(open, offsets);
    const arrival = open.shelf.extract(open, offsets);
    const { dueAt = 0 } = arrival.header;
    if (dueAt > now) this.add(arrival, dueAt);
    else this.#release(arrival);
    return "more";
  }
}

function ripeAt({ start, width }: Slot): number {
  return width === NARROWEST_MS ? start + width : start - width;
}
