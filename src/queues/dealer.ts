import { decodeBlock, excerpt, openBlock } from "../model/block.js";
import type { Messages } from "../model/block.js";
import type { Bundle } from "../model/bundle.js";
import { MAX_ATTEMPTS, MAX_BLOCKED_MESSAGES } from "../model/limits.js";
import type { Range } from "../model/ranges.js";
import { DAMAGED } from "../store/block-cache.js";
import type { QueueSettings } from "../topology/topology.js";
import { Alarm } from "./alarm.js";
import type { Consumer, Verdict } from "./consumer.js";
import type { QueueContext } from "./context.js";
import type { Fates } from "./fates.js";
import { keysOf } from "./order-keys.js";
import { endOfEqualAttempts, READING } from "./shelf.js";
import type { OpenEntry, Shelf } from "./shelf.js";
import type { Shelves } from "./shelves.js";
import { Standstill } from "./standstill.js";

export interface DealerParts {
  readonly context: QueueContext;
  readonly settings: QueueSettings;
  readonly shelves: Shelves;
  readonly fates: Fates;
  /** Whether order keys hold messages back. They do not for a watch, or among dead letters. */
  readonly heedsKeys: boolean;
  /** Asks for `deal` to be called again. */
  readonly wake: () => void;
}

/** One consumer being served. */
interface Turn {
  readonly consumer: Consumer;
  /** How many more it is to get. */
  left: number;
  /** How many have been passed over because their keys are busy, or they wait in their places for a retry. */
  blocked: number;
  /** Of the level that it has come to, for as long as only their keys have held messages up. */
  standstill?: Standstill | undefined;
}

/** A turn ends early to wait for a read, or for the consumer to be done with a suspect. */
type Outcome = "go on" | "wait";

/**
 * A consumer that crashes on one message loses all that it had fetched ahead too. So messages that have been abandoned
 * this often, or have one attempt left, go one at a time: only the guilty one then runs out of attempts.
 */
const SUSPECT_AFTER = 4;

/** Deals a local queue's messages out to its consumers, and acts on their verdicts. */
export class Dealer {
  /** The next to be served comes first. */
  readonly consumers = new Set<Consumer>();
  /** Messages that have been taken from their shelves and are still there, and their bytes. */
  readonly lent = { depth: 0, bytes: 0 };
  readonly #parts: DealerParts;
  readonly #alarm: Alarm;
  readonly #keys = new WeakMap<OpenEntry, readonly string[]>();
  readonly #standstills = new WeakMap<Shelf, Standstill>();
  readonly #wellFormed = new WeakSet<OpenEntry>();
  /** The block last opened: a consumer with a small prefetch comes back to it for each message. */
  #opened: WeakRef<{ readonly block: Uint8Array; readonly messages: Messages }> | undefined;
  #isClosed = false;

  constructor(parts: DealerParts) {
    this.#parts = parts;
    this.#alarm = new Alarm(parts.context.clock, parts.wake);
  }

  /** Messages that are not lent, and are not in the timetable. */
  get waiting(): number {
    const { shelves } = this.#parts;
    return shelves.total("depth") - shelves.timetable.load.depth - this.lent.depth;
  }

