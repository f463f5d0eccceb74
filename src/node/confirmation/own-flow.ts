import { OwnFlowRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { OwnFlowRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import { readPredecessor, writePredecessor } from "../../model/bundle.js";
import type { Predecessor } from "../../model/bundle.js";
import { flowName } from "../../model/flow.js";
import type { Flow } from "../../model/flow.js";
import { MAX_VOID_RANGES } from "../../model/limits.js";
import { Ranges, without } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { readRanges, writeRanges } from "../../model/wire.js";
import type { QueueContext } from "../../queues/context.js";
import type { Arrival } from "../../queues/entry.js";
import { KeptCopies, keptNumbers } from "../../queues/kept-copies.js";
import { PREFIX } from "../../store/keys.js";

/** Confirmations that are closer together than this part of the time to keep share a mark, so that marks stay few. */
const MARKS_PER_KEEP = 16;

/** The numbers below `end` had been confirmed by `atMs` of the steady time. The first of them were at `sinceMs`. */
interface Mark {
  end: number;
  atMs: number;
  readonly sinceMs: number;
}

/** What this node remembers of one of its flows, until all of it is accounted for and no copy is kept. */
export class OwnFlow {
  readonly flow: Flow;
  readonly name: string;
  readonly openedAtMs: number;
  /** It is not saved as it grows: the record of the lane's numbering has it. */
  last: number;
  predecessor: Predecessor | undefined;
  keepMs: number;
  copies: KeptCopies | undefined;
  /** By reason, the numbers that have been voided here. Their copies are never sent again. */
  readonly gone: Map<string, Ranges>;
  /** Numbers that a search has missed, and that have no copy. Later copies need not wait for them. */
  uncopied = new Ranges();
  readonly #context: QueueContext;
  #marks: Mark[];

  constructor(context: QueueContext, flow: Flow, record?: OwnFlowRecord) {
    this.#context = context;
    this.flow = flow;
    this.name = flowName(flow);
    this.openedAtMs = Number(record?.openedAtMs ?? Math.floor(context.clock.now()));
    this.last = Number(record?.last ?? 0);
    this.predecessor = readPredecessor(record?.predecessor);
    this.keepMs = Number(record?.keepMs ?? 0);
    this.gone = new Map(record?.gone.map(({ reason, numbers }) => [reason, new Ranges(readRanges(numbers))]));
    this.#marks = (record?.marks ?? []).map(({ end, atMs, sinceMs }) => ({
      end: Number(end),
      atMs: Number(atMs),
      sinceMs: Number(sinceMs),
    }));
  }

  get hasCopies(): boolean {
    return (this.copies?.depth ?? 0) > 0;
  }

  /** When the oldest copies were confirmed, if any that are kept have been. */
  get confirmedAtMs(): number | undefined {
    return this.#marks[0]?.atMs;
  }

  keep(arrival: Arrival): void {
    (this.copies ??= new KeptCopies(this.#context, this.flow)).append(arrival);
  }

  /** Those of the numbers that have not been voided here. */
  alive(numbers: Iterable<Range>): Ranges {
    return without(numbers, ...this.gone.values());
  }

  voided(reason: string, numbers: readonly Range[]): void {
    const gone = this.gone.get(reason) ?? new Ranges();
    for (const { start, end } of numbers) gone.add(start, end);
    gone.keepHighest(MAX_VOID_RANGES);
    this.gone.set(reason, gone);
    this.save();
  }

  /** Dead letters are on their way again. */
  revived({ start, end }: Range): void {
    for (const gone of this.gone.values()) gone.delete(start, end);
    this.save();
  }

  /** The destination accounts for all below `end`. That is lower than before if it has been restored. */
  confirmed(end: number): void {
    if (!this.hasCopies) return this.#forgetGone(end);
    const nowMs = Math.ceil(this.#context.clock.now());
    const marks = this.#marks;
    const latest = marks.at(-1);
    if (latest?.end === end) return;
    const reaching = marks.find((mark) => mark.end >= end);
    if (reaching) this.#marks = [...marks.filter((mark) => mark.end < end), { ...reaching, end }];
    else if (latest && nowMs - latest.sinceMs <= this.keepMs / MARKS_PER_KEEP)
      Object.assign(latest, { end, atMs: nowMs });
    else marks.push({ end, atMs: nowMs, sinceMs: nowMs });
    this.save();
  }

  /** Lets go of the copies that were confirmed first, for as long as `wanted`. Resolves to how many messages they had. */
  async releaseOldest(wanted: () => boolean): Promise<number> {
    const { copies } = this;
    const [mark] = this.#marks;
    if (!mark) return 0;
    // An answer that comes meanwhile may move the mark, either way.
    const { end } = mark;
    const isConfirmed = (): boolean => this.#marks[0] === mark;
    let released = 0;
    let isCutShort = false;
    await copies?.walk(1, (entry) => {
      if (keptNumbers(entry).end > end) return "done";
      isCutShort = !(isConfirmed() && wanted());
      if (isCutShort) return "done";
      copies.remove(entry);
      released += entry.header.count;
      return "more";
    });
    if (isCutShort || !isConfirmed()) return released;
    if (mark.end === end) this.#marks.shift();
    if (!this.hasCopies) this.#marks = [];
    this.#forgetGone(end);
    this.save();
    return released;
  }

  save(): void {
    this.#context.committer.put(PREFIX.ownFlow + this.name, OwnFlowRecordSchema, () => ({
      last: BigInt(this.last),
      predecessor: writePredecessor(this.predecessor),
      openedAtMs: BigInt(this.openedAtMs),
      keepMs: BigInt(Math.ceil(this.keepMs)),
      marks: this.#marks.map(({ end, atMs, sinceMs }) => ({
        end: BigInt(end),
        atMs: BigInt(atMs),
        sinceMs: BigInt(sinceMs),
      })),
      gone: Array.from(this.gone, ([reason, numbers]) => ({ reason, numbers: writeRanges(numbers) })),
    }));
  }

  /** What is lost stays in the destination's answers, and would be searched for again. */
  #forgetGone(end: number): void {
    for (const [reason, numbers] of this.gone) {
      if (reason !== "lost") numbers.delete(0, end);
      if (numbers.size === 0) this.gone.delete(reason);
    }
  }
}
