import type { ReceiveResponse } from "../gen/hopmq/v1/messaging_pb.js";
import type { Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { Ranges } from "../model/ranges.js";
import { MiB } from "../model/units.js";
import { readNumber, writeRanges } from "../model/wire.js";
import { Deferred } from "./deferred.js";
import { Message } from "./message.js";
import type { Settler, Verdict } from "./message.js";
import { openParcel } from "./read-delivery.js";
import type { Parcel } from "./read-delivery.js";

/** The verdicts that share one request, and so one promise. */
interface Batch extends Record<Verdict, { start: number; end: number }[]> {
  readonly done: Deferred;
}

/** What may be fetched ahead of the application, whatever the prefetch. Messages that it holds do not count. */
export const WINDOW_BYTES = 32 * MiB;

type Request = { credit: number; freedBytes: bigint } & Partial<
  Record<Verdict, ReturnType<typeof writeRanges>>
>;

/** The messages of one receiving stream, from credit to settlement. Their tags mean nothing on another. */
export class Holdings implements Settler {
  readonly #clock: Clock;
  readonly #onChange: () => void;
  readonly #parcels: Parcel[] = [];
  #offset = 0;
  // Each message passes these counts in turn.
  #granted = 0;
  #delivered = 0;
  #seen = 0;
  #settled = 0;
  /** Held, and not counted against the prefetch. */
  readonly #setAside = new Set<number>();
  #freedBytes = 0;
  #batch: Batch | undefined;
  readonly #unconfirmed: Deferred[] = [];
  #confirmed = 0;
  /** What a verdict gets once the stream is gone. */
  #late: Deferred | undefined;

  constructor(clock: Clock, onChange: () => void) {
    this.#clock = clock;
    this.#onChange = onChange;
  }

  /** How many messages the application has taken. */
  get seen(): number {
    return this.#seen;
  }

  /** How many of those have no verdict yet. */
  get held(): number {
    return this.#seen - this.#settled;
  }

  /** Settles with the latest verdict. */
  get latest(): Promise<void> | undefined {
    return (this.#batch?.done ?? this.#unconfirmed.at(-1))?.promise;
  }

  receive({ deliveries, settled }: ReceiveResponse): void {
    const confirmed = Math.max(this.#confirmed, readNumber(settled));
    demand(confirmed - this.#confirmed <= this.#unconfirmed.length, "more was settled than was asked");
    for (const done of this.#unconfirmed.splice(0, confirmed - this.#confirmed)) done.resolve();
    this.#confirmed = confirmed;
    for (const delivery of deliveries) {
      const parcel = openParcel(delivery, this.#clock);
      this.#delivered += parcel.header.count;
      demand(this.#delivered <= this.#granted, "more was delivered than the credit allows");
      this.#parcels.push(parcel);
    }
  }

  take(): Message | undefined {
    const parcel = this.#parcels[0];
    if (parcel === undefined) return undefined;
    const message = new Message(parcel, this.#offset++, this, this.#seen++);
    if (this.#offset === parcel.header.count) {
      this.#parcels.shift();
      this.#offset = 0;
      this.#freedBytes += parcel.header.blockBytes;
      if (this.#mustFree) this.#onChange();
    }
    return message;
  }

  settle(tag: number, verdict: Verdict): Promise<void> {
    if (this.#late) return this.#late.promise;
    this.#batch ??= { acknowledge: [], retry: [], done: new Deferred() };
    const ranges = this.#batch[verdict];
    const last = ranges[ranges.length - 1];
    if (last?.end === tag) last.end++;
    else ranges.push({ start: tag, end: tag + 1 });
    this.#settled++;
    this.#setAside.delete(tag);
    this.#onChange();
    return this.#batch.done.promise;
  }

  setAside(tag: number): void {
    this.#setAside.add(tag);
    this.#onChange();
  }

  /** The new verdicts, and the credit that tops up to `prefetch` but brings no more than `wanted` unseen. */
  nextRequest(prefetch: number, wanted: number): Request | undefined {
    const holding = Math.min(prefetch + this.#setAside.size, MAX_PREFETCH);
    const credit = Math.max(0, Math.min(this.#settled + holding, this.#seen + wanted) - this.#granted);
    const batch = this.#batch;
    if (batch === undefined && credit === 0 && !this.#mustFree) return undefined;
    const granted = { credit, freedBytes: BigInt(this.#freedBytes) };
    this.#granted += credit;
    this.#freedBytes = 0;
    if (batch === undefined) return granted;
    this.#batch = undefined;
    this.#unconfirmed.push(batch.done);
    return {
      ...granted,
      acknowledge: writeRanges(new Ranges(batch.acknowledge)),
      retry: writeRanges(new Ranges(batch.retry)),
    };
  }

  /** Verdicts that were sent fail with `inDoubt`, if there is doubt. All others, now and later, with `unsent`. */
  end(unsent: HopmqError, inDoubt: HopmqError | undefined): void {
    this.#late = this.#batch?.done ?? new Deferred();
    this.#late.reject(unsent);
    this.#parcels.length = 0;
    for (const done of this.#unconfirmed.splice(0)) {
      if (inDoubt === undefined) done.resolve();
      else done.reject(inDoubt);
    }
  }

  /** Freed bytes go along with the next request, unless so many have gathered that the node may be waiting. */
  get #mustFree(): boolean {
    return this.#freedBytes >= WINDOW_BYTES / 4;
  }
}
