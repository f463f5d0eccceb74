import { openBlock, sizesOf } from "../../model/block.js";
import { messageId } from "../../model/bundle.js";
import type { Header } from "../../model/bundle.js";
import { Content } from "../../model/content.js";
import { HopmqError } from "../../model/errors.js";
import type { Expression } from "../../model/expression.js";
import { common, Ranges } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { MiB } from "../../model/units.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import type { QueueContext } from "../../queues/context.js";
import type { Entry } from "../../queues/entry.js";
import { allOffsets } from "../../queues/entry.js";
import type { Waiting, Walker } from "../../queues/walk.js";
import { DAMAGED } from "../../store/block-cache.js";
import type { OpenedBlock, Move } from "./move.js";
import type { Rejects } from "../router/screening.js";

/** The messages that meet every condition that is set. */
export interface Selection {
  readonly where: Expression | undefined;
  readonly olderThanMs: number | undefined;
  readonly ids: ReadonlySet<string> | undefined;
  readonly count: number;
}

/** Messages that were selected and could not go. `id` is the first. */
export interface Staying {
  readonly id: string;
  readonly reason: HopmqError;
  messages: number;
}

/** What opening an entry's block has shown. */
interface Findings {
  readonly opened?: OpenedBlock;
  readonly matches: Ranges;
  readonly rejects: readonly Rejects[];
}

/** What is moved is copied, and a batch holds all of it. */
const BYTES_PER_COMMIT = 4 * MiB;

/** Beyond this many reasons, those with the same code are counted together. */
const MAX_REASONS = 32;

/** One pass of an operator over a queue. It removes the messages that are selected or, given a `move`, moves them. */
export class Cleaner implements Walker {
  /** How many have left the queue, or would have. */
  messages = 0;
  readonly staying = new Map<string, Staying>();
  /** Of the selection's ids. */
  readonly found = new Set<string>();
  readonly #context: QueueContext;
  readonly #selection: Selection;
  readonly #dryRun: boolean;
  readonly #move: Move | undefined;
  readonly #examiner: Slicer<object, Findings>;
  /** The entry that is being visited. It may come as another copy each time. */
  #current: { readonly name: string; findings?: Findings | undefined } | undefined;
  #movedBytes = 0;

  constructor(context: QueueContext, selection: Selection, dryRun: boolean, move?: Move) {
    this.#context = context;
    this.#selection = selection;
    this.#dryRun = dryRun;
    this.#move = move;
    this.#examiner = new Slicer(context.clock);
  }

  isDone(): boolean {
    return this.messages >= this.#selection.count;
  }

  visit(waiting: Waiting, wake: () => void): boolean {
    const { entry } = waiting;
    const named = this.#named(waiting);
    if (named.size === 0) return true;
    if (this.#movedBytes >= BYTES_PER_COMMIT) {
      this.#movedBytes = 0;
      this.#context.committer.afterCommit(wake);
      return false;
    }
    const findings = this.#findingsOf(entry, wake);
    if (!findings || this.#move?.ready(entry, wake) === false) return false;
    this.#current = undefined;

    const chosen = common(named, findings.matches);
    for (const { offsets, reason } of findings.rejects) {
      for (const range of common(chosen, offsets)) {
        this.#stay(entry.header, range, reason);
        chosen.delete(range.start, range.end);
      }
    }
    for (const range of chosen.take(this.#selection.count - this.messages))
      this.#take(waiting, range, findings.opened);
    return true;
  }

  /** Those that are selected as far as can be told without opening the block. */
  #named({ entry: { header, arrivedAtMs }, offsets }: Waiting): Ranges {
    const { olderThanMs, ids } = this.#selection;
    const named = new Ranges();
    if (olderThanMs !== undefined && this.#context.clock.wall() - arrivedAtMs < olderThanMs) return named;
    if (!ids) return offsets;
    for (let offset = 0; offset < header.count; offset++) {
      const id = idAt(header, offset);
      if (!ids.has(id) || !offsets.has(offset)) continue;
      named.add(offset);
      this.found.add(id);
    }
    return named;
  }

  #findingsOf(entry: Entry, wake: () => void): Findings | undefined {
    const matches = allOffsets(entry.header);
    if (!this.#selection.where && !this.#move) return { matches, rejects: [] };
    const name = `${entry.block}/${entry.position}`;
    const current = this.#current?.name === name ? this.#current : (this.#current = { name });
    if (current.findings) return current.findings;
    const block = this.#context.blocks.cache.get(entry, [], wake);
    if (block === DAMAGED) return damaged(matches);
    current.findings =
      block && this.#examiner.advance(current, () => this.#examine(entry, block, matches), wake);
    return current.findings;
  }

  *#examine(entry: Entry, block: Uint8Array, matches: Ranges): Work<Findings> {
    const { header } = entry;
    const { where } = this.#selection;
    const messages = openBlock({ header, block });
    if (!messages) return damaged(matches);
    const rejects: Rejects[] = [];
    for (let offset = 0; where && offset < header.count; offset++) {
      const content = new Content(header, messages, offset);
      try {
        if (!where.test(content, header.topics[0] ?? "")) matches.delete(offset);
      } catch (reason) {
        if (!(reason instanceof HopmqError)) throw reason;
        rejects.push({ offsets: new Ranges([{ start: offset, end: offset + 1 }]), reason });
      }
      yield where.cost(content);
    }
    if (this.#move) rejects.push(...(yield* this.#move.examine(entry, messages)));
    return { opened: { block, messages }, matches, rejects };
  }

  #take(waiting: Waiting, selected: Range, opened: OpenedBlock | undefined): void {
    const { entry, isWhole } = waiting;
    const { header } = entry;
    const { start } = selected;
    const bodies = opened ? sizesOf(opened.messages).slice(start, selected.end) : [];
    const { count, refusal } = this.#move?.admit(entry, bodies) ?? { count: selected.end - start };
    if (isWhole && count < header.count) return this.#stay(header, selected, refusal ?? sharesBundle());
    if (refusal) this.#stay(header, { start: start + count, end: selected.end }, refusal);
    if (count === 0) return;
    this.messages += count;
    if (this.#dryRun) return this.#move?.pretend(entry, bodies.slice(0, count));
    // They enter the next queue and leave this one in one tick, and so in one commit.
    const taken = { start, end: start + count };
    if (this.#move && opened) this.#movedBytes += this.#move.carry(entry, opened, taken);
    waiting.remove(taken, this.#move ? "moved" : "purged");
  }

  #stay(header: Header, { start, end }: Range, reason: HopmqError): void {
    const key =
      this.staying.has(reason.message) || this.staying.size < MAX_REASONS ? reason.message : reason.code;
    const staying = this.staying.get(key) ?? { id: idAt(header, start), reason, messages: 0 };
    staying.messages += end - start;
    this.staying.set(key, staying);
  }
}

function idAt({ origin, run, firstId }: Header, offset: number): string {
  return messageId(origin, run, firstId + offset);
}

function damaged(offsets: Ranges): Findings {
  const reason = new HopmqError(
    "STORE_DAMAGED",
    "Its block is damaged, so it can only be purged or dropped.",
  );
  return { matches: offsets, rejects: [{ offsets, reason }] };
}

function sharesBundle(): HopmqError {
  return new HopmqError(
    "REFUSED",
    "It was sent in one bundle with messages that are not selected, and a bundle on its way is never divided. " +
      "Select those too, or do this where they arrive.",
  );
}
