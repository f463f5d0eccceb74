import type { Canvass } from "../../link/directory/canvass.js";
import type { OwnBindings } from "../../link/host.js";
import type { Hearsay } from "../../link/directory/hearsay.js";
import type { Keepsake } from "../../link/directory/keepsakes.js";
import type { Records } from "../../link/directory/records.js";
import { Verdicts } from "../../link/directory/verdicts.js";
import { coalesce } from "../../model/clock.js";
import type { Cancel, Clock } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { Random } from "../../model/random.js";
import { plural } from "../../model/text.js";
import { MAX_NUMBER } from "../../model/wire.js";
import type { Queues } from "../../queues/queues.js";
import { hasSeen } from "../../routing/directory/binding-set.js";
import type { Change } from "../../routing/directory/binding-set.js";
import { descriptionOffers } from "../../routing/description.js";
import { byOfferKey, sameOffers } from "../../routing/directory/offers.js";
import type { Offers } from "../../routing/directory/offers.js";
import type { Plan } from "../../routing/plan.js";
import type { NodeRecord } from "../../routing/directory/record.js";
import type { Committer } from "../../store/committer.js";
import type { DurableBindings, Edition } from "./durable-bindings.js";
import type { LocalBinding, LocalBindings } from "./local-bindings.js";

export interface AnnouncerParts {
  readonly plan: Plan;
  readonly clock: Clock;
  readonly committer: Committer;
  readonly random: Random;
  readonly log: Log;
  readonly queues: Queues;
  readonly records: Records;
  readonly hearsay: Hearsay;
  readonly canvass: Canvass;
  readonly local: LocalBindings;
  readonly durable: DurableBindings;
}

/** The bindings and the verdicts at one moment. */
interface Announcement {
  readonly offers: Offers;
  readonly edition: Edition;
  readonly live: readonly LocalBinding[];
  /** Those who wait for it to be learned. */
  readonly waiters: readonly (() => void)[];
}

/** An announcement looks at every binding, so a node that has many gathers more changes into each. */
const GATHERING_MS_PER_BINDING = 0.05;

/** Two nodes of one name would otherwise outbid each other's records as fast as their links allow. */
const RETORT_MS = 1000;

const ENQUIRY_MS = 1000;

/** Keeps this node's record, and the copy of its bindings that its neighbours keep, up to date. */
export class Announcer implements OwnBindings {
  readonly verdicts: Verdicts;
  readonly #parts: AnnouncerParts;
  readonly #mark: number;
  readonly #listeners = new Set<() => void>();
  readonly #learnedLive = new WeakSet<LocalBinding>();
  readonly #waiters = new Set<() => void>();
  /** What neighbours may be told of. It is on disk. */
  #announced: Edition;
  #issued: NodeRecord | undefined;
  #declaredAreLearned: boolean;
  #enquired = false;
  #due = false;
  #retortedAt = -Infinity;

