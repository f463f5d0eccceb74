import type { Canvass } from "../link/canvass.js";
import type { OwnBindings } from "../link/host.js";
import type { Keepsake } from "../link/keepsakes.js";
import type { Records } from "../link/records.js";
import type { Cancel, Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { Random } from "../model/random.js";
import { plural } from "../model/text.js";
import type { Queues } from "../queues/queues.js";
import { hasSeen } from "../routing/binding-set.js";
import type { Change } from "../routing/binding-set.js";
import { sameOffers } from "../routing/offers.js";
import type { NodeRecord } from "../routing/record.js";
import type { DurableBindings } from "./durable-bindings.js";
import type { LocalBindings } from "./local-bindings.js";

export interface AnnouncerParts {
  readonly node: string;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly queues: Queues;
  readonly records: Records;
  readonly canvass: Canvass;
  readonly local: LocalBindings;
  readonly durable: DurableBindings;
}

/** An announcement looks at every binding, so a node that has many gathers more changes into each. */
const GATHERING_MS_PER_BINDING = 0.05;

/** Two nodes of one name would otherwise outbid each other's records as fast as their links allow. */
const RETORT_MS = 1000;

/** Keeps this node's record, and the copy of its bindings that its neighbours keep, in step with its bindings. */
export class Announcer implements OwnBindings {
  readonly #parts: AnnouncerParts;
  readonly #mark: number;
  readonly #listeners = new Set<() => void>();
  #issued: NodeRecord | undefined;
  #due = false;
  #retortedAt = -Infinity;

  constructor(parts: AnnouncerParts) {
    this.#parts = parts;
    this.#mark = Math.floor(parts.random() * 2 ** 32);
    parts.records.onChange((record) => {
      if (record.node === parts.node && record !== this.#issued) this.#retort();
    });
    this.#announce();
  }

  get latest(): Change | undefined {
    return this.#due ? undefined : this.#parts.durable.history.at(-1);
  }

  hasSeen(change: Change): boolean {
    return hasSeen(this.#parts.durable.history, change);
  }

  encode(): Uint8Array {
    return this.#parts.durable.encode();
  }

  adopt({ contents }: Keepsake): void {
    const { durable, queues, log } = this.#parts;
    try {
      const adopted = durable.adopt(contents);
      for (const { queue } of adopted) queues.provide(queue);
      const regained = plural(adopted.length, "binding");
      if (adopted.length > 0)
        log.warn({}, `The store was wiped or restored. A neighbour gave back ${regained}.`);
    } catch (error) {
      if (!(error instanceof HopmqError)) throw error;
      // To refuse it would only bring it back, and keep the link down for good.
      log.error({ code: error.code }, "A neighbour's copy of this node's subscriptions cannot be read.");
    }
    this.#announce();
  }

  onKeepsake(listener: () => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** The bindings have changed. */
  changed(delayMs = this.#parts.local.added * GATHERING_MS_PER_BINDING): void {
    if (this.#due) return;
    this.#due = true;
    this.#parts.clock.after(delayMs, () => {
      this.#due = false;
      this.#announce();
    });
  }

  /** A record of ours that we did not just issue has won: one from before a wipe, or one that has lapsed. */
  #retort(): void {
    const now = this.#parts.clock.now();
    this.changed(Math.max(0, this.#retortedAt + RETORT_MS - now));
    this.#retortedAt = now;
  }

  #announce(): void {
    const { node, records, canvass, local, durable } = this.#parts;
    const { offers } = local;
    const known = records.get(node);
    if (known ? !sameOffers(known.offers, offers) : offers.size > 0) {
      this.#issued = { node, version: (known?.version ?? 0) + 1, mark: this.#mark, lapsed: false, offers };
      records.take(this.#issued);
    }
    for (const listener of this.#listeners) listener();
    if (durable.allLearned) return;
    const { history } = durable;
    const record = records.get(node);
    if (record) canvass.ask(record, () => durable.learned(history));
    else durable.learned(history);
  }
}
