import type { LaneRecord, QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { formatTarget, hasExpired } from "../model/bundle.js";
import type { Bundle, Target } from "../model/bundle.js";
import { coalesce } from "../model/clock.js";
import type { Expression } from "../model/expression.js";
import { laneName } from "../model/flow.js";
import { MAX_PRIORITY } from "../model/limits.js";
import { DEAD_LETTERS, FAN_OUT, isReservedQueue } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import { BUNDLE_OVERHEAD_BYTES } from "../store/blocks.js";
import type { QueueSettings } from "../topology/topology.js";
import { Consumer } from "./consumer.js";
import type { DeliverySink } from "./consumer.js";
import type { QueueContext } from "./context.js";
import { Dealer } from "./dealer.js";
import { bytesOf } from "./entry.js";
import type { Arrival, Entry, Reason } from "./entry.js";
import { Fates } from "./fates.js";
import type { FatesParts } from "./fates.js";
import type { Lane } from "./lane.js";
import type { Hold } from "./ledger/hold.js";
import { withQueueTimes } from "./lifetime.js";
import { Selection } from "./selection.js";
import { endOfEqualAttempts, READING } from "./shelf.js";
import type { OpenEntry, Shelf } from "./shelf.js";
import { Shelves } from "./shelves.js";
import { sift } from "./sift.js";
import type { Visit } from "./sift.js";
import { Tally } from "./tally.js";

/** Messages that are waiting, and that may be taken out in the tick in which they were looked at. */
export interface Foremost {
  readonly bundle: Bundle;
  /** How often they have been delivered. */
  readonly attempts: number;
  readonly remove: () => void;
  readonly deadLetter: (reason: Reason) => void;
  /** Keeps them for this queue's own consumers, and passes over them until those may be served. */
  readonly setAside: () => void;
}

/** Whoever looks after the queue of a service or a name. */
export interface Steward {
  /** Whether its consumers are the ones to have its messages now. */
  mayDeliver(queue: LocalQueue): boolean;
  changed(queue: LocalQueue): void;
}

/** A queue that consumers read. It puts together where its messages are, who gets them, and its limits. */
export class LocalQueue {
  readonly kind = "local";
  readonly target: Target;
  /** `orders@mq3` */
  readonly name: string;
  readonly settings: QueueSettings;
  readonly tally: Tally;
  readonly shelves: Shelves;
  readonly fates: Fates;
  readonly dealer: Dealer;
  /** By flow, what strict order holds back. It is no part of `depth`, `bytes` or `lanes`, so fills no limit. */
  readonly holds = new Map<string, Hold>();
  steward: Steward | undefined;
  readonly #context: QueueContext;
  readonly #advanceSoon: () => void;
  #suspensions = 0;
  /** Whether the disk had a limit for lanes when they were last looked at. */
  #rationed = false;
  readonly #setAside: { open: OpenEntry; offsets: Range }[] = [];

  constructor(
    context: QueueContext,
    queue: string,
    settings: QueueSettings,
    bin: FatesParts["bin"],
    record?: QueueRecord,
  ) {
    const target = { node: context.node, queue };
    const name = formatTarget(target);
    const tally = new Tally(context.committer, queue, record);
    const shelves = new Shelves(context, target, {
      shelved: (level, entry) => this.#shelved(level, entry),
      reap: (shelf, expired) => this.#reap(shelf, expired),
      advance: this.advance,
    });
    const fates = new Fates({ context, target, name, settings, tally, shelves, bin });
    this.target = target;
    this.name = name;
    this.settings = settings;
    this.tally = tally;
    this.shelves = shelves;
    this.fates = fates;
    this.dealer = new Dealer({
      context,
      settings,
      shelves,
      fates,
      heedsKeys: !isReservedQueue(queue),
      wake: this.advance,
    });
    this.#context = context;
    this.#advanceSoon = coalesce(context.clock, this.advance);
  }

  /** Those whose messages wait for nothing but a consumer. */
  get lanes(): Lane[] {
    return this.shelves.levels.map(({ lane }) => lane);
  }

  get depth(): number {
    return this.shelves.total("depth");
  }

  get bytes(): number {
    return this.shelves.total("bytes");
  }

  /** Messages that are held back. */
  get held(): number {
    return [...this.holds.values()].reduce((sum, hold) => sum + hold.depth, 0);
  }

  /** Messages that consumers hold. */
  get inFlight(): number {
    return this.#setAside.reduce(
      (held, { offsets }) => held - (offsets.end - offsets.start),
      this.dealer.lent.depth,
    );
  }

  get consumers(): number {
    return this.dealer.consumers.size;
  }

  /** Messages that `foremost` could give. */
  get waiting(): number {
    return this.dealer.waiting;
  }

  /** Takes over a lane that an earlier run left. */
  restore(lane: string, record: LaneRecord): void {
    this.shelves.restore(lane, record);
  }

  /** With a `dueAt` that is still to come, the messages wait in the timetable until then. */
  append(arrival: Arrival): void {
    const { clock, reports, logbook } = this.#context;
    const { header, offsets, deadLetter } = arrival;
    if (deadLetter) reports.note("dead-lettered", header, offsets, this.name, deadLetter.code);
    this.tally.entered += offsets.size;
    logbook.note(header, offsets, { event: "queued", queue: this.name, detail: deadLetter?.code });
    this.shelves.append(withQueueTimes(arrival, this.settings.maxAgeMs, clock));
    this.advance();
  }

  /** Removes those of an entry's messages that no consumer holds. Returns whether any is left. */
  supersede(lane: Lane, older: Entry): boolean {
    const open = this.shelves.levels.find((level) => level.lane === lane)?.open(older);
    if (!open) return true;
    const isLeft = open.waiting.size < open.entry.offsets.size;
    this.fates.discard(open, "superseded");
    open.shelf.close(open);
    // Advancing now could remove the entries that the caller has read and has yet to come to.
    this.#advanceSoon();
    return isLeft;
  }

  /** With a `filter`, the consumer gets only the messages that pass it. */
  attach(sink: DeliverySink, filter?: Expression): Consumer {
    const { clock } = this.#context;
    const selection = filter && new Selection(filter, clock);
    const consumer = new Consumer(sink, this.advance, {
      clock,
      leaseMs: this.settings.leaseMs,
      selection,
      suspend: this.#suspend,
    });
    this.dealer.consumers.add(consumer);
    return consumer;
  }

  /** What the consumer holds is delivered again. Messages from the tag `firstUnseen` on never reached it. */
  detach(consumer: Consumer, firstUnseen = Infinity): void {
    this.dealer.consumers.delete(consumer);
    consumer.release(firstUnseen);
    this.advance();
  }

  /** The oldest waiting messages, whatever their keys. If there are some and this is undefined, ask again from `wake`. */
  foremost(wake: () => void): Foremost | undefined {
    const { shelves, fates, dealer } = this;
    for (const shelf of [...shelves.keys.shelves, ...shelves.levels]) {
      for (let open = shelf.oldest(wake); open; open = shelf.oldest(wake)) {
        if (open === READING) return undefined;
        const block = fates.expire(open) ? undefined : dealer.blockOf(open, wake);
        const range = open.waiting.rangeFrom(0);
        if (!range) continue;
        const offsets = { start: range.start, end: endOfEqualAttempts(open.entry, range) };
        return block && this.#offer(open, block, offsets);
      }
    }
    return undefined;
  }

  /** Visits every entry that has waiting messages, due or not. `fates` has what can be done with them. */
  sift(visit: Visit, isDone?: () => boolean): Promise<void> {
    this.#restoreSetAside(() => true);
    const visitAndAdvance: Visit = (open, wake) => {
      const isDealtWith = visit(open, wake);
      if (isDealtWith) this.advance();
      return isDealtWith;
    };
    return sift(this.#context.committer, this.shelves.all, visitAndAdvance, isDone);
  }

  /** Removes the messages that are waiting or held back now, and says how many that was. */
  async purge(): Promise<number> {
    let purged = 0;
    const holds = Array.from(this.holds.values(), (hold) =>
      hold.purge(({ header, offsets }) => {
        purged += offsets.size;
        this.tally.removed("purged", offsets.size);
        this.#context.logbook.note(header, offsets, { event: "purged", queue: this.name });
        this.advance();
      }),
    );
    await this.sift((open) => {
      purged += this.fates.discard(open, "purged");
      return true;
    });
    await Promise.all(holds);
    return purged;
  }

  /** Does whatever has become possible or necessary: delivering, dropping, pausing. */
  readonly advance = (): void => {
    if (this.#suspensions > 0) return;
    if (this.steward?.mayDeliver(this) !== false) {
      if (this.#setAside.length > 0) this.#restoreSetAside(() => true);
      this.dealer.deal();
    }
    if (this.settings.whenFull === "drop-oldest") this.#dropExcess();
    this.#reviewPauses();
    this.steward?.changed(this);
  };

  readonly #suspend = (): (() => void) => {
    this.#suspensions++;
    return () => {
      this.#suspensions--;
      this.advance();
    };
  };

  #offer(open: OpenEntry, block: Uint8Array, offsets: Range): Foremost {
    return {
      bundle: this.dealer.excerpt(open, block, offsets),
      attempts: open.entry.attempts[offsets.start] ?? 0,
      remove: () => {
        open.shelf.take(open, offsets);
        this.fates.passOn(open, offsets);
        this.advance();
      },
      deadLetter: (reason) => {
        open.shelf.take(open, offsets);
        this.fates.reject(open, offsets, DEAD_LETTERS, reason);
        this.advance();
      },
      setAside: () => {
        this.dealer.lend(open, offsets);
        this.#setAside.push({ open, offsets });
      },
    };
  }

  #shelved(level: Shelf, entry: Entry): void {
    if (entry.header.keepLatest) this.#context.latest.added(this, level.lane, entry);
  }

  /** Returns the entries of which consumers hold some messages. */
  #reap(shelf: Shelf, expired: readonly Entry[]): Entry[] {
    this.#restoreSetAside(({ header }) => hasExpired(header, this.#context.clock));
    const lent = expired.filter((entry) => {
      const open = shelf.open(entry);
      const isLent = open.waiting.size < open.entry.offsets.size;
      this.fates.expire(open);
      shelf.close(open);
      return isLent;
    });
    this.advance();
    return lent;
  }

  #restoreSetAside(isDue: (entry: Entry) => boolean): void {
    for (const aside of this.#setAside.splice(0)) {
      if (isDue(aside.open.entry)) this.dealer.putBack(aside.open, aside.offsets);
      else this.#setAside.push(aside);
    }
  }

  /**
   * Drops from the lowest priority first, and last what waits for a time. Messages that consumers hold do not count,
   * and the last one stays.
   */
  #dropExcess(): void {
    const { maxDepth, maxBytes } = this.settings;
    const { shelves, dealer } = this;
    for (;;) {
      const spare = this.depth - dealer.lent.depth;
      const excessBytes = this.bytes - Math.ceil(dealer.lent.bytes) - maxBytes;
      if ((spare <= maxDepth && excessBytes <= 0) || spare <= 1) return;
      const open = this.#oldestOn(shelves.levels.toReversed()) ?? this.#oldestOn(shelves.all);
      if (!open || open === READING) return;
      const count = Math.max(
        spare - maxDepth,
        Math.floor(excessBytes / Math.max(1, bytesOf(open.entry.header, 1))),
        1,
      );
      this.fates.discard(open, "dropped", Math.min(count, spare - 1));
    }
  }

  #oldestOn(shelves: readonly Shelf[]): ReturnType<Shelf["oldest"]> {
    for (const shelf of shelves) {
      const open = shelf.oldest(this.advance);
      if (open) return open;
    }
    return undefined;
  }

  #reviewPauses(): void {
    const { pauses } = this.#context;
    const { maxDepth, maxBytes, whenFull } = this.settings;
    const full =
      whenFull === "hold" &&
      (pauses.isOver(this.name, this.depth, maxDepth) || pauses.isOver(this.name, this.bytes, maxBytes));
    const short = this.#reviewDisk();
    pauses.set(this.name, full ? `${this.name} is full` : short);
  }

  /** Pauses the lanes that take too much disk. Returns why the whole queue has to be paused, if it has. */
  #reviewDisk(): string | undefined {
    const { pauses, node } = this.#context;
    if (!this.#rationed && pauses.laneLimitBytes === Infinity) return undefined;
    this.#rationed = pauses.laneLimitBytes < Infinity;
    const { levels, timetable, keys } = this.shelves;
    for (let priority = 0; priority <= MAX_PRIORITY; priority++) {
      const diskBytes = levels.reduce(
        (sum, { lane }) => sum + (lane.priority === priority ? lane.diskBytes : 0),
        0,
      );
      const lane = { name: laneName(this.target, priority), priority, diskBytes };
      const reason = diskBytes > 0 ? pauses.diskReason(lane, node) : undefined;
      pauses.set(lane.name, reason);
      pauses.setFanOut(lane, [node], reason);
    }
    const diskBytes = [timetable, keys].reduce(
      (sum, { load }) => sum + load.bytes + load.entries * BUNDLE_OVERHEAD_BYTES,
      0,
    );
    let short = diskBytes > 0 ? pauses.diskReason({ name: this.name, diskBytes }, node) : undefined;
    for (const hold of this.holds.values()) {
      const { queue, priority } = hold.flow;
      const reason = pauses.diskReason(hold, node);
      if (queue === FAN_OUT) pauses.setFanOut({ name: hold.name, priority }, [node], reason);
      else short ??= reason;
    }
    return short;
  }
}