  /** Deals no more in this run, and asks for what consumers have fetched ahead. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const consumer of this.consumers) consumer.recall();
  }

  deal(): void {
    if (this.#isClosed) return;
    let ready = this.waiting > 0 ? [...this.consumers].filter(({ room }) => room > 0) : [];
    // What those with little room or few wants could not take is shared among the others.
    while (ready.length > 0 && this.waiting > 0) {
      const share = Math.ceil(this.waiting / ready.length);
      let isSpent = false;
      ready = ready.filter((consumer) => {
        if (this.waiting === 0 || (isSpent && !consumer.selection)) return false;
        const turn = { consumer, left: Math.min(share, consumer.room), blocked: 0 };
        this.#serve(turn);
        isSpent ||= turn.left > 0 && consumer.room > 0 && !consumer.selection && !consumer.hasSuspect;
        return turn.left === 0 && consumer.room > 0;
      });
    }
  }

  /** An entry's block. Undefined if it is being read, or was damaged and the entry has no waiting messages now. */
  blockOf(open: OpenEntry, wake: () => void): Uint8Array | undefined {
    const block = this.#parts.context.blocks.cache.get(open.entry, open.shelf.lane.upcoming, wake);
    if (!block || (block !== DAMAGED && this.#isWellFormed(open, block))) return block;
    this.#parts.fates.lose(open);
    return undefined;
  }

  /** Some of an entry's messages, as a bundle of their own. */
  excerpt({ entry }: OpenEntry, block: Uint8Array, offsets: Range): Bundle {
    return excerpt({ header: entry.header, block }, offsets, () => this.messagesIn(block));
  }

  messagesIn(block: Uint8Array): Messages {
    const known = this.#opened?.deref();
    if (known?.block === block) return known.messages;
    const opened = { block, messages: decodeBlock(block) };
    this.#opened = new WeakRef(opened);
    return opened.messages;
  }

  /** Takes waiting messages from their shelf, until `putBack`. */
  lend(open: OpenEntry, offsets: Range): void {
    open.shelf.take(open, offsets);
    this.#countLent(open, offsets, +1);
  }

  putBack(open: OpenEntry, offsets: Range): void {
    this.#countLent(open, offsets, -1);
    this.#return(open, offsets);
  }

  /** The router has opened every block, but that of a dead letter which expired on its way through this node. */
  #isWellFormed(open: OpenEntry, block: Uint8Array): boolean {
    const { header, deadLetter } = open.entry;
    if (!deadLetter || this.#wellFormed.has(open)) return true;
    if (!openBlock({ header, block })) return false;
    this.#wellFormed.add(open);
    return true;
  }

  #serve(turn: Turn): void {
    const { shelves } = this.#parts;
    for (const { key, open } of shelves.keys.due()) {
      if (this.#serveFrom(open, turn, key) === "wait" || turn.left === 0) return;
    }
    for (const level of shelves.levels) if (this.#serveLevel(level, turn) === "wait") return;
  }

  #serveLevel(level: Shelf, turn: Turn): Outcome {
    const { wake } = this.#parts;
    const { selection } = turn.consumer;
    turn.blocked = 0;
    turn.standstill = selection ? undefined : this.#standstillOf(level).begin();
    for (let position = -1; turn.left > 0 && turn.blocked < MAX_BLOCKED_MESSAGES;) {
      const open = selection ? selection.after(level, position, wake) : level.after(position, wake);
      if (!open) {
        turn.standstill?.passed(level.lane.tail - 1);
        break;
      }
      if (open === READING || this.#serveFrom(open, turn) === "wait") return "wait";
      ({ position } = open.entry);
      if (turn.left === 0 || !turn.standstill) continue;
      if (turn.standstill.covers(position)) {
        position = turn.standstill.last;
        turn.blocked = level.waitingUpTo(position);
      }
      turn.standstill.passed(position);
    }
    return "go on";
  }

  #standstillOf(level: Shelf): Standstill {
    const known = this.#standstills.get(level);
    if (known) return known;
    const { keys } = this.#parts.shelves;
    const standstill = new Standstill((key) => !keys.isFree(key) && !keys.hasLane(level.lane.priority, key));
    this.#standstills.set(level, standstill);
    return standstill;
  }

  /** `ownKey` is given for the first message of a key's lane. */
  #serveFrom(open: OpenEntry, turn: Turn, ownKey?: string): Outcome {
    const { context, fates, shelves, wake } = this.#parts;
    const { consumer } = turn;
    if (fates.expire(open)) return "go on";
    const { dueAt } = open.entry.header;
    if (dueAt !== undefined && dueAt > context.clock.now()) {
      this.#alarm.set(dueAt);
      turn.standstill = undefined;
      turn.blocked++;
      return "go on";
    }
    if (!this.#examine(open, consumer)) return open.waiting.size > 0 ? "wait" : "go on";
    const keys = ownKey === undefined ? this.#keys.get(open) : undefined;
    const { priority } = open.entry.header;
    for (let from = 0; turn.left > 0 && !turn.standstill?.covers(open.entry.position);) {
      const wanted = nextWanted(open, consumer, from);
      if (!wanted) break;
      const { start } = wanted;
      const key = keys?.[start] ?? "";
      from = start + 1;
      if (key !== "" && shelves.keys.hasLane(priority, key)) {
        open.shelf.take(open, { start, end: from });
        fates.divert(open, start, key);
        continue;
      }
      if (key !== "" && !shelves.keys.isFree(key)) {
        turn.standstill?.note(key);
        turn.blocked++;
        continue;
      }
      if (fates.isExhausted(open, start)) {
        open.shelf.take(open, { start, end: from });
        fates.exhaust(open, { start, end: from });
        continue;
      }
      const isSuspect = this.#isSuspect(open, start);
      if (consumer.room === 0 || (isSuspect && consumer.hasSuspect)) return "wait";
      const block = this.blockOf(open, wake);
      if (!block) return open.waiting.size > 0 ? "wait" : "go on";
      const most = { start, end: Math.min(wanted.end, start + (isSuspect ? 1 : turn.left)) };
      const keyAt = ownKey === undefined ? keys && ((offset: number) => keys[offset] ?? "") : () => ownKey;
      const end = this.#occupy(open, { start, end: endOfEqualAttempts(open.entry, most) }, keyAt);
      this.#deliver(consumer, open, block, { start, end }, { isSuspect, keyAt });
      turn.left -= end - start;
    }
    return "go on";
  }

  /** Works out an entry's keys, and what a selective consumer wants of it. False if that is not done yet. */
  #examine(open: OpenEntry, { selection }: Consumer): boolean {
    const { heedsKeys, wake } = this.#parts;
    const lacksKeys = heedsKeys && open.entry.header.keyed === true && !this.#keys.has(open);
    const lacksTest = selection !== undefined && !selection.matches(open);
    if (!lacksKeys && !lacksTest) return true;
    const block = this.blockOf(open, wake);
    if (!block) return false;
    if (lacksKeys) this.#keys.set(open, keysOf(this.messagesIn(block)));
    return !lacksTest || selection.test(open, this.messagesIn(block), wake) !== undefined;
  }

  /** Marks as busy the keys of the first message and of as many after it as may go too. Returns where those end. */
  #occupy(
    { entry }: OpenEntry,
    { start, end }: Range,
    keyAt: ((offset: number) => string) | undefined,
  ): number {
    const { keys } = this.#parts.shelves;
    for (let offset = start; keyAt && offset < end; offset++) {
      const key = keyAt(offset);
      if (key === "") continue;
      if (offset > start && (!keys.isFree(key) || keys.hasLane(entry.header.priority, key))) return offset;
      keys.occupy(key);
    }
    return end;
  }

