import { createHash } from "node:crypto";
import type { Clock } from "../model/clock.js";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { REPLY_PREFIX } from "../model/names.js";
import { randomToken } from "../model/random.js";
import { printable } from "../model/text.js";
import { formatDuration } from "../model/units.js";
import { badArgument, checkLifetime, checkOptions } from "./arguments.js";
import { Deferred } from "./deferred.js";
import { Feed } from "./feed.js";
import type { SendOptions } from "./label.js";
import type { Nodes } from "./line.js";
import { Message } from "./message.js";
import { clientClosed } from "./producer.js";
import type { Producer } from "./producer.js";
import { MessageView } from "./message-view.js";
import { Receiver } from "./receiver.js";

export interface RequestOptions extends Omit<
  SendOptions,
  "replyTo" | "correlationId" | "idempotencyKey" | "ttl" | "delay" | "deliverAt" | "report"
> {
  /** How long to wait: "3s", or milliseconds. The request expires then too, wherever it is. Default "30s". */
  readonly timeout?: string | number;
}

export interface GatherOptions extends RequestOptions {
  /** Hears of each reply as it comes. */
  readonly onReply?: (reply: Message) => void;
}

export interface Gathered {
  /** In the order in which they came. Those that failed have an `error`. */
  readonly replies: readonly Message[];
  /** Whether every recipient answered before time was up. */
  readonly complete: boolean;
}

const REQUEST_OPTIONS = ["headers", "priority", "type", "contentType", "orderKey", "timeout"];
const DEFAULT_TIMEOUT_MS = 30_000;
const PREFETCH = 1024;

/** Shares are fractions, and their sum is not exact. */
const ROUNDING = 1e-6;

/** A request that has yet to be answered. */
interface Question {
  /** `recipients` is how many nodes it went to, or Infinity until the node has said. */
  isAnswered(recipients: number): boolean;
  hear(reply: Message): void;
}

/** A client's requests. Their replies share one temporary queue, which is opened for the first. */
export class Requester {
  readonly #nodes: Nodes;
  readonly #clock: Clock;
  readonly #producer: Producer;
  readonly #afterResponders: () => Promise<unknown>;
  /** By correlation id. */
  readonly #waiting = new Map<string, { hear(reply: Message): void; readonly done: Deferred<boolean> }>();
  readonly #queue: string;
  #secret: string | undefined;
  #feed: Feed | undefined;
  #asked = 0;
  #closed = false;

  /** `afterResponders` resolves once the node has those that this client has just started. */
  constructor(nodes: Nodes, producer: Producer, afterResponders: () => Promise<unknown>) {
    this.#nodes = nodes;
    this.#clock = nodes.clock;
    this.#queue = REPLY_PREFIX + randomToken(nodes.random);
    this.#producer = producer;
    this.#afterResponders = afterResponders;
  }

  get isOpen(): boolean {
    return this.#feed !== undefined;
  }

