import type { Readable } from "node:stream";
import { every } from "../model/clock.js";
import type { Cancel, Clock } from "../model/clock.js";
import { messageOf } from "../model/errors.js";
import { MAX_REASON_LENGTH } from "../model/limits.js";
import { badArgument, checkDelay, checkLifetime, checkOptions } from "./arguments.js";
import { Download } from "./download.js";
import { MessageView } from "./message-view.js";
import type { OpenedDelivery } from "./message-view.js";

export interface Refusal {
  readonly kind: "retry" | "dead-letter" | "invalid";
  readonly why: string;
  readonly delayMs?: number | undefined;
}

/** How a transaction names a message. */
export interface Holding {
  readonly consumer: string;
  readonly tag: number;
}

export interface Settler {
  /** What the node calls the stream that brought the messages. */
  readonly consumer: string;
  readonly clock: Clock;
  readonly leaseMs: number;
  /** Without a refusal, it acknowledges. */
  settle(tag: number, refusal?: Refusal): Promise<void>;
  extend(tag: number, forMs: number | undefined): Promise<void>;
  /** A transaction has acknowledged one of its messages. */
  transacted(): void;
}

export interface RetryOptions {
  /** How long it waits: "30s", or milliseconds. The default is the queue's back-off for this attempt. */
  readonly delay?: string | number;
  /** What went wrong, as text or an error. A dead letter keeps the last. */
  readonly why?: unknown;
}

/**
 * A message that a consumer holds. The first of `ack`, `retry`, `deadLetter` and `invalid` decides, and later calls
 * change nothing. Each resolves when it is on the node's disk, and need not be awaited.
 */
export class Message extends MessageView {
  readonly #settler: Settler;
  readonly #tag: number;
  #settled: Promise<void> | undefined;
  /** The outcome of the transaction that is to acknowledge it. */
  #pledge: Promise<void> | undefined;
  #acksWhenRead = false;

  constructor(delivery: OpenedDelivery, offset: number, settler: Settler, tag: number) {
    super(delivery, offset);
    this.#settler = settler;
    this.#tag = tag;
  }

  /** Extends the leases of these messages again and again, until that is cancelled. */
  static keepAlive(messages: readonly Message[]): Cancel {
    const [first] = messages;
    if (!first) return () => {};
    const { clock, leaseMs } = first.#settler;
    return every(clock, leaseMs / 3, () => messages.forEach((message) => void message.extend()));
  }

  /** Extends the lease to a time by the client's clock, if that is later. */
  static keepUntil(message: Message, time: number): void {
    const { clock, leaseMs } = message.#settler;
    if (time - clock.now() > leaseMs) void message.extend(time - clock.now());
  }

  /** For a large reply, which would be gone if it were acknowledged as soon as it came. */
  static ackWhenRead(message: Message): void {
    message.#acksWhenRead = true;
  }

  /** Leaves the verdict to the transaction that has this `outcome`, until `endPledge`. Undefined if it has been already. */
  static pledge(message: Message, outcome: Promise<void>): Holding | undefined {
    if (message.#pledge === outcome) return undefined;
    if (message.#pledge ?? message.#settled)
      throw badArgument(
        `${message.id} has a verdict already, or is in another transaction. Give it only one.`,
      );
    message.#pledge = outcome;
    return { consumer: message.#settler.consumer, tag: message.#tag };
  }

  static endPledge(message: Message, isAcknowledged: boolean): void {
    if (isAcknowledged) {
      message.#settled = message.#pledge;
      message.#settler.transacted();
    }
    message.#pledge = undefined;
  }

  /** While a large body is being read, the lease is extended. */
  override stream(): Readable {
    const stream = super.stream();
    if (!(stream instanceof Download)) return stream;
    const { clock, leaseMs } = this.#settler;
    let extendedAt = -Infinity;
    stream.onProgress = () => {
      if (clock.now() - extendedAt < leaseMs / 10) return;
      extendedAt = clock.now();
      void this.extend();
    };
    return this.#acksWhenRead ? stream.once("end", () => void this.ack()) : stream;
  }

  /** Removes the message from its queue. */
  ack(): Promise<void> {
    return this.#pledge ?? (this.#settled ??= this.#settler.settle(this.#tag));
  }

  /** Has it delivered again after a while. If that was its last attempt, it becomes a dead letter. */
  retry(options: RetryOptions = {}): Promise<void> {
    checkOptions(options, ["delay", "why"], "retry");
    const { delay, why } = options;
    return this.#refuse("retry", why, delay === undefined ? undefined : checkDelay(delay, "delay"));
  }

  /** Moves it to `dead-letters`, because it cannot be processed. */
  deadLetter(why?: unknown): Promise<void> {
    return this.#refuse("dead-letter", why);
  }

  /** Moves it to `invalid-messages`, because its content is wrong. */
  invalid(why?: unknown): Promise<void> {
    return this.#refuse("invalid", why);
  }

  /** Keeps it with this consumer for another lease from now, or for `duration`. Rejects with LEASE_LOST if it is too late. */
  extend(duration?: string | number): Promise<void> {
    const forMs = duration === undefined ? undefined : checkLifetime(duration, "The duration of extend()");
    return this.#settled ?? this.#settler.extend(this.#tag, forMs);
  }

  #refuse(kind: Refusal["kind"], why: unknown = "", delayMs?: number): Promise<void> {
    if (this.#pledge) return this.#pledge;
    return (this.#settled ??= this.#settler.settle(this.#tag, {
      kind,
      why: messageOf(why).slice(0, MAX_REASON_LENGTH),
      delayMs,
    }));
  }
}
