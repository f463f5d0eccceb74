import type { MessageInitShape } from "@bufbuild/protobuf";
import { Refusal_Kind } from "../gen/hopmq/v1/messaging_pb.js";
import type { ReceiveRequest, ReceiveRequestSchema } from "../gen/hopmq/v1/messaging_pb.js";
import { HopmqError } from "../model/errors.js";
import { Ranges } from "../model/ranges.js";
import { writeRanges } from "../model/wire.js";
import { Deferred } from "./deferred.js";
import type { Refusal } from "./message.js";

export type OutgoingRequest = Exclude<MessageInitShape<typeof ReceiveRequestSchema>, ReceiveRequest>;

const KINDS = {
  retry: Refusal_Kind.UNSPECIFIED,
  "dead-letter": Refusal_Kind.DEAD_LETTER,
  invalid: Refusal_Kind.INVALID,
};

/** Keeps a request well within the limits of a frame, whatever its reasons. */
const MAX_ITEMS = 2048;

/** The verdicts and extensions that share one request, and so one promise. */
export class Verdicts {
  readonly done = new Deferred();
  readonly #acknowledged: { start: number; end: number }[] = [];
  readonly #refusals: { readonly refusal: Refusal; readonly tags: Ranges }[] = [];
  readonly #extensions: { tag: number; forMs: number | undefined }[] = [];
  #hasFailed = false;

  /** Whether more may join. */
  get isOpen(): boolean {
    return !this.#hasFailed && this.#refusals.length + this.#extensions.length < MAX_ITEMS;
  }

  get request(): OutgoingRequest {
    return {
      acknowledge: writeRanges(new Ranges(this.#acknowledged)),
      refusals: this.#refusals.map(({ refusal: { kind, why, delayMs }, tags }) => ({
        tags: writeRanges(tags),
        kind: KINDS[kind],
        why,
        delayMs: wholeMs(delayMs),
      })),
      extensions: this.#extensions.map(({ tag, forMs }) => ({ tag: BigInt(tag), forMs: wholeMs(forMs) })),
    };
  }

  settle(tag: number, refusal: Refusal | undefined): void {
    if (refusal) return this.#refuse(tag, refusal);
    const last = this.#acknowledged[this.#acknowledged.length - 1];
    if (last?.end === tag) last.end++;
    else this.#acknowledged.push({ start: tag, end: tag + 1 });
  }

  extend(tag: number, forMs: number | undefined): void {
    this.#extensions.push({ tag, forMs });
  }

  /** The node took these messages back before it heard this. Returns those of them that had a verdict here. */
  lapse(lapsed: Ranges): Ranges {
    const settled = new Ranges([...this.#acknowledged, ...this.#refusals.flatMap(({ tags }) => [...tags])]);
    const all = new Ranges([
      ...settled,
      ...this.#extensions.map(({ tag }) => ({ start: tag, end: tag + 1 })),
    ]);
    const lapsedOf = (tags: Ranges): Ranges =>
      new Ranges([...tags].flatMap(({ start, end }) => lapsed.within(start, end)));
    const { size } = lapsedOf(all);
    this.#hasFailed ||= size > 0;
    if (size === all.size) this.done.reject(leaseLost());
    else if (size > 0)
      this.done.reject(new HopmqError("OUTCOME_UNKNOWN", `This went with others. ${leaseLost().message}`));
    return lapsedOf(settled);
  }

  #refuse(tag: number, refusal: Refusal): void {
    const last = this.#refusals.at(-1);
    const { kind, why, delayMs } = refusal;
    if (last?.refusal.kind === kind && last.refusal.why === why && last.refusal.delayMs === delayMs)
      last.tags.add(tag);
    else this.#refusals.push({ refusal, tags: new Ranges([{ start: tag, end: tag + 1 }]) });
  }
}

export function leaseLost(): HopmqError {
  return new HopmqError(
    "LEASE_LOST",
    "A message's lease ran out first, so it is delivered again. Call extend() in time, or raise the queue's lease.",
  );
}

function wholeMs(ms: number | undefined): bigint | undefined {
  return ms === undefined ? undefined : BigInt(Math.ceil(ms));
}
