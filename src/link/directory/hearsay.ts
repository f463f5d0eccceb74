import type { Cancel, Clock } from "../../model/clock.js";
import { compareStamps } from "../../routing/directory/record.js";
import type { Stamp } from "../../routing/directory/record.js";
import type { Plan } from "../../routing/plan.js";
import type { Records } from "./records.js";

/**
 * Far above any true version, and far enough below the last that a leaf cannot use them up. The time is added to it, or
 * one lie at the limit would put all of a node's later versions beyond belief.
 */
const MAX_HEARSAY_VERSION = 2 ** 50;

/**
 * Records that a leaf says it has, and that win over those known here. After a wipe or a restore a leaf may have the
 * only copy, and its word for the contents is not taken. So the stamp alone travels on, for its node to outbid.
 * Nothing of this is stored: a leaf says it again in each new session.
 */
export class Hearsay implements Iterable<Stamp> {
  readonly #plan: Plan;
  readonly #clock: Clock;
  readonly #records: Records;
  readonly #stamps = new Map<string, Stamp>();
  readonly #listeners = new Set<(stamp: Stamp) => void>();

  constructor(plan: Plan, clock: Clock, records: Records) {
    this.#plan = plan;
    this.#clock = clock;
    this.#records = records;
    records.onChange((record) => {
      if (compareStamps(record, this.#stamps.get(record.node)) >= 0) this.#stamps.delete(record.node);
    });
  }

  /** Undefined once the record that is known here is as new. */
  get(node: string): Stamp | undefined {
    return this.#stamps.get(node);
  }

  note({ node, version, mark }: Stamp): void {
    const stamp = { node, version, mark, lapsed: false };
    const record = this.#records.get(node);
    if (version > MAX_HEARSAY_VERSION + this.#clock.wall()) return;
    // The names that a leaf makes up must take no room.
    if (!record && !this.#plan.topology.nodes.has(node)) return;
    if (compareStamps(stamp, this.#stamps.get(node) ?? record) <= 0) return;
    this.#stamps.set(node, stamp);
    for (const listener of this.#listeners) listener(stamp);
  }

  onStamp(listener: (stamp: Stamp) => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  [Symbol.iterator](): Iterator<Stamp> {
    return this.#stamps.values();
  }
}
