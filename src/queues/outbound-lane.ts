import assert from "node:assert";
import { formatTarget, hasExpired } from "../model/bundle.js";
import type { Header, Leg } from "../model/bundle.js";
import { DEAD_LETTERED, voidOf } from "../model/flow.js";
import type { Removal, Void } from "../model/flow.js";
import { Ranges } from "../model/ranges.js";
import type { LinkSettings } from "../topology/topology.js";
import type { QueueContext } from "./context.js";
import { deadLetterOf } from "./entry.js";
import type { Arrival, Entry } from "./entry.js";
import type { Lane } from "./lane.js";
import { legsNotCovered } from "./latest.js";
import type { Superseding } from "./latest.js";
import { expiredIn } from "./lifetime.js";
import type { Event } from "./logbook-page.js";
import type { Tally } from "./tally.js";

/**
 * What expires in the middle of a lane leaves a gap, which is a range in a void and then in its destination's ledger.
 * Beyond this many, the rest expires when its turn comes.
 */
const MAX_GAPS = 1024;

const DROPS_AT_ONCE = 64;

/** What a lane needs of the transmit queue that it is in. */
export interface Outlet {
  readonly name: string;
  readonly settings: Pick<LinkSettings, "maxLaneBytes" | "whenFull">;
  readonly tally: Tally;
  sendVoid(removed: Void): void;
  /** Where messages go that expire on their way to this queue, unless they are dropped. */
  binFor(leg: Leg): { append(arrival: Arrival): void } | undefined;
  /** The lane may have something to send. */
  offer(outbound: OutboundLane): void;
  resized(outbound: OutboundLane): void;
}

/**
 * A lane that leads to another node, and all that can happen to what waits in it. It is in one transmit queue at
 * a time, and takes whatever is under way with it to the next.
 */
export class OutboundLane implements Superseding {
  readonly lane: Lane;
  readonly #context: QueueContext;
  readonly #target: string;
  #outlet: Outlet;
  /** Entries before this position would come back after a crash, with the same numbers. Only they may leave. */
  #safe: number;
  /**
   * Removals that are not yet on disk. Nothing leaves meanwhile: a crash would bring the removed back, and they
   * would arrive after what is newer.
   */
  #unsavedVoids = 0;
  /** The reader is waiting for those. No more are made until it has had its turn, or it might never get one. */
  #awaited = false;
  /** The last entry whose large body set out. */
  #spared: Entry | undefined;
  #lookingBehind = false;
  /** The positions of what has expired ahead of its turn. */
  #gaps: Ranges | undefined;
  #hasLeftSome = false;
  #takenDepth = 0;
  #takenBytes = 0;

  constructor(context: QueueContext, lane: Lane, outlet: Outlet) {
    this.lane = lane;
    this.#context = context;
    this.#target = formatTarget(lane.target);
    this.#outlet = outlet;
    this.#safe = lane.tail;
    lane.reaper = (expired) => this.#reap(expired);
  }

  /** Messages on the line. */
  get inFlight(): number {
    return this.#takenDepth;
  }

  /** Whether there is a next entry, and it may leave. */
  get hasNext(): boolean {
    return (this.lane.nextPosition ?? Infinity) < this.#safe;
  }