  async request(address: string, body: unknown, options: RequestOptions): Promise<Message> {
    checkOptions(options, REQUEST_OPTIONS, "request");
    let reply: Message | undefined;
    await this.#ask(address, body, options, {
      isAnswered: () => reply !== undefined,
      hear: (first) => (reply ??= first),
    });
    if (!reply) throw unanswered(address, options);
    if (reply.error === undefined) return reply;
    const failure = `The responder for ${address} at ${reply.origin} failed: ${printable(reply.error)}`;
    throw new HopmqError("REQUEST_FAILED", failure, { cause: reply });
  }

  async requestAll(address: string, body: unknown, options: GatherOptions): Promise<Gathered> {
    checkOptions(options, [...REQUEST_OPTIONS, "onReply"], "requestAll");
    const { onReply = () => {} } = options;
    if (typeof onReply !== "function") throw badArgument("onReply must be a function.");
    const replies: Message[] = [];
    let nodes = 0;
    const complete = await this.#ask(address, body, options, {
      isAnswered: (recipients) => nodes >= recipients - ROUNDING,
      hear(reply) {
        nodes += MessageView.shareOf(reply);
        replies.push(reply);
        onReply(reply);
      },
    });
    return { replies, complete };
  }

  /** Waits for the requests that are under way. */
  async close(): Promise<void> {
    while (this.#waiting.size > 0)
      await Promise.allSettled(Array.from(this.#waiting.values(), ({ done }) => done.promise));
    this.#closed = true;
    await this.#feed?.close();
  }

  /** Resolves with whether the question was answered in time. */
  async #ask(address: string, body: unknown, options: RequestOptions, question: Question): Promise<boolean> {
    if (this.#closed || this.#producer.closing) throw clientClosed();
    const timeoutMs = timeoutOf(options);
    const expiresAt = this.#clock.now() + timeoutMs;
    const correlationId = this.#nextCorrelationId();
    const done = new Deferred<boolean>();
    let recipients = Infinity;
    const review = (): void => {
      if (question.isAnswered(recipients)) done.resolve(true);
    };
    const heard = new Set<string>();
    const hear = (reply: Message): void => {
      const responder = MessageView.responderOf(reply);
      if (heard.has(responder)) return void reply.ack();
      heard.add(responder);
      question.hear(reply);
      review();
    };
    const send = async (): Promise<void> => {
      const feed = (this.#feed ??= this.#listen());
      await Promise.all([feed.connected(), this.#afterResponders()]);
      if (!this.#waiting.has(correlationId)) return;
      const instructions = {
        ...options,
        correlationId,
        replyTo: `${this.#queue}@${feed.node}`,
        expiresAt,
        request: true,
      };
      ({ recipients } = await this.#producer.submit(address, body, instructions));
      review();
    };
    this.#waiting.set(correlationId, { hear, done });
    const cancel = this.#clock.after(timeoutMs, () => done.resolve(false));
    send().catch((error: unknown) => done.reject(toHopmqError(error)));
    try {
      return await done.promise;
    } finally {
      cancel();
      this.#waiting.delete(correlationId);
    }
  }

  /** Every responder learns the queue's name, and must not be able to answer what another was asked. */
  #nextCorrelationId(): string {
    const { random } = this.#nodes;
    this.#secret ??= randomToken(random) + randomToken(random);
    return createHash("sha256").update(`${this.#secret}.${++this.#asked}`).digest("hex").slice(0, 24);
  }

  /** The queue keeps its name through reconnections, so a reply that comes after one is still heard. */
  #listen(): Feed {
    const feed = new Feed(this.#nodes, { queue: this.#queue });
    const listen = async (): Promise<void> => {
      for await (const reply of new Receiver(() => feed, { prefetch: PREFETCH })) {
        const waiting = this.#waiting.get(reply.correlationId ?? "");
        // A large one that is never read comes again when its lease ends, and nobody waits for it then.
        if (waiting && reply.large) Message.ackWhenRead(reply);
        else void reply.ack();
        try {
          waiting?.hear(reply);
        } catch (error) {
          waiting?.done.reject(toHopmqError(error, "BAD_ARGUMENT"));
        }
      }
    };
    const forget = (): void => void (this.#feed = undefined);
    // A refusal reaches each request that waits for the queue to open, and the next one tries again.
    listen().then(forget, forget);
    return feed;
  }
}

function timeoutOf({ timeout = DEFAULT_TIMEOUT_MS }: RequestOptions): number {
  return checkLifetime(timeout, "timeout");
}

export function unanswered(address: string, options: RequestOptions): HopmqError {
  return new HopmqError(
    "TIMEOUT",
    `No reply came from ${address} within ${formatDuration(timeoutOf(options))}. The request has expired, ` +
      "but it may have been done, or be done yet. Check the responder and the links to it, or wait longer.",
  );
}
