import type { LaneRecord, QueueRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { formatTarget, hasExpired, MAX_COUNTED_ATTEMPTS } from "../model/bundle.js";
import type { Bundle, Target } from "../model/bundle.js";
import type { Removal } from "../model/flow.js";
import { FAN_OUT } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import { plural } from "../model/text.js";
import { DAMAGED } from "../store/block-cache.js";
import type { QueueSettings } from "../topology/topology.js";
import { Consumer } from "./consumer.js";
import type { DeliverySink, Verdict } from "./consumer.js";
import type { QueueContext } from "./context.js";
import { bytesOf, describeMessages } from "./entry.js";
import type { Arrival, Entry } from "./entry.js";
import type { Hold } from "./hold.js";
import { Lane } from "./lane.js";
import { pace } from "./pace.js";
import { Tally } from "./tally.js";
import { WaitingMessages } from "./waiting-messages.js";
import type { OpenEntry } from "./waiting-messages.js";

/** Messages that are waiting, and that may be taken out in the tick in which they were looked at. */
export interface Foremost {
  readonly bundle: Bundle;
  /** How often they have been delivered. */
  readonly attempts: number;
  readonly remove: () => void;
  /** Keeps them for the next consumer, and passes over them until it comes. */
  readonly setAside: () => void;
}

/** Whoever looks after the queue of a service or a name. */
export interface Steward {
  /** Whether its consumers are the ones to have its messages now. */
  mayDeliver(queue: LocalQueue): boolean;
  changed(queue: LocalQueue): void;
}

/** A queue that consumers read: a lane for each priority in use, and the consumers that compete for them. */
export class LocalQueue {
  readonly kind = "local";
  readonly target: Target;
  /** `orders@mq3` */
  readonly name: string;
  readonly settings: QueueSettings;
  readonly tally: Tally;
  /** By flow, what strict order holds back. It is no part of `depth`, `bytes` or `lanes`, so fills no limit. */
  readonly holds = new Map<string, Hold>();
  steward: Steward | undefined;
  readonly #context: QueueContext;
  /** Highest priority first. */
  #levels: WaitingMessages[] = [];
  /** The next to be served comes first. */
  readonly #consumers = new Set<Consumer>();
  #leased = 0;
  #leasedBytes = 0;
  /** Whether the disk had a limit for lanes when the holds were last looked at. */
  #rationed = false;
  readonly #setAside: { level: WaitingMessages; open: OpenEntry; offsets: Range }[] = [];

  constructor(context: QueueContext, queue: string, settings: QueueSettings, record?: QueueRecord) {
    this.target = { node: context.node, queue };
    this.name = formatTarget(this.target);
    this.settings = settings;
    this.tally = new Tally(context.committer, queue, record);
    this.#context = context;
  }

  get lanes(): Lane[] {
    return this.#levels.map((level) => level.lane);
  }

  get depth(): number {
    return this.#levels.reduce((sum, { lane }) => sum + lane.depth, 0);
  }

  get bytes(): number {
    return this.#levels.reduce((sum, { lane }) => sum + lane.bytes, 0);
  }

  /** Messages that are held back. */
  get held(): number {
    return [...this.holds.values()].reduce((sum, hold) => sum + hold.depth, 0);
  }

  /** Messages that consumers hold. */
  get inFlight(): number {
    return this.#leased;
  }

  get consumers(): number {
    return this.#consumers.size;
  }

  /** Messages that the next consumer could be given. */
  get waiting(): number {
    return this.depth - this.#leased;
  }

  /** Takes over a lane that an earlier run left. */
  restore(priority: number, record: LaneRecord): void {
    this.#addLevel(new Lane(this.#context, this.target, priority, record));
  }

  append(arrival: Arrival): void {
    const { priority } = arrival.header;
    const level =
      this.#levels.find(({ lane }) => lane.priority === priority) ??
      this.#addLevel(new Lane(this.#context, this.target, priority));
    const entry = level.lane.append(arrival);
    if (entry.header.expiresAt !== undefined) this.#watchExpiry(level);
    if (entry.header.keepLatest) this.#context.latest.added(this, level.lane, entry);
    this.advance();
  }

  /** Removes those of an entry's messages that no consumer holds. Returns whether any is left. */
  supersede(lane: Lane, older: Entry): boolean {
    const open = this.#levels.find((level) => level.lane === lane)?.withdraw(older);
    if (!open) return true;
    this.tally.removed("superseded", open.waiting.size);
    for (const offsets of open.waiting.take(Infinity)) lane.removeMessages(open.entry, offsets);
    this.advance();
    return lane.holds(older);
  }

  attach(sink: DeliverySink): Consumer {
    const consumer = new Consumer(sink, this.advance);
    this.#consumers.add(consumer);
    this.#restoreSetAside(() => true);
    return consumer;
  }

  /** The messages that would be delivered next. If there are some and this is undefined, ask again from `wake`. */
  foremost(wake: () => void): Foremost | undefined {
    const next = this.#next(wake);
    if (!next) return undefined;
    const { level, open, block } = next;
    const offsets = level.front(open, Infinity);
    const take = (): void => void level.take(open, Infinity);
    return {
      bundle: level.excerpt(open, block, offsets),
      attempts: open.entry.attempts[offsets.start] ?? 0,
      remove: () => {
        take();
        open.lane.removeMessages(open.entry, offsets);
        this.advance();
      },
      setAside: () => {
        take();
        this.#countLeased(open, offsets, +1);
        this.#setAside.push({ level, open, offsets });
      },
    };
  }

  /** What the consumer holds is delivered again. Messages from the tag `firstUnseen` on never reached it. */
  detach(consumer: Consumer, firstUnseen = Infinity): void {
    this.#consumers.delete(consumer);
    consumer.release(firstUnseen);
    this.advance();
  }

  /** Removes the messages that are waiting or held back now, and says how many that was. */
  async purge(): Promise<number> {
    this.#restoreSetAside(() => true);
    const ends = new Map(this.#levels.map((level) => [level, level.lane.tail]));
    let purged = 0;
    const holds = Array.from(this.holds.values(), (hold) =>
      hold.purge((count) => {
        purged += count;
        this.tally.removed("purged", count);
        this.advance();
      }),
    );
    await pace(this.#context.committer, (wake) => {
      for (const [level, end] of ends) {
        const open = level.oldest(wake);
        if (!open && !level.isEmpty) return "waiting";
        if (!open || open.entry.position >= end) {
          ends.delete(level);
          continue;
        }
        purged += this.#discard(level, open, Infinity, "purged");
        this.advance();
        return "more";
      }
      return "done";
    });
    await Promise.all(holds);
    return purged;
  }

  /** Does whatever has become possible or necessary: delivering, dropping, pausing. */
  readonly advance = (): void => {
    if (this.steward?.mayDeliver(this) !== false) this.#dispatch();
    if (this.settings.whenFull === "drop-oldest") this.#dropExcess();
    this.#reviewPauses();
    this.#levels = this.#levels.filter(({ lane }) => lane.depth > 0);
    this.steward?.changed(this);
  };

  #addLevel(lane: Lane): WaitingMessages {
    const level = new WaitingMessages(lane);
    this.#levels = [...this.#levels, level].sort((a, b) => b.lane.priority - a.lane.priority);
    if (lane.mortal) this.#watchExpiry(level);
    return level;
  }

  #watchExpiry(level: WaitingMessages): void {
    const { clock, expiry } = this.#context;
    const sweep = (): number | undefined => {
      this.#restoreSetAside(({ header }) => hasExpired(header, clock));
      let open = level.oldest(sweep);
      for (; open && hasExpired(open.entry.header, clock); open = level.oldest(sweep))
        this.#discard(level, open, Infinity, "expired");
      this.advance();
      return open && (open.entry.header.expiresAt ?? Infinity);
    };
    expiry.watch(level.lane, sweep);
  }

  #restoreSetAside(isDue: (entry: Entry) => boolean): void {
    for (const aside of this.#setAside.splice(0)) {
      if (isDue(aside.open.entry)) this.#settle(aside.level, aside.open, aside.offsets, "retry");
      else this.#setAside.push(aside);
    }
  }

  /** The entry to deliver from, past any that have expired or are damaged. */
  #next(wake: () => void): { level: WaitingMessages; open: OpenEntry; block: Uint8Array } | undefined {
    const { blocks, clock, damage } = this.#context;
    for (;;) {
      const level = this.#levels.find(({ isEmpty }) => !isEmpty);
      const open = level?.oldest(wake);
      if (!level || !open) return undefined;
      if (hasExpired(open.entry.header, clock)) {
        this.#discard(level, open, Infinity, "expired");
        continue;
      }
      const block = blocks.cache.get(open.entry, open.lane.upcoming, wake);
      if (block !== DAMAGED) return block && { level, open, block };
      const lost = plural(this.#discard(level, open, Infinity, "lost"), "message");
      damage.report(
        `The block of ${describeMessages(open.entry.header)} is damaged: ${this.name} has lost ${lost}.`,
      );
    }
  }

  #dispatch(): void {
    const ready = this.waiting > 0 ? [...this.#consumers].filter((consumer) => consumer.room > 0) : [];
    const fairShare = Math.ceil(this.waiting / ready.length);
    for (const consumer of ready) {
      if (!this.#serve(consumer, fairShare)) return;
    }
    // What those with little room could not take is shared among the others.
    if (ready.length > 1) this.#dispatch();
  }

  /** False if there is nothing more to deliver for now. */
  #serve(consumer: Consumer, most: number): boolean {
    for (let left = most; left > 0 && consumer.room > 0;) {
      const next = this.#next(this.advance);
      if (!next) return false;
      const { level, open, block } = next;
      const offsets = level.take(open, Math.min(left, consumer.room));
      left -= offsets.end - offsets.start;
      // The attempt goes to disk before the delivery leaves, so a repeat is marked even after a crash.
      const attempt = this.#countAttempt(open, offsets, +1);
      this.#countLeased(open, offsets, +1);
      const delivery = {
        bundle: level.excerpt(open, block, offsets),
        attempt,
        deadLetter: open.entry.deadLetter,
      };
      consumer.deliver(delivery, offsets, (settled, verdict) => this.#settle(level, open, settled, verdict));
      this.#consumers.delete(consumer);
      this.#consumers.add(consumer);
    }
    return true;
  }

  #settle(level: WaitingMessages, open: OpenEntry, offsets: Range, verdict: Verdict): void {
    this.#countLeased(open, offsets, -1);
    if (verdict === "acknowledged") return open.lane.removeMessages(open.entry, offsets);
    if (verdict === "unseen") this.#countAttempt(open, offsets, -1);
    level.putBack(open, offsets);
  }

  #countAttempt({ lane, entry }: OpenEntry, { start, end }: Range, by: number): number {
    if (entry.attempts.length === 0) entry.attempts = new Uint8Array(entry.header.count);
    const attempt = Math.min(MAX_COUNTED_ATTEMPTS, (entry.attempts[start] ?? 0) + by);
    entry.attempts.fill(attempt, start, end);
    lane.update(entry);
    return attempt;
  }

  #countLeased({ entry }: OpenEntry, { start, end }: Range, sign: number): void {
    this.#leased += sign * (end - start);
    const bytes = (entry.header.bodyBytes * (end - start)) / entry.header.count;
    this.#leasedBytes = this.#leased === 0 ? 0 : this.#leasedBytes + sign * bytes;
  }

  /** Drops from the lowest priority first. Messages that consumers hold do not count, and the last one stays. */
  #dropExcess(): void {
    const { maxDepth, maxBytes } = this.settings;
    for (;;) {
      const excessBytes = this.bytes - Math.ceil(this.#leasedBytes) - maxBytes;
      const excess = this.waiting - maxDepth;
      if ((excess <= 0 && excessBytes <= 0) || this.waiting <= 1) return;
      const level = this.#levels.findLast(({ isEmpty }) => !isEmpty);
      const open = level?.oldest(this.advance);
      if (!level || !open) return;
      const count = Math.max(excess, Math.floor(excessBytes / Math.max(1, bytesOf(open.entry.header, 1))), 1);
      this.#discard(level, open, Math.min(count, this.waiting - 1), "dropped");
    }
  }

  /** Removes up to `most` of the oldest entry's waiting messages, and says how many that was. */
  #discard(level: WaitingMessages, open: OpenEntry, most: number, reason: Removal): number {
    let count = 0;
    while (count < most && open.waiting.size > 0) {
      const offsets = level.take(open, most - count);
      open.lane.removeMessages(open.entry, offsets);
      count += offsets.end - offsets.start;
    }
    this.tally.removed(reason, count);
    return count;
  }

  #reviewPauses(): void {
    const { pauses, node } = this.#context;
    const { maxDepth, maxBytes, whenFull } = this.settings;
    const full =
      whenFull === "hold" &&
      (pauses.isOver(this.name, this.depth, maxDepth) || pauses.isOver(this.name, this.bytes, maxBytes));
    const short = this.#reviewHolds();
    pauses.set(this.name, full ? `${this.name} is full` : short);
    for (const { lane } of this.#levels) {
      const reason = pauses.diskReason(lane, node);
      pauses.set(lane.name, reason);
      pauses.setFanOut(lane, [node], reason);
    }
  }

  /** What is held back does take disk. Returns why that calls for a pause of this queue, if it does. */
  #reviewHolds(): string | undefined {
    const { pauses, node } = this.#context;
    if (!this.#rationed && pauses.laneLimitBytes === Infinity) return undefined;
    this.#rationed = pauses.laneLimitBytes < Infinity;
    let short: string | undefined;
    for (const hold of this.holds.values()) {
      const { queue, priority } = hold.flow;
      const reason = pauses.diskReason(hold, node);
      if (queue === FAN_OUT) pauses.setFanOut({ name: hold.name, priority }, [node], reason);
      else short ??= reason;
    }
    return short;
  }
}
