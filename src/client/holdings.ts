import type { ConsumerOpened, ReceiveResponse } from "../gen/hopmq/v1/messaging_pb.js";
import type { Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";
import { Ranges } from "../model/ranges.js";
import { MiB } from "../model/units.js";
import { readNumber, readRanges } from "../model/wire.js";
import { Deferred } from "./deferred.js";
import type { Nodes } from "./line.js";
import { Message } from "./message.js";
import type { Refusal, Settler } from "./message.js";
import type { OpenedDelivery } from "./message-view.js";
import { openDelivery } from "./read-delivery.js";
import { leaseLost, Verdicts } from "./verdicts.js";
import type { OutgoingRequest } from "./verdicts.js";

/** What may be fetched ahead of the application, whatever the prefetch. Messages that it holds do not count. */
export const WINDOW_BYTES = 32 * MiB;

/** The messages of one receiving stream, from credit to settlement. Their tags mean nothing on another. */
export class Holdings implements Settler {
  readonly consumer: string;
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly #nodes: Nodes;
  readonly #onChange: () => void;
  readonly #deliveries: OpenedDelivery[] = [];
  #offset = 0;
  // Each message passes these counts in turn.
  #granted = 0;
  #delivered = 0;
  #seen = 0;
  #settled = 0;
  /** Taken back by the node, and still to be passed over or to get a verdict that comes too late. */
  readonly #lapsed = new Ranges();
  /** After a lapse the node sends nothing until the application is heard to be asking for more. */
  #stall: "none" | "stalled" | "over" = "none";
  /** How many the node knows to have been taken, and when it was last told. */
  #reported = { seen: -1, at: -Infinity };
  #freedBytes = 0;
  #givesBack = false;
  readonly #unsent: Verdicts[] = [];
  readonly #unconfirmed: Verdicts[] = [];
  #confirmed = 0;
  /** What a verdict gets once the stream is gone. */
  #late: Deferred | undefined;

  constructor(nodes: Nodes, { consumer, leaseMs }: ConsumerOpened, onChange: () => void) {
    this.consumer = consumer;
    this.clock = nodes.clock;
    this.leaseMs = Number(leaseMs);
    this.#nodes = nodes;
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
    return (this.#unsent.at(-1) ?? this.#unconfirmed.at(-1))?.done.promise;
  }

  receive({ deliveries, settled, lapsed, recall }: ReceiveResponse): void {
    if (lapsed.length > 0) this.#lapse(new Ranges(readRanges(lapsed)));
    const confirmed = Math.max(this.#confirmed, readNumber(settled));
    demand(confirmed - this.#confirmed <= this.#unconfirmed.length, "more was settled than was asked");
    for (const { done } of this.#unconfirmed.splice(0, confirmed - this.#confirmed)) done.resolve();
    this.#confirmed = confirmed;
    for (const delivery of deliveries) {
      const opened = openDelivery(delivery, this.clock, this.#nodes);
      this.#delivered += opened.header.count;
      demand(this.#delivered <= this.#granted, "more was delivered than the credit allows");
      this.#deliveries.push(opened);
    }
    if (!recall) return;
    this.#deliveries.length = 0;
    this.#givesBack = true;
    this.#onChange();
  }

  take(): Message | undefined {
    if (this.#stall === "stalled") {
      this.#stall = "over";
      this.#onChange();
    }
    for (let message = this.#takeNext(); message; message = this.#takeNext()) {
      if (this.#lapsed.size === 0 || !this.#forgetLapsed(this.#seen - 1)) return message;
      this.#settled++;
    }
    return undefined;
  }

  settle(tag: number, refusal?: Refusal): Promise<void> {
    if (this.#late) return this.#late.promise;
    if (this.#lapsed.size > 0 && this.#forgetLapsed(tag)) return tooLate();
    const verdicts = this.#gathering();
    verdicts.settle(tag, refusal);
    this.#settled++;
    return verdicts.done.promise;
  }

  transacted(): void {
    this.#settled++;
    this.#onChange();
  }

  extend(tag: number, forMs: number | undefined): Promise<void> {
    if (this.#late) return this.#late.promise;
    if (this.#lapsed.has(tag)) return tooLate();
    const verdicts = this.#gathering();
    verdicts.extend(tag, forMs);
    return verdicts.done.promise;
  }

  /** The new verdicts, and the credit that tops up to `prefetch` but brings no more than `wanted` unseen. */
  nextRequests(prefetch: number, wanted: number): OutgoingRequest[] {
    const credit = Math.max(0, Math.min(this.#settled + prefetch, this.#seen + wanted) - this.#granted);
    const [now, seen, ready] = [this.clock.now(), this.#seen, this.#stall === "over"];
    // A lease runs from when the message is taken, so that must not wait long for something else to say.
    const mustReport = seen > this.#reported.seen && now - this.#reported.at > this.leaseMs / 10;
    const hasNews = this.#mustFree || mustReport || ready || this.#givesBack;
    if (this.#unsent.length === 0 && credit === 0 && !hasNews) return [];
    const requests = this.#unsent.map(({ request }) => ({ ...request, seen: BigInt(seen) }));
    const last = {
      ...requests.pop(),
      seen: BigInt(seen),
      ready,
      credit,
      givesBack: this.#givesBack,
      freedBytes: BigInt(this.#freedBytes),
    };
    this.#unconfirmed.push(...this.#unsent.splice(0));
    this.#granted += credit;
    this.#givesBack = false;
    this.#freedBytes = 0;
    this.#reported = { seen, at: now };
    if (ready) this.#stall = "none";
    return [...requests, last];
  }

  /** Verdicts that were sent fail with `inDoubt`, if there is doubt. All others, now and later, with `unsent`. */
  end(unsent: HopmqError, inDoubt: HopmqError | undefined): void {
    this.#late = new Deferred();
    this.#late.reject(unsent);
    for (const { done } of this.#unsent.splice(0)) done.reject(unsent);
    this.#deliveries.length = 0;
    for (const { done } of this.#unconfirmed.splice(0)) {
      if (inDoubt === undefined) done.resolve();
      else done.reject(inDoubt);
    }
  }

  #takeNext(): Message | undefined {
    const delivery = this.#deliveries[0];
    if (delivery === undefined) return undefined;
    const message = new Message(delivery, this.#offset++, this, this.#seen++);
    if (this.#offset === delivery.header.count) {
      this.#deliveries.shift();
      this.#offset = 0;
      this.#freedBytes += delivery.header.blockBytes;
    }
    this.#onChange();
    return message;
  }

  #gathering(): Verdicts {
    const last = this.#unsent[this.#unsent.length - 1];
    if (last?.isOpen) return last;
    const verdicts = new Verdicts();
    this.#unsent.push(verdicts);
    this.#onChange();
    return verdicts;
  }

  /** Those that the application has taken count as settled from now on, and the others when they are passed over. */
  #lapse(tags: Ranges): void {
    const decided = [...this.#unconfirmed, ...this.#unsent].flatMap((verdicts) => [...verdicts.lapse(tags)]);
    for (const { start, end } of decided) tags.delete(start, end);
    for (const { start, end } of tags) {
      this.#lapsed.add(start, end);
      this.#settled += Math.max(0, Math.min(end, this.#seen) - start);
    }
    this.#stall = "stalled";
    this.#onChange();
  }

  #forgetLapsed(tag: number): boolean {
    const isLapsed = this.#lapsed.has(tag);
    this.#lapsed.delete(tag);
    return isLapsed;
  }

  /** Freed bytes go along with the next request, unless so many have gathered that the node may be waiting. */
  get #mustFree(): boolean {
    return this.#freedBytes >= WINDOW_BYTES / 4;
  }
}

/** Like every verdict's promise, it need not be awaited. */
function tooLate(): Promise<void> {
  const refused = new Deferred();
  refused.reject(leaseLost());
  return refused.promise;
}
