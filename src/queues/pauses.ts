import type { Cancel } from "../model/clock.js";
import { laneName } from "../model/flow.js";
import { FAN_OUT } from "../model/names.js";

/** What this node asks its neighbours to hold back, and why. Named as in link.proto's Pause. */
export class Pauses implements Iterable<[lane: string, reason: string]> {
  readonly #reasons = new Map<string, string>();
  readonly #listeners = new Set<(lane: string, reason: string | undefined) => void>();
  /** By the name of a pause of fan-out, the lanes that call for it. */
  readonly #fanOutCauses = new Map<string, Set<string>>();
  readonly #lanesPausingFanOut = new Set<string>();
  /** By a lane that is paused only because another is, that other; and the same the other way round. */
  readonly #leaders = new Map<string, string>();
  readonly #followers = new Map<string, string[]>();
  /** Near the disk's limit, lanes that take up more than this are paused. */
  laneLimitBytes = Infinity;

  has(lane: string): boolean {
    return this.#reasons.has(lane);
  }

  reasonOf(lane: string): string | undefined {
    return this.#reasons.get(lane);
  }

  /** With no reason, lifts the pause. */
  set(lane: string, reason: string | undefined): void {
    if (this.#reasons.get(lane) === reason || this.#leaders.has(lane)) return;
    if (reason === undefined) this.#reasons.delete(lane);
    else this.#reasons.set(lane, reason);
    for (const listener of this.#listeners) listener(lane, reason);
    if (reason !== undefined) return;
    for (const follower of this.#followers.get(lane) ?? []) {
      this.#leaders.delete(follower);
      this.set(follower, undefined);
    }
    this.#followers.delete(lane);
  }

  /** If `leader` is paused, pauses for as long a lane that feeds it under another name, as a service's does. */
  follow(lane: string, leader: string): void {
    if (!this.has(leader) || this.has(lane)) return;
    this.set(lane, this.#reasons.get(leader));
    this.#leaders.set(lane, leader);
    const followers = this.#followers.get(leader) ?? [];
    followers.push(lane);
    this.#followers.set(leader, followers);
  }

  /** Pauses fan-out to `nodes` because of one lane. It is lifted once no lane calls for it. */
  setFanOut(
    cause: { name: string; priority: number },
    nodes: readonly string[],
    reason: string | undefined,
  ): void {
    if (this.#lanesPausingFanOut.has(cause.name) === (reason !== undefined)) return;
    toggle(this.#lanesPausingFanOut, cause.name);
    for (const node of nodes) {
      const lane = laneName({ node, queue: FAN_OUT }, cause.priority);
      const causes = toggle(this.#fanOutCauses.get(lane) ?? new Set(), cause.name);
      this.#fanOutCauses.set(lane, causes);
      if (reason !== undefined || causes.size === 0) this.set(lane, reason);
    }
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

function toggle(names: Set<string>, name: string): Set<string> {
  return names.delete(name) ? names : names.add(name);
}