  constructor(parts: AnnouncerParts) {
    this.#parts = parts;
    this.#mark = Math.floor(parts.random() * 2 ** 32);
    const announceSoon = coalesce(parts.clock, () => this.#announceOnceSaved());
    this.verdicts = new Verdicts(parts.plan, parts.records, announceSoon);
    parts.records.onChange((record) => {
      if (record.node === parts.plan.node && record !== this.#issued) this.#retort();
    });
    parts.hearsay.onStamp(({ node }) => {
      if (node === parts.plan.node) this.#retort();
    });
    const { topology, settings } = parts.plan;
    this.#declaredAreLearned = topology.routing === "static" || settings.subscriptions.length === 0;
    this.#announced = parts.durable.edition;
    this.#announce(this.#draft());
  }

  get latest(): Change | undefined {
    return this.#announced.history.at(-1);
  }

  hasSeen(change: Change): boolean {
    return hasSeen(this.#announced.history, change);
  }

  encode(): Uint8Array {
    return this.#announced.encode();
  }

  adopt({ contents }: Keepsake, announced: () => void): void {
    const { committer, durable, queues, log } = this.#parts;
    try {
      const adopted = durable.adopt(contents);
      for (const { queue } of adopted) if (queue !== "") queues.provide(queue);
      const regained = plural(adopted.length, "binding");
      if (adopted.length > 0)
        log.warn({}, `The store was wiped or restored. A neighbour gave back ${regained}.`);
    } catch (error) {
      if (!(error instanceof HopmqError)) throw error;
      // To refuse it would only bring it back, and keep the link down for good.
      log.error({ code: error.code }, "A neighbour's copy of this node's subscriptions cannot be read.");
    }
    this.#announceOnceSaved();
    committer.afterCommit(announced);
  }

  onKeepsake(listener: () => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Whether a publication at any node of the network would reach it now. */
  isLearned(binding: LocalBinding): boolean {
    if (binding.source === "live") return this.#learnedLive.has(binding);
    return binding.source === "topology" ? this.#declaredAreLearned : this.#parts.durable.isLearned(binding);
  }

  /** `listener` is called once the next announcement has reached every node. */
  whenLearned(listener: () => void): Cancel {
    this.#waiters.add(listener);
    return () => void this.#waiters.delete(listener);
  }

  /**
   * Begins to find out whether the declared bindings are learned, and waits a little for the answer. That is left until
   * somebody wants to know: were every node to ask as it starts, each change in a growing network would repeat all
   * their questions on every link.
   */
  enquire(): Promise<void> {
    if (this.#declaredAreLearned || this.#enquired) return Promise.resolve();
    this.#enquired = true;
    this.changed();
    return new Promise((resolve) => {
      this.whenLearned(resolve);
      this.#parts.clock.after(ENQUIRY_MS, resolve);
    });
  }

  /** The bindings have changed. */
  changed(delayMs = this.#parts.local.added * GATHERING_MS_PER_BINDING): void {
    if (this.#due) return;
    this.#due = true;
    this.#parts.clock.after(delayMs, () => {
      this.#due = false;
      this.#announceOnceSaved();
    });
  }

  /** A record of ours that we did not just issue has won: one from before a wipe, or one that has lapsed. */
  #retort(): void {
    const now = this.#parts.clock.now();
    this.changed(Math.max(0, this.#retortedAt + RETORT_MS - now));
    this.#retortedAt = now;
  }

  /** A neighbour that kept a change which a crash then undid would give it back, even after its removal. */
  #announceOnceSaved(): void {
    const draft = this.#draft();
    this.#parts.committer.afterCommit(() => this.#announce(draft));
  }

  #draft(): Announcement {
    const { plan, local, durable } = this.#parts;
    const live = [...local].filter(({ source }) => source === "live");
    const facts = [...this.verdicts.offers, ...(plan.description ? descriptionOffers(plan.description) : [])];
    return {
      offers: new Map([...local.offers, ...byOfferKey(facts)]),
      edition: durable.edition,
      live,
      waiters: [...this.#waiters],
    };
  }

  #announce({ offers, edition, live, waiters }: Announcement): void {
    const { plan, records, hearsay, canvass, durable } = this.#parts;
    const { node } = plan;
    this.#announced = edition;
    const known = records.get(node);
    const rival = hearsay.get(node);
    if (rival || (known ? !sameOffers(known.offers, offers) : offers.size > 0)) {
      const next = ((rival ?? known)?.version ?? 0) + 1;
      // Whatever a neighbour has made up, the record must be one that can be read back.
      const version = Math.min(next, MAX_NUMBER);
      this.#issued = { node, version, mark: this.#mark, lapsed: false, offers };
      records.take([this.#issued]);
    }
    for (const listener of this.#listeners) listener();
    const { allLearned } = durable;
    if (allLearned && waiters.length === 0 && live.every((binding) => this.isLearned(binding))) return;
    const learned = (): void => {
      this.#declaredAreLearned = true;
      if (!allLearned) durable.learned(edition.history);
      for (const binding of live) this.#learnedLive.add(binding);
      for (const waiter of waiters) if (this.#waiters.delete(waiter)) waiter();
    };
    const record = records.get(node);
    if (record) canvass.ask(record, learned);
    else learned();
  }
}
