import { createHash } from "node:crypto";
import {
  LaneRecordSchema,
  OwnFlowRecordSchema,
  PreparedRecordSchema,
  TotalsRecordSchema,
} from "../gen/hopmq/store/v1/records_pb.js";
import { VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import { decodeBlock, excerpt, openBlock } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { isIntact, legsFrom, writeHeader } from "../model/bundle.js";
import type { Bundle, Header, Leg, Target } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import { flowOf, parseLaneName, parseFlowName, readVoid, writeVoid } from "../model/flow.js";
import { TEMPORARY_PREFIX } from "../model/names.js";
import { Ranges } from "../model/ranges.js";
import type { Range } from "../model/ranges.js";
import { plural, quote } from "../model/text.js";
import { readRanges } from "../model/wire.js";
import { STATE } from "../node/transactions/register.js";
import { describeMessages, readEntry } from "../queues/entry.js";
import type { Entry } from "../queues/entry.js";
import { parseHeldLane } from "../queues/ledger/hold.js";
import { keptFlowOf } from "../queues/kept-copies.js";
import { inParts } from "../queues/voids.js";
import type { Owner } from "../store/identity.js";
import { blockKey, parseEntryKey, PREFIX, TOTALS_KEY } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import { steadyClock } from "../store/steady-clock.js";
import type { ReadableStore } from "../store/store.js";
import { bodyItems } from "./body-items.js";
import { Receipt } from "./receipt.js";
import type { NewItem } from "./sections.js";

export interface Findings {
  /** Messages that could be read: for other nodes, from the node's own queues, and from its dead letters. */
  onward: number;
  local: number;
  deadLetters: number;
  /** Copies under `keep_at_origin` of messages that had left, and whose arrival was not confirmed. */
  kept: number;
  /** Prepared transactions that were undecided. They are not salvaged. */
  undecided: number;
  /** Messages that the store is known to have held, and that could not. */
  lost: number;
  readonly damage: string[];
}

/** The summary is for a person. Beyond this many, damage is only counted. */
const MAX_FINDINGS = 100;

/** Turns what can be read of a store into a file. It trusts no record that counts or lists others. */
export class Salvage {
  readonly findings: Findings = {
    onward: 0,
    local: 0,
    deadLetters: 0,
    kept: 0,
    undecided: 0,
    lost: 0,
    damage: [],
  };
  readonly #store: ReadableStore;
  readonly #owner: Owner;
  readonly #again: boolean;
  /** By lane, the messages whose entries were found. */
  readonly #depths = new Map<string, number>();
  readonly #blocks = new Ranges();
  /** The numbers that need no kept copy: they have been salvaged, confirmed or removed. */
  readonly #settled = new Receipt();

  /** With `again`, a local queue's messages go under new numbers, for a node whose ledger has outlived them. */
  constructor(store: ReadableStore, owner: Owner, again = false) {
    this.#again = again;
    this.#store = store;
    this.#owner = owner;
  }

  async *items(clock: Clock): AsyncGenerator<NewItem> {
    const totals = await this.#read(TOTALS_KEY);
    const times = totals && decodeRecord(TOTALS_KEY, TotalsRecordSchema, totals);
    const now = times ? steadyClock(clock, times).now() : clock.wall();
    yield { head: { kind: FileKind.SALVAGE, ...this.#owner } };
    for await (const [key, value] of this.#store.scan(PREFIX.void)) {
      const found = decodeRecord(key, VoidSchema, value);
      for (const part of found ? inParts(readVoid(found)) : []) yield { void: writeVoid(part) };
    }
    await this.#readOwnFlows();
    for (const turn of TURNS) {
      for await (const [key, value] of this.#store.scan(PREFIX.entry)) {
        const { lane } = parseEntryKey(key);
        if (turnOf(lane) !== turn) continue;
        const entry = readEntry(key, value);
        if (entry) yield* this.#itemsOf(lane, this.#again ? { ...entry, numbered: false } : entry, now);
        else this.#note(`The record ${quote(key)} is damaged.`);
      }
    }
    await this.#countMissing();
    await this.#countUndecided();
    const { onward, local, deadLetters, lost } = this.findings;
    yield { end: { messages: BigInt(onward + local + deadLetters), damaged: BigInt(lost) } };
  }

  /** After `items`: the blocks that no entry leads to. They do not say where they were going, or whether they got there. */
  async *loose(): AsyncGenerator<Messages> {
    for await (const [key, block] of this.#store.scan(PREFIX.block)) {
      const id = parseInt(key.slice(PREFIX.block.length), 16);
      const messages = key === blockKey(id) && !this.#blocks.has(id) ? tryToDecode(block) : undefined;
      if (messages && !messages.largeBytes) yield messages;
    }
  }

  async *#itemsOf(lane: string, entry: Entry, now: number): AsyncGenerator<NewItem> {
    const { header, offsets, deadLetter } = entry;
    const { target } = parseLaneName(lane);
    this.#depths.set(lane, (this.#depths.get(lane) ?? 0) + offsets.size);
    this.#blocks.add(entry.block);
    const isKept = keptFlowOf(lane) !== undefined;
    if (isKept && this.#settled.covers(header)) return;
    const isLocal = target.node === this.#owner.node;
    // Whoever was watching, or waiting for a reply, has gone.
    if (isLocal && target.queue.startsWith(TEMPORARY_PREFIX)) return;

    const block = await this.#read(blockKey(entry.block));
    const whole = block && isIntact({ header, block }) ? { header, block } : undefined;
    const messages = whole && isLocal ? openBlock(whole) : undefined;
    if (!whole || (isLocal && !messages)) return this.#lose(entry, "block");
    const bundles = messages
      ? Array.from(offsets, (range) => sentAgain(entry, target, whole, messages, range))
      : [isKept ? { ...whole, header: { ...header, repeat: true } } : whole];
    for (const bundle of bundles)
      yield { bundle: { header: writeHeader(bundle.header, now), block: bundle.block, deadLetter } };
    if (header.large && !(yield* bodyItems(header.large, (key) => this.#read(key))))
      return this.#lose(entry, "body");
    if (!isLocal) this.#settled.add(header);
    if (isKept) this.findings.kept += offsets.size;
    else if (deadLetter) this.findings.deadLetters += offsets.size;
    else if (isLocal) this.findings.local += offsets.size;
    else this.findings.onward += offsets.size;
  }

  async #readOwnFlows(): Promise<void> {
    for await (const [key, value] of this.#store.scan(PREFIX.ownFlow)) {
      const record = decodeRecord(key, OwnFlowRecordSchema, value);
      if (!record) continue;
      const flow = parseFlowName(key.slice(PREFIX.ownFlow.length));
      const confirmed = record.marks.map(({ end }) => ({ start: 0, end: Number(end) }));
      const gone = record.gone.flatMap(({ numbers }) => readRanges(numbers));
      for (const range of [...confirmed, ...gone]) this.#settled.note(flow, range);
    }
  }

  async #countUndecided(): Promise<void> {
    for await (const [key, value] of this.#store.scan(PREFIX.prepared)) {
      const states = decodeRecord(key, PreparedRecordSchema, value)?.states ?? [];
      this.findings.undecided += states.filter((state) => state === STATE.undecided).length;
    }
  }

  #lose({ header, offsets }: Entry, part: string): void {
    this.findings.lost += offsets.size;
    this.#note(`The ${part} of ${describeMessages(header)} is damaged or missing.`);
  }

  async #countMissing(): Promise<void> {
    for await (const [key, value] of this.#store.scan(PREFIX.lane)) {
      const lane = key.slice(PREFIX.lane.length);
      const missing =
        Number(decodeRecord(key, LaneRecordSchema, value)?.depth ?? 0) - (this.#depths.get(lane) ?? 0);
      if (missing <= 0 || keptFlowOf(lane) !== undefined) continue;
      this.findings.lost += missing;
      this.#note(`The lane ${lane} has lost ${plural(missing, "message")}.`);
    }
  }

  #note(finding: string): void {
    if (this.findings.damage.length < MAX_FINDINGS) this.findings.damage.push(finding);
  }

  async #read(key: string): Promise<Uint8Array | undefined> {
    return (await this.#store.read([key]))[0];
  }
}

/** In a local queue, what waits for a retry is older than the rest of its key, and what strict order holds is newer. */
const TURNS = ["set aside", "ordinary", "held", "kept"] as const;

function turnOf(lane: string): (typeof TURNS)[number] {
  if (keptFlowOf(lane) !== undefined) return "kept";
  if (parseHeldLane(lane)) return "held";
  return lane.split("/").length > 2 ? "set aside" : "ordinary";
}

/**
 * Messages of a local queue, on their way to that queue again. They go under the numbers that brought them if those
 * are known, so that a ledger drops them if they have come back by another way. Otherwise they are a flow of their
 * own, which every salvage names alike. No ledger can tell that from another copy, so they are marked as repeats.
 */
function sentAgain(entry: Entry, target: Target, whole: Bundle, messages: Messages, offsets: Range): Bundle {
  const part = excerpt(whole, offsets, () => messages);
  const { origin, path, relay, dueAt } = part.header;
  const [stored] = legsFrom(entry.header, offsets.start);
  const leg: Leg = stored && (entry.numbered || entry.deadLetter) ? stored : { ...target, first: 1 };
  const attempts = Math.max(0, ...entry.attempts.subarray(offsets.start, offsets.end));
  // The wait for a retry ends here, or the later messages of its key would pass it.
  const header = { ...part.header, dueAt: attempts > 0 ? undefined : dueAt };
  const before = relay?.path ?? [];
  if (entry.numbered || leg.node !== target.node) {
    const marked = attempts > 0 ? { run: flowOf(header, leg).run, path: before, attempts } : relay;
    return { header: { ...header, legs: [leg], relay: marked }, block: part.block };
  }
  const passed = [...before, ...path.slice(0, -1)];
  // The line of an import may have given any path.
  if ((passed[0] ?? target.node) !== origin) passed.unshift(origin);
  const afresh = { run: runOf(header, leg.queue), path: passed, attempts };
  const legs = [{ ...leg, first: 1, predecessor: undefined }];
  return { header: { ...header, legs, path: [target.node], relay: afresh, repeat: true }, block: part.block };
}

function tryToDecode(block: Uint8Array): Messages | undefined {
  try {
    return decodeBlock(block);
  } catch {
    return undefined;
  }
}

function runOf({ origin, run, firstId, count }: Header, queue: string): string {
  const digest = createHash("sha256").update([origin, run, firstId, count, queue].join("/")).digest("hex");
  return `salvaged${digest.slice(0, 24)}`;
}
