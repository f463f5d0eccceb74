import type { HopmqError } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { badArgument, checkOptions, checkWhole } from "./arguments.js";
import type { Feed, Reader } from "./feed.js";
import type { Message } from "./message.js";

export interface ProviderOptions {
  /** For a service: this node's share among providers of the same priority, from 1 to 1,000. Default 1. */
  readonly weight?: number;
  /** For a service: from 0 to 9. While this provider can be reached, lower ones get nothing. Default 4. */
  readonly priority?: number;
}

export interface ReceiveOptions extends ProviderOptions {
  /** A CEL expression. Only the messages that pass it are taken, and the others stay for other consumers. */
  readonly where?: string;
  /** How many messages may be unacknowledged at once, counting those fetched ahead. Default 100. */
  readonly prefetch?: number;
  /** Ends the loop after this many messages. No more than that are fetched. */
  readonly limit?: number;
  /** Ends the loop, without an error. */
  readonly signal?: AbortSignal;
}

const DEFAULT_PREFETCH = 100;

type Step = IteratorResult<Message, undefined>;

const DONE: Step = { done: true, value: undefined };

/** The iterator behind `for await`. It is written by hand because a generator costs several promises a step. */
export class Receiver implements AsyncIterableIterator<Message, undefined>, Reader {
  readonly prefetch: number;
  wanted: number;
  readonly #signal: AbortSignal | undefined;
  readonly #openFeed: () => Feed;
  readonly #waiters: ((step: Step | Promise<Step>) => void)[] = [];
  readonly #enlist = (resolve: (step: Step | Promise<Step>) => void): void =>
    void this.#waiters.push(resolve);
  readonly #leave = (): void => {
    if (this.#left) return;
    this.#feed?.detach();
    this.ended();
  };
  #feed: Feed | undefined;
  #left = false;
  #error: HopmqError | undefined;

  /** Nothing is fetched until the first message is asked for. */
  constructor(openFeed: () => Feed, options: ReceiveOptions) {
    checkOptions(options, ["prefetch", "limit", "signal", "where", "weight", "priority"], "receive");
    const { prefetch = DEFAULT_PREFETCH, limit = Infinity, signal } = options;
    if (signal !== undefined && !(signal instanceof AbortSignal))
      throw badArgument("signal must be an AbortSignal.");
    this.prefetch = checkWhole(prefetch, "prefetch", 1, MAX_PREFETCH);
    this.wanted = limit === Infinity ? limit : checkWhole(limit, "limit", 0);
    this.#signal = signal;
    this.#openFeed = openFeed;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** As `Feed.ready`, once the first message has been asked for. */
  async ready(): Promise<void> {
    await this.#feed?.ready();
  }

  next(): Promise<Step> {
    if (this.#feed === undefined && !this.#left) this.#start();
    if (this.wanted === 0) this.#leave();
    if (this.#left) return this.#last();
    const message = this.#take();
    return message === undefined
      ? new Promise(this.#enlist)
      : Promise.resolve({ done: false, value: message });
  }

  async return(): Promise<Step> {
    this.#leave();
    await this.#feed?.settled();
    return DONE;
  }

  wake(): void {
    while (this.#waiters.length > 0) {
      if (this.wanted === 0) return this.#leave();
      const message = this.#take();
      if (message === undefined) return;
      this.#waiters.shift()?.({ done: false, value: message });
    }
  }

  ended(error?: HopmqError): void {
    if (this.#left) return;
    this.#left = true;
    this.#error = error;
    this.#signal?.removeEventListener("abort", this.#leave);
    for (const resolve of this.#waiters.splice(0)) resolve(this.#last());
  }

  #start(): void {
    if (this.wanted === 0 || this.#signal?.aborted) return this.ended();
    this.#feed = this.#openFeed();
    this.#feed.attach(this);
    this.#signal?.addEventListener("abort", this.#leave);
  }

  #take(): Message | undefined {
    const message = this.#feed?.take();
    if (message !== undefined) this.wanted--;
    return message;
  }

  #last(): Promise<Step> {
    return this.#error === undefined ? this.return() : Promise.reject(this.#error);
  }
}
