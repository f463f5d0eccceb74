import { parsePattern } from "../model/topic.js";
import { checkOptions, checkText } from "./arguments.js";
import type { Feed } from "./feed.js";
import type { Message } from "./message.js";
import { Receiver } from "./receiver.js";

export interface WatchOptions {
  /** A CEL expression. Only the publications that pass it are seen. */
  readonly where?: string;
  /** Ends the loop, without an error. */
  readonly signal?: AbortSignal;
}

const PREFETCH = 1024;

type Step = IteratorResult<Message, undefined>;

/** A subscription that lasts as long as its loop. It begins when it is made, and not when it is first read. */
export class Watch implements AsyncIterableIterator<Message, undefined> {
  /** Resolves once this node has the subscription. Other nodes learn of it a moment later. */
  readonly ready: Promise<void>;
  readonly #receiver: Receiver;
  #first: Promise<Step> | undefined;
  /** A large message stays at the node until the loop goes on, so that its body can be read. */
  #large: Message | undefined;

  constructor(
    open: (watch: { pattern: string; where: string }) => Feed,
    pattern: string,
    options: WatchOptions,
  ) {
    checkOptions(options, ["where", "signal"], "watch");
    const { where = "", signal } = options;
    const watch = {
      pattern: parsePattern(checkText(pattern, "A pattern")),
      where: checkText(where, "where"),
    };
    let feed: Feed | undefined;
    this.#receiver = new Receiver(() => (feed = open(watch)), { prefetch: PREFETCH, signal });
    this.#first = this.#take();
    // A refusal is for the loop to throw, if there is one.
    this.#first.catch(() => {});
    this.ready = feed?.opened ?? Promise.resolve();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<Step> {
    const step = this.#first ?? this.#take();
    this.#first = undefined;
    return step;
  }

  return(): Promise<Step> {
    this.#first = undefined;
    void this.#large?.ack();
    return this.#receiver.return();
  }

  async #take(): Promise<Step> {
    void this.#large?.ack();
    const step = await this.#receiver.next();
    if (step.value?.large) this.#large = step.value;
    else void step.value?.ack();
    return step;
  }
}
