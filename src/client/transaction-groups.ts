import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Outcome, SubmissionSchema } from "../gen/hopmq/v1/messaging_pb.js";
import type { Decision as WireDecision } from "../gen/hopmq/v1/transaction_pb.js";
import type { Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";
import { BUNDLE_BYTES, MAX_GROUP_TRANSACTIONS } from "../model/limits.js";
import { formatPreparedId, writeAnswer } from "../model/transaction.js";
import type { Decision } from "../model/transaction.js";
import { readFailure, readNumber } from "../model/wire.js";
import { Draft, readVerdicts } from "./draft.js";
import type { Sent } from "./draft.js";
import type { Holding } from "./message.js";
import type { Posting, Destination } from "./outbox.js";
import type { Staged } from "./producer.js";

type WireSubmission = MessageInitShape<typeof SubmissionSchema>;

/** One transaction. `bytes` is at least what it adds to a frame. */
export interface Contents {
  readonly messages: readonly Staged[];
  readonly holdings: readonly Holding[];
  readonly bytes: number;
}

/** Roughly what a waiting call holds besides its bytes: its promise, and the caller's reaction to it. */
const CALL_OVERHEAD_BYTES = 512;

/** Calls of one tick that travel under one sequence. Each is answered by itself. */
abstract class Gathering<Result> implements Posting {
  bytes = 0;
  weight = 0;
  sequence = 0;
  waitingSince: number | undefined;
  #sealed = false;
  #calls: { resolve: (result: Result) => void; reject: (error: HopmqError) => void }[] = [];

  /** Whether another call may join. */
  fits(bytes: number): boolean {
    return !this.#sealed && this.#calls.length < MAX_GROUP_TRANSACTIONS && this.bytes + bytes <= BUNDLE_BYTES;
  }

  seal(): void {
    this.#sealed = true;
  }

  abstract submission(clock: Clock): WireSubmission;

  answer(node: string, outcome: Outcome): void {
    const judged = outcome.transactions.reduce((sum, { count }) => sum + count, 0);
    demand(judged === this.#calls.length, "an outcome has the wrong count");
    let resultAt: ((index: number) => Result) | undefined;
    let index = 0;
    for (const { count, refusal } of outcome.transactions) {
      const error = refusal && readFailure(refusal);
      for (const end = index + count; index < end; index++) {
        if (error) this.#calls[index]?.reject(error);
        else this.#calls[index]?.resolve((resultAt ??= this.results(node, outcome))(index));
      }
    }
    this.forget();
  }

  fail(error: HopmqError): void {
    for (const { reject } of this.#calls) reject(error);
    this.forget();
  }

  protected abstract results(node: string, outcome: Outcome): (index: number) => Result;

  protected enlist(bytes: number): Promise<Result> {
    this.bytes += bytes;
    this.weight += bytes + CALL_OVERHEAD_BYTES;
    return new Promise((resolve, reject) => this.#calls.push({ resolve, reject }));
  }

  /** The last of each kind is remembered, and must not pin what it held. */
  protected forget(): void {
    this.#sealed = true;
    this.#calls = [];
  }
}

/** Transactions whose messages share drafts, as those of plain sends do. */
abstract class Group<Result> extends Gathering<Result> {
  protected drafts: Draft[] = [];
  protected readonly sizes: number[] = [];
  /** For each message, the index of its draft. */
  protected readonly order: number[] = [];
  /** Only the last draft for a queue takes more, so none of its messages passes another. */
  readonly #latest = new Map<Destination["latest"], { index: number; priority: number | undefined }>();

  override seal(): void {
    super.seal();
    for (const draft of this.drafts) draft.seal();
  }

  protected gather({ messages, bytes }: Contents): Promise<Result> {
    for (const { destination, handling, body, bodyBytes, label } of messages) {
      const { address, latest } = destination;
      const { priority } = handling;
      const last = this.#latest.get(latest);
      let index = last && last.priority === priority ? last.index : -1;
      let draft = this.drafts[index];
      if (draft?.address !== address || !draft.fits(bodyBytes, label, handling)) {
        draft = new Draft(address, handling, 0);
        index = this.drafts.push(draft) - 1;
        this.#latest.set(latest, { index, priority });
      }
      draft.append(body, bodyBytes, label, handling.dueAt);
      this.order.push(index);
    }
    this.sizes.push(messages.length);
    return this.enlist(bytes);
  }

  protected group(clock: Clock): NonNullable<WireSubmission["group"]> & { $typeName?: undefined } {
    return { parts: this.drafts.map((draft) => draft.part(clock)), sizes: this.sizes, order: this.order };
  }

  protected override forget(): void {
    super.forget();
    this.drafts = [];
  }
}

/** Local transactions. Each resolves with what became of its sends. */
export class LocalGroup extends Group<Sent[]> {
  readonly #consumers = new Map<string, number>();
  readonly #acknowledged = { sizes: [] as number[], order: [] as number[], tags: [] as bigint[] };

  add(contents: Contents): Promise<Sent[]> {
    const { sizes, order, tags } = this.#acknowledged;
    for (const { consumer, tag } of contents.holdings) {
      const index = this.#consumers.get(consumer) ?? this.#consumers.size;
      this.#consumers.set(consumer, index);
      order.push(index);
      tags.push(BigInt(tag));
    }
    sizes.push(contents.holdings.length);
    return this.gather(contents);
  }

  submission(clock: Clock): WireSubmission {
    const acknowledgements = { consumers: [...this.#consumers.keys()], ...this.#acknowledged };
    return { sequence: BigInt(this.sequence), group: { ...this.group(clock), acknowledgements } };
  }

  /** The outcome has the messages draft by draft. */
  protected results(node: string, outcome: Outcome): (index: number) => Sent[] {
    const byDraft: Sent[] = [];
    readVerdicts(node, outcome, this.order.length, (offset, sent) => {
      if (!(sent instanceof Error)) byDraft[offset] = sent;
    });
    const next = startsOf(this.drafts.map(({ count }) => count));
    const inOrder = this.order.flatMap((draft) => {
      const offset = next[draft] ?? 0;
      next[draft] = offset + 1;
      return byDraft[offset] ?? [];
    });
    const starts = startsOf(this.sizes);
    return (index) => inOrder.slice(starts[index], starts[index + 1]);
  }
}

/** Transactions that are prepared on the same terms. Each resolves with its id. */
export class PreparedGroup extends Group<string> {
  readonly producer: string;
  readonly checkAfterMs: number;

  constructor(producer: string, checkAfterMs: number) {
    super();
    this.producer = producer;
    this.checkAfterMs = checkAfterMs;
  }

  add(contents: Contents): Promise<string> {
    return this.gather(contents);
  }

  submission(clock: Clock): WireSubmission {
    const preparation = { producer: this.producer, checkAfterMs: BigInt(this.checkAfterMs) };
    return { sequence: BigInt(this.sequence), group: { ...this.group(clock), preparation } };
  }

  protected results(node: string, { run, firstId }: Outcome): (index: number) => string {
    const serial = readNumber(firstId);
    return (index) => formatPreparedId({ node, run, serial, index });
  }
}

export class DecisionGroup extends Gathering<void> {
  readonly #ids: string[] = [];
  readonly #decisions: WireDecision[] = [];

  add(id: string, decision: Decision): Promise<void> {
    this.#ids.push(id);
    this.#decisions.push(writeAnswer(decision));
    return this.enlist(id.length);
  }

  submission(): WireSubmission {
    return { sequence: BigInt(this.sequence), decisions: { ids: this.#ids, decisions: this.#decisions } };
  }

  protected results(): () => void {
    return () => {};
  }
}

/** Where each of these stretches begins, if they are laid end to end. */
function startsOf(lengths: readonly number[]): number[] {
  const starts: number[] = [];
  let end = 0;
  for (const length of lengths) {
    starts.push(end);
    end += length;
  }
  return starts;
}