  /** Unless it `mayLeaveEarly`, and all before it may leave, it waits for its commit. */
  append(arrival: Arrival, mayLeaveEarly: boolean): void {
    const entry = this.lane.append(arrival);
    const { keepLatest, large } = entry.header;
    this.#note("queued", entry);
    this.#context.passing.entry?.(entry.header);
    const release = (): void => {
      this.#safe = entry.position + 1;
      this.#outlet.offer(this);
      // Any sooner, and in a steady stream each publication would be superseded before it could leave.
      if (keepLatest) this.#context.latest.added(this, this.lane, entry);
    };
    if (mayLeaveEarly && entry.position === this.#safe && !keepLatest && !large) release();
    else this.#context.committer.afterCommit(release);
    this.review();
  }

  /** Whether the reader may take the next entry. If not, the lane is offered again once it may. */
  claimTurn(): boolean {
    this.#awaited ||= this.#unsavedVoids > 0;
    return this.#unsavedVoids === 0;
  }

  /** Keeps an entry from being superseded or dropped, or in a steady stream no large body would ever get across. */
  spare(entry: Entry): void {
    this.#spared = entry;
  }

  take(entry: Entry): void {
    this.lane.take(entry);
    this.#takenDepth += entry.header.count;
    this.#takenBytes += entry.header.bodyBytes;
  }

  /** This one is on disk elsewhere. After a rewind, it may have been dropped or purged meanwhile. */
  remove(entry: Entry, event: Event, detail?: string): void {
    if (!this.lane.holds(entry)) return;
    this.#note(event, entry, detail);
    this.#detach(entry);
    this.#context.blocks.release(entry);
    this.review();
  }

  /** All that was on the line waits again, in this `outlet`. */
  rewind(outlet: Outlet): void {
    this.#outlet = outlet;
    this.#spared = undefined;
    if (this.#takenDepth > 0) this.lane.rewind();
    this.#takenDepth = this.#takenBytes = 0;
    outlet.offer(this);
    this.review();
  }

  /**
   * Keeps only these of an entry's legs, whether or not it is on the line. With none, its hold on the block passes
   * to the caller. Otherwise it may move up as far as `floor`. Returns the first position after it that is free.
   * It is for the caller to `review` the lane.
   */
  narrow(entry: Entry, legs: readonly Leg[], floor: number): number {
    if (legs.length === 0) {
      this.#note("rerouted", entry);
      this.#detach(entry);
      return floor;
    }
    const narrowed = { ...entry, header: { ...entry.header, legs } };
    if (legs.length < entry.header.legs.length) this.lane.update(narrowed);
    const moved = entry.position < this.#safe && this.lane.moveUp(narrowed, floor);
    if (moved) this.#context.passing.entry?.(moved.header);
    if (moved && moved.header.keepLatest) this.#context.latest.added(this, this.lane, moved);
    return (moved || entry).position + 1;
  }

  /** Voids those of a waiting entry's legs that the `newer` ones replace. Returns whether any is left. */
  supersede(lane: Lane, older: Entry, newer: readonly Leg[]): boolean {
    if (this.#awaited || !lane.isWaiting(older) || older.position === this.#spared?.position) return true;
    const left = legsNotCovered(older.header.legs, newer);
    const superseded = older.header.legs.filter((leg) => !left.has(leg));
    if (superseded.length === 0) return true;
    this.#void(older.header, superseded, "superseded");
    if (left.size > 0) {
      lane.update({ ...older, header: { ...older.header, legs: [...left] } });
      return true;
    }
    lane.remove(older);
    this.#note("superseded", older);
    this.#outlet.tally.removed("superseded", older.header.count);
    this.review();
    return false;
  }

  /** Takes back an entry that has never been sent. Its hold on the block passes to the caller. */
  recall(entry: Entry): void {
    assert(entry.position >= this.lane.untouched, "recalled an entry that may have been sent");
    this.lane.detach(entry);
    this.#note("reassigned", entry);
    this.#outlet.tally.removed("reassigned", entry.header.count);
    this.#void(entry.header, entry.header.legs, "reassigned");
    this.review();
  }

  /** Removes the next entry if it has expired. While the reader awaits its turn, that is left to the next node. */
  expire(entry: Entry): boolean {
    if (this.#awaited || !hasExpired(entry.header, this.#context.clock)) return false;
    this.#bury(entry);
    this.review();
    return true;
  }

  /** Removes the next entry, and sends a void in its place. */
  discard(entry: Entry, reason: Removal): void {
    this.#discard(entry, reason);
    this.review();
  }

  /** Likewise for any entry that is not on the line. */
  withdraw(entry: Entry, reason: Removal): void {
    this.#withdraw(entry, reason);
    this.review();
  }

  /** Follows every change in the lane's size. */
  review(): void {
    if (this.#outlet.settings.whenFull === "drop-oldest" && !this.#awaited) this.#dropExcess();
    this.#outlet.resized(this);
  }

  #detach(entry: Entry): void {
    if (!this.lane.isWaiting(entry)) {
      this.#takenDepth -= entry.header.count;
      this.#takenBytes -= entry.header.bodyBytes;
    }
    this.lane.detach(entry);
  }

  /** Returns those that may be on the line, or must stay until the reader has had its turn. */
  #reap(expired: readonly Entry[]): Entry[] {
    const { lane } = this;
    const later = expired.filter((entry) => this.#awaited || !lane.isWaiting(entry));
    for (const entry of expired) {
      if (!later.includes(entry) && this.#mayMakeGap(entry)) this.#bury(entry);
    }
    this.review();
    if (this.#hasLeftSome) this.#expireForemost();
    return later;
  }

  /** Notes the gap if so. */
  #mayMakeGap({ position }: Entry): boolean {
    const next = this.lane.nextPosition ?? position;
    const gaps = (this.#gaps ??= new Ranges());
    gaps.delete(0, next);
    if (position === next) return true;
    const isAllowed = gaps.pieces < MAX_GAPS || gaps.has(position - 1) || gaps.has(position + 1);
    if (isAllowed) gaps.add(position);
    this.#hasLeftSome ||= !isAllowed;
    return isAllowed;
  }

  readonly #expireForemost = (): void => {
    let entry = this.lane.next(this.#expireForemost);
    while (entry && this.expire(entry)) entry = this.lane.next(this.#expireForemost);
  };

  #bury(entry: Entry): void {
    const { header, offsets } = entry;
    const [leg] = header.legs;
    const bin = leg && !this.lane.isShared ? this.#outlet.binFor(leg) : undefined;
    this.#context.reports.note("expired", header, offsets, this.#outlet.name);
    if (!bin) return this.#withdraw(entry, "expired");
    this.lane.detach(entry);
    this.#note("expired", entry);
    this.#void(header, header.legs, DEAD_LETTERED);
    bin.append(deadLetterOf(entry, this.lane.target, expiredIn(this.#outlet.name)));
  }

  /** What is on the line does not count, and the newest bundle always stays. */
  #dropExcess(): void {
    const { lane } = this;
    while (this.#hasExcess) {
      if (this.#isSparing) return this.#dropBehindSpared();
      const entry = lane.next(() => this.review());
      if (!entry) return;
      this.#discard(entry, "dropped");
    }
  }

  #dropBehindSpared(): void {
    const { lane } = this;
    if (this.#lookingBehind) return;
    this.#lookingBehind = true;
    lane.look((lane.nextPosition ?? 0) + 1, DROPS_AT_ONCE, (entries) => {
      this.#lookingBehind = false;
      const { depth } = lane;
      for (const entry of entries.slice(0, -1)) {
        if (this.#isSparing && this.#hasExcess && !this.#awaited) this.#withdraw(entry, "dropped");
      }
      if (lane.depth < depth || !this.#isSparing) this.review();
    });
  }

  get #isSparing(): boolean {
    return this.#spared !== undefined && this.#spared.position === this.lane.nextPosition;
  }

  get #hasExcess(): boolean {
    const leavingBytes = this.#takenBytes + ((this.#isSparing && this.#spared?.header.bodyBytes) || 0);
    return this.lane.bytes - leavingBytes > this.#outlet.settings.maxLaneBytes && this.lane.hasSeveralWaiting;
  }

  #discard(entry: Entry, reason: Removal): void {
    this.lane.take(entry);
    this.#withdraw(entry, reason);
  }

  #withdraw(entry: Entry, reason: Removal): void {
    const { header } = entry;
    this.lane.remove(entry);
    this.#note(reason, entry);
    this.#outlet.tally.removed(reason, header.count);
    this.#void(header, header.legs, reason);
  }

  #note(event: Event, { header, offsets }: Entry, detail?: string): void {
    const happening = { event, queue: this.#outlet.name, lane: this.#target, detail };
    this.#context.logbook.note(header, offsets, happening);
  }

  #void(header: Header, legs: readonly Leg[], reason: Removal | typeof DEAD_LETTERED): void {
    for (const leg of legs) this.#outlet.sendVoid(voidOf(header, leg, reason));
    this.#unsavedVoids++;
    this.#context.committer.afterCommit(() => this.#voidSaved());
  }

  #voidSaved(): void {
    if (--this.#unsavedVoids > 0 || !this.#awaited) return;
    this.#outlet.offer(this);
    this.#context.clock.soon(() => {
      this.#awaited = false;
      this.review();
    });
  }
}
