import { hasExpired } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import type { Range } from "../model/ranges.js";
import type { Committer } from "../store/committer.js";
import type { Totals } from "../store/totals.js";
import { Deadlines } from "./deadlines.js";
import type { Entry } from "./entry.js";
import type { Lane } from "./lane.js";

/** Removes entries of a lane that have expired and have just been read. Returns those to bring again in a while. */
export type Reaper = (expired: readonly Entry[]) => readonly Entry[];

interface Watched {
  readonly deadlines: Deadlines;
  /** What is left of the stretch that is being swept. */
  unswept?: Range | undefined;
}

const SWEEP_MS = 1000;
const ENTRIES_AT_ONCE = 256;

/** Entries that one sweep may read in vain. However lifetimes are mixed, sweeping then takes little of the node. */
const MAX_IN_VAIN = 4096;

/** How often the steady time is saved, which bounds what a step of the wall clock can add to it. */
const KEEP_TIME_MS = 60_000;

/**
 * Sweeps the lanes that hold messages with a time to live, reading only where something is due to expire. It keeps
 * depths and disks honest, and reports prompt: what has expired is never delivered, swept or not.
 */
export class Expiry {
  readonly #clock: Clock;
  readonly #committer: Committer;
  readonly #totals: Totals;
  /** The next in turn comes first. */
  readonly #lanes = new Map<Lane, Watched>();
  /** Whether a sweep is under way, or waits for its time. */
  #running = false;
  #savedAt: number;
  #inVain = 0;

  constructor(clock: Clock, committer: Committer, totals: Totals) {
    this.#clock = clock;
    this.#committer = committer;
    this.#totals = totals;
    this.#savedAt = clock.now();
  }

  /** The deadlines of a lane whose entries go by the steady time. It is swept by its `reaper` until it is empty. */
  of(lane: Lane): Deadlines {
    const watched = this.#lanes.get(lane) ?? { deadlines: new Deadlines(() => lane.positionFrom(0) ?? 0) };
    this.#lanes.set(lane, watched);
    if (!this.#running) this.#clock.after(SWEEP_MS, () => this.#begin());
    this.#running = true;
    return watched.deadlines;
  }

  #begin(): void {
    const now = this.#clock.now();
    const due = new Map<Lane, Watched>();
    for (const [lane, watched] of this.#lanes) {
      if (lane.depth === 0) this.#lanes.delete(lane);
      else if (lane.reaper && (watched.unswept || watched.deadlines.soonest <= now)) due.set(lane, watched);
    }
    if (this.#lanes.size > 0 && now - this.#savedAt >= KEEP_TIME_MS) {
      this.#savedAt = now;
      this.#totals.save();
    }
    this.#inVain = 0;
    this.#sweep(due, now);
  }

  /** Lanes take turns. The sweep ends after a while even if it is not done, to let in lanes that have become due. */
  #sweep(due: Map<Lane, Watched>, begunAt: number): void {
    if (this.#clock.now() - begunAt >= SWEEP_MS || this.#inVain >= MAX_IN_VAIN) due.clear();
    for (const [lane, watched] of due) {
      const stretch = this.#nextStretch(lane, watched, begunAt);
      due.delete(lane);
      if (!stretch) continue;
      due.set(lane, watched);
      if (this.#lanes.delete(lane)) this.#lanes.set(lane, watched);
      return this.#read(lane, watched, stretch, () => this.#sweep(due, begunAt));
    }
    const restMs = SWEEP_MS - (this.#clock.now() - begunAt);
    this.#running = this.#lanes.size > 0;
    if (this.#running) this.#clock.after(restMs, () => this.#begin());
  }

  /** It begins with a position that the lane has. */
  #nextStretch(lane: Lane, watched: Watched, now: number): Range | undefined {
    let stretch = watched.unswept ?? watched.deadlines.takeDue(now);
    watched.unswept = undefined;
    for (; stretch; stretch = watched.deadlines.takeDue(now)) {
      const start = lane.positionFrom(stretch.start) ?? Infinity;
      if (start < stretch.end) return { start, end: stretch.end };
    }
    return undefined;
  }

  #read(lane: Lane, watched: Watched, { start, end }: Range, then: () => void): void {
    const length = Math.min(ENTRIES_AT_ONCE, end - start);
    if (start + length < end) watched.unswept = { start: start + length, end };
    const positions = Array.from({ length }, (_, index) => start + index).filter((position) =>
      lane.holds({ position }),
    );
    lane.read(positions, (entries) => {
      const expired: Entry[] = [];
      for (const entry of entries) {
        if (hasExpired(entry.header, this.#clock)) expired.push(entry);
        else watched.deadlines.note(entry.position, entry.header.expiresAt ?? Infinity);
      }
      const spared = expired.length > 0 ? (lane.reaper?.(expired) ?? []) : [];
      for (const { position } of spared) watched.deadlines.note(position, this.#clock.now() + SWEEP_MS);
      this.#inVain += positions.length - expired.length + spared.length;
      // Waiting for the disk bounds the batch.
      if (expired.length > 0) this.#committer.afterCommit(then);
      else then();
    });
  }
}
