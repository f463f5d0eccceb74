import type { Cancel } from "../model/clock.js";

/** What this node asks its neighbours to hold back, and why. Named as in link.proto's Pause. */
export class Pauses implements Iterable<[lane: string, reason: string]> {
  readonly #reasons = new Map<string, string>();
  readonly #listeners = new Set<(lane: string, reason: string | undefined) => void>();
  /** Near the disk's limit, lanes that take up more than this are paused. */
  laneLimitBytes = Infinity;

  has(lane: string): boolean {
    return this.#reasons.has(lane);
  }

  /** With no reason, lifts the pause. */
  set(lane: string, reason: string | undefined): void {
    if (this.#reasons.get(lane) === reason) return;
    if (reason === undefined) this.#reasons.delete(lane);
    else this.#reasons.set(lane, reason);
    for (const listener of this.#listeners) listener(lane, reason);
  }

  onChange(listener: (lane: string, reason: string | undefined) => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Whether `size` calls for a pause. One is lifted only well below the limit, or it would flap. */
  isOver(lane: string, size: number, limit: number): boolean {
    return size >= limit || (size > limit * 0.9 && this.has(lane));
  }

  /** Why the disk calls for a pause of this lane, if it does. */
  diskReason(lane: { name: string; diskBytes: number }, node: string): string | undefined {
    return this.isOver(lane.name, lane.diskBytes, this.laneLimitBytes)
      ? `${node} is short of disk`
      : undefined;
  }

  [Symbol.iterator](): Iterator<[string, string]> {
    return this.#reasons[Symbol.iterator]();
  }
}