  #isSuspect({ entry }: OpenEntry, offset: number): boolean {
    const attempts = entry.attempts[offset] ?? 0;
    const abandoned = attempts - (entry.excused ?? 0);
    const limit = this.#parts.settings.retry.attempts;
    return limit < Infinity && abandoned > 0 && (abandoned >= SUSPECT_AFTER || attempts + 1 >= limit);
  }

  #deliver(
    consumer: Consumer,
    open: OpenEntry,
    block: Uint8Array,
    offsets: Range,
    { isSuspect, keyAt }: { isSuspect: boolean; keyAt: ((offset: number) => string) | undefined },
  ): void {
    this.lend(open, offsets);
    // The attempt goes to disk before the delivery leaves, so a repeat is marked even after a crash.
    const attempt = countAttempt(open, offsets, +1);
    consumer.hasSuspect ||= isSuspect;
    const delivery = {
      bundle: this.excerpt(open, block, offsets),
      attempt,
      deadLetter: open.entry.deadLetter,
    };
    consumer.deliver(delivery, offsets, (settled, verdict) => {
      if (isSuspect) consumer.hasSuspect = false;
      if (!keyAt) return this.#settle(open, settled, verdict, "");
      for (let offset = settled.start; offset < settled.end; offset++)
        this.#settle(open, { start: offset, end: offset + 1 }, verdict, keyAt(offset));
    });
    this.consumers.delete(consumer);
    this.consumers.add(consumer);
  }

  #settle(open: OpenEntry, offsets: Range, verdict: Verdict, key: string): void {
    const { fates, shelves } = this.#parts;
    this.#countLent(open, offsets, -1);
    if (verdict === "unseen") countAttempt(open, offsets, -1);
    if (verdict === "acknowledged") fates.consume(open, offsets);
    else if (typeof verdict === "object") {
      if (fates.refuse(open, offsets, verdict, key)) this.#return(open, offsets);
    } else if (fates.isExhausted(open, offsets.start)) fates.exhaust(open, offsets);
    else this.#return(open, offsets);
    if (key !== "") shelves.keys.vacate(key);
  }

  #return(open: OpenEntry, offsets: Range): void {
    open.shelf.putBack(open, offsets);
    this.#standstills.delete(open.shelf);
    for (const { selection } of this.consumers) selection?.revisit(open);
  }

  #countLent({ entry }: OpenEntry, { start, end }: Range, sign: number): void {
    const { lent } = this;
    lent.depth += sign * (end - start);
    lent.bytes =
      lent.depth === 0
        ? 0
        : lent.bytes + (sign * entry.header.bodyBytes * (end - start)) / entry.header.count;
  }
}

/** The first run of messages from an offset on that are waiting, and that the consumer wants. */
function nextWanted(open: OpenEntry, { selection }: Consumer, from: number): Range | undefined {
  const matches = selection?.matches(open);
  for (let range = open.waiting.rangeFrom(from); range;) {
    const match = matches ? matches.rangeFrom(range.start) : range;
    if (!match) return undefined;
    if (match.start < range.end) return { start: match.start, end: Math.min(match.end, range.end) };
    range = open.waiting.rangeFrom(match.start);
  }
  return undefined;
}

function countAttempt({ shelf, entry }: OpenEntry, { start, end }: Range, by: number): number {
  if (entry.attempts.length === 0) entry.attempts = new Uint8Array(entry.header.count);
  const attempt = Math.min(MAX_ATTEMPTS, (entry.attempts[start] ?? 0) + by);
  entry.attempts.fill(attempt, start, end);
  shelf.lane.update(entry);
  return attempt;
}
