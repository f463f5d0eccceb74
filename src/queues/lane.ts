import assert from "node:assert";
import { EntryRecordSchema, LaneRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { LaneRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { laneName } from "../model/flow.js";
import { FAN_OUT } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import { partitionPoint } from "../model/sorted.js";
import { BUNDLE_OVERHEAD_BYTES } from "../store/blocks.js";
import { entryKey, PREFIX } from "../store/keys.js";
import type { QueueContext } from "./context.js";
import { bytesOf, NO_ATTEMPTS, readEntry, writeEntry } from "./entry.js";
import type { Arrival, Entry } from "./entry.js";
import type { Reaper } from "./expiry.js";
import { Positions } from "./positions.js";

/** An entry of a shared lane may have hundreds of legs, so fewer are kept in memory. */
const MAX_SHARED_WINDOW = 64;

/** How far a read goes at a time where it finds only holes. */
const MAX_READ = 4096;

/** What some lanes hold between them. Each keeps its own part up to date. */
export interface Load {
  depth: number;
  bytes: number;
  entries: number;
}

/**
 * The entries for one target at one priority, first in, first out. They are on disk, and memory holds a
 * window onto the next few. A lane has one reader, which takes entries in order and removes them in any.
 */
export class Lane {
  readonly name: string;
  readonly target: Target;
  readonly priority: number;
  /** Set by its owner, if what expires is to be swept out of it. */
  reaper: Reaper | undefined;
  readonly #context: QueueContext;
  readonly #positions: Positions;
  readonly #load: Load | undefined;
  #depth: number;
  #bytes: number;
  /** Whether any entry may have a time to live or a delay. */
  #mortal: boolean;
  #untouched: number;
  #window: Entry[] = [];
  /** Entries before this position are in the window, or taken. */
  #unread = 0;
  /** No entry from this position on has been in the window, or been asked for to fill it. */
  #unseen = 0;
  /** For each read under way, the entries that have been written since it began, or have left a hole. */
  readonly #reads = new Set<Map<number, Entry | undefined>>();
  /** Those waiting for the read under way, if there is one. */
  #reading: Set<() => void> | undefined;

  constructor(
    context: QueueContext,
    target: Target,
    priority: number,
    record?: LaneRecord,
    name = laneName(target, priority),
    load?: Load,
  ) {
    this.name = name;
    this.target = { node: target.node, queue: target.queue };
    this.priority = priority;
    this.#context = context;
    this.#positions = new Positions(record);
    this.#depth = Number(record?.depth ?? 0);
    this.#bytes = Number(record?.bytes ?? 0);
    this.#mortal = record?.mortal ?? false;
    this.#untouched = this.tail;
    this.#load = load;
    this.#addToLoad(this.#depth, this.#bytes, this.#positions.entries);
    if (this.#mortal) for (const range of this.#positions.ranges) context.expiry.of(this).noteUnknown(range);
  }

  /** Messages, taken or not. */
  get depth(): number {
    return this.#depth;
  }

  /** The bytes of their bodies. */
  get bytes(): number {
    return this.#bytes;
  }

  /** About what the lane takes up in the store. */
  get diskBytes(): number {
    return this.#bytes + this.#positions.entries * BUNDLE_OVERHEAD_BYTES;
  }

  /** The position that the next entry will get. */
  get tail(): number {
    return this.#positions.tail;
  }

  /** No entry from this position on has ever been taken. Of those that an earlier run left, that is not known. */
  get untouched(): number {
    return this.#untouched;
  }

  /** The position of the entry that `take` would give, if there is one. */
  get nextPosition(): number | undefined {
    return this.#window[0]?.position ?? this.#positions.firstFrom(this.#unread);
  }

  get hasSeveralWaiting(): boolean {
    return this.#positions.firstFrom((this.nextPosition ?? this.tail) + 1) !== undefined;
  }

  /** The entries in memory that come next. */
  get upcoming(): readonly Entry[] {
    return this.#window;
  }

  /** Whether it holds the messages of every address but a single queue. */
  get isShared(): boolean {
    return this.target.queue === FAN_OUT;
  }

  /** It may also say so of one that has left a hole, which no reader had seen. */
  holds({ position }: Pick<Entry, "position">): boolean {
    return this.#positions.has(position);
  }

  /** The first position from this one on that has an entry, taken or not, or a hole. */
  positionFrom(position: number): number | undefined {
    return this.#positions.firstFrom(position);
  }

  /** Whether the reader has yet to take an entry that the lane holds. */
  isWaiting({ position }: Entry): boolean {
    return position >= (this.nextPosition ?? Infinity);
  }

  append(arrival: Arrival): Entry {
    const { header, block, shared, arrivedAtMs, offsets, deadLetter, excused, numbered } = arrival;
    const { relay, count } = header;
    const attempts =
      arrival.attempts ?? (relay?.attempts ? new Uint8Array(count).fill(relay.attempts) : NO_ATTEMPTS);
    const entry: Entry = {
      header,
      block,
      shared,
      arrivedAtMs,
      offsets,
      deadLetter,
      position: this.tail,
      attempts,
      excused,
      numbered,
    };
    this.#noteTimes(entry);
    const allRead = !this.#reading && this.#positions.firstFrom(this.#unread) === undefined;
    if (allRead && this.#window.length < this.#windowSize) {
      this.#window.push(entry);
      this.#unread = this.#unseen = entry.position + 1;
      this.#windowResized();
    }
    if (this.#positions.entries === 0) this.#countLanes(+1);
    this.#positions.occupy(entry.position);
    this.#resize(entry, 0, entry.offsets.size);
    this.update(entry);
    return entry;
  }

  /** The next entry. If there is one and this gives undefined, it is being read: ask again from `wake`. */
  next(wake: () => void): Entry | undefined {
    if (this.#window.length > 0 || this.nextPosition === undefined) return this.#window[0];
    if (!this.#reading) this.#fillWindow();
    this.#reading?.add(wake);
    return undefined;
  }

  /** Hands the reader the entry that `next` gave. It stays on disk until it is removed. */
  take(entry: Entry): void {
    assert(this.#window.shift() === entry, "took an entry out of turn");
    this.#untouched = Math.max(this.#untouched, entry.position + 1);
    this.#windowResized();
  }

  /** All that it holds now may have left, though not by `take`. */
  touch(): void {
    this.#untouched = this.tail;
  }

  /** Offers again every entry that was taken and not removed. */
  rewind(): void {
    this.closeWindow();
    this.#unread = 0;
    this.#abandonRead();
  }

  /**
   * Moves an entry up into free positions, as far as `floor`, if the reader has never seen it. The lane's record
   * would otherwise grow with each gap that is left in the middle of a backlog. Returns the entry if it has moved.
   */
  moveUp(entry: Entry, floor: number): Entry | undefined {
    const moved = { ...entry, position: Math.max(floor, this.#unseen) };
    if (moved.position >= entry.position) return undefined;
    this.#positions.occupy(moved.position);
    this.detach(entry);
    this.#resize(moved, 0, moved.offsets.size);
    this.update(moved);
    this.#noteTimes(moved);
    return moved;
  }

  closeWindow(): void {
    this.#unread = this.#window[0]?.position ?? this.#unread;
    this.#window = [];
    this.#windowResized();
  }

  /** Saves a change to an entry, or puts a changed copy in its place. */
  update(entry: Entry): void {
    const index = this.#indexInWindow(entry);
    if (index >= 0) this.#window[index] = entry;
    for (const written of this.#reads) written.set(entry.position, entry);
    this.#context.committer.put(entryKey(this.name, entry.position), EntryRecordSchema, () =>
      writeEntry(entry),
    );
  }

  /** Removes some of an entry's messages. The entry and its hold on the block go with the last. */
  removeMessages(entry: Entry, { start, end }: Range): void {
    const before = entry.offsets.size;
    if (before === end - start) return this.remove(entry);
    entry.offsets.delete(start, end);
    this.#resize(entry, before, entry.offsets.size);
    this.update(entry);
  }

  remove(entry: Entry): void {
    this.detach(entry);
    this.#context.blocks.release(entry);
  }

  /** Removes an entry but not its hold on the block, which passes to the caller. */
  detach(entry: Entry): void {
    assert(this.holds(entry), "removed an entry twice");
    const index = this.#indexInWindow(entry);
    if (index >= 0) {
      this.#window.splice(index, 1);
      this.#windowResized();
    }
    if (entry.header.keepLatest) this.#context.latest.removed(this, entry);
    this.#vacate(entry.position);
    if (this.#positions.entries === 0) this.#countLanes(-1);
    this.#context.committer.delete(entryKey(this.name, entry.position));
    this.#resize(entry, entry.offsets.size, 0);
  }

  /** Reads up to `count` entries from a position on, taken or not, and changes nothing. */
  look(from: number, count: number, then: (entries: Entry[]) => void): void {
    const readOn = (start: number, most: number): void => {
      const positions = this.#positions.listFrom(start, most);
      this.read(positions, (entries) => {
        const next = this.#positions.firstFrom((positions.at(-1) ?? Infinity) + 1);
        if (entries.length > 0 || next === undefined) then(entries.slice(0, count));
        else readOn(next, Math.min(2 * most, MAX_READ));
      });
    };
    readOn(from, count);
  }

  /**
   * Like `look`, but a read that reaches the tail also brings all that is appended meanwhile, so a busy lane can be
   * caught up with. The entries are all those before `end`.
   */
  catchUp(from: number, count: number, then: (entries: Entry[], end: number) => void): void {
    const positions = this.#positions.listFrom(from, count);
    const last = positions[count - 1];
    const tail = this.tail;
    this.#read(positions, (entries, written) => {
      if (last !== undefined) return then(entries, last + 1);
      const appended = [...written.values()].flatMap((entry) =>
        entry && entry.position >= tail && this.holds(entry) ? entry : [],
      );
      then([...entries, ...appended], this.tail);
    });
  }

  /** Reads those of the entries at `positions` that the lane still holds by then, as they are by then. */
  read(positions: readonly number[], then: (entries: Entry[]) => void): void {
    this.#read(positions, (entries) => then(entries));
  }

  #read(
    positions: readonly number[],
    then: (entries: Entry[], written: Map<number, Entry | undefined>) => void,
  ): void {
    const keys = positions.map((position) => entryKey(this.name, position));
    const written = new Map<number, Entry | undefined>();
    this.#reads.add(written);
    this.#context.committer.read(keys, (values) => {
      this.#reads.delete(written);
      const entries: Entry[] = [];
      for (const [index, key] of keys.entries()) {
        const position = positions[index] ?? -1;
        if (!this.#positions.has(position)) continue;
        if (this.#positions.hasHoles && !(written.has(position) ? written.get(position) : values[index])) {
          this.#fillHole(position);
          continue;
        }
        const entry = written.get(position) ?? readEntry(key, values[index]);
        // Without the entry there is no telling what the lane holds. The run ends, and the next one counts afresh.
        if (!entry) throw new HopmqError("STORE_DAMAGED", `The record ${key} is damaged or missing.`);
        entries.push(entry);
      }
      then(entries, written);
    });
  }

  #noteTimes({ position, header: { expiresAt, dueAt } }: Entry): void {
    if (expiresAt === undefined && dueAt === undefined) return;
    this.#mortal = true;
    this.#context.expiry.of(this).note(position, expiresAt ?? Infinity);
  }

  /** A shared lane closes its gaps with `moveUp`, which needs them to be free. */
  #vacate(position: number): void {
    const isEarly = position >= this.#unseen && !this.isShared;
    if (this.#positions.vacate(position, isEarly))
      for (const written of this.#reads) written.set(position, undefined);
  }

  /** One that the reader has come to always goes, or it would be left behind for good. */
  #fillHole(position: number): void {
    if (position >= this.#unseen && this.#positions.isInside(position)) return;
    this.#positions.closeHole(position);
    this.#save();
  }

  #addToLoad(depth: number, bytes: number, entries: number): void {
    if (!this.#load) return;
    this.#load.depth += depth;
    this.#load.bytes += bytes;
    this.#load.entries += entries;
  }

  #fillWindow(): void {
    const waiting = new Set<() => void>();
    this.#reading = waiting;
    const positions = this.#positions.listFrom(this.#unread, this.#windowSize);
    this.#unseen = Math.max(this.#unseen, (positions.at(-1) ?? -1) + 1);
    this.read(positions, (entries) => {
      if (this.#reading !== waiting) return;
      this.#reading = undefined;
      this.#window = entries;
      this.#unread = (entries.at(-1)?.position ?? this.#unread - 1) + 1;
      this.#windowResized();
      for (const wake of waiting) wake();
    });
  }

  /** What that read brings may be out of date. */
  #abandonRead(): void {
    const waiting = this.#reading;
    this.#reading = undefined;
    for (const wake of waiting ?? []) this.#context.clock.soon(wake);
  }

  #indexInWindow({ position }: Entry): number {
    const index = partitionPoint(this.#window, (entry) => entry.position < position);
    return this.#window[index]?.position === position ? index : -1;
  }

  get #windowSize(): number {
    const { share } = this.#context.windows;
    return this.isShared ? Math.min(share, MAX_SHARED_WINDOW) : share;
  }

  #windowResized(): void {
    this.#context.windows.resized(this, this.#window.length);
  }

  #countLanes(by: number): void {
    this.#context.totals.lanes += by;
    this.#context.totals.save();
  }

  #resize({ header }: Entry, before: number, after: number): void {
    const bytes = bytesOf(header, after) - bytesOf(header, before);
    this.#depth += after - before;
    this.#bytes += bytes;
    this.#addToLoad(after - before, bytes, Math.sign(after) - Math.sign(before));
    this.#save();
  }

  #save(): void {
    const key = PREFIX.lane + this.name;
    if (this.#positions.entries === 0) return this.#context.committer.delete(key);
    this.#context.committer.put(key, LaneRecordSchema, () => ({
      depth: BigInt(this.#depth),
      bytes: BigInt(this.#bytes),
      mortal: this.#mortal,
      ...this.#positions.record,
    }));
  }
}
