import { HopmqError } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { badArgument, checkOptions, checkWhole } from "./arguments.js";
import type { Message } from "./message.js";
import type { ProviderOptions, ReceiveOptions, Receiver } from "./receiver.js";
import { warnOnce } from "./warn-once.js";

/** Returning acknowledges the message. Throwing has it retried. */
export type Handler = (message: Message) => unknown;

export interface ConsumeOptions extends ProviderOptions {
  /** How many handlers may run at once. Default 1 for `consume`, and 16 for `reply`. */
  readonly concurrency?: number;
  /** As in `receive`. */
  readonly where?: string;
  /** As in `receive`. Default twice `concurrency`, and at least 16. */
  readonly prefetch?: number;
  /**
   * Hears of each throw of the handler. If this throws too, the consumer stops with that error. Default: the
   * first throw becomes a process warning.
   */
  readonly onError?: (error: unknown, message: Message) => unknown;
}

const LEAST_DEFAULT_PREFETCH = 16;

interface Source {
  /** What the application called, for errors. */
  readonly method: string;
  readonly concurrency: number;
  receive(options: ReceiveOptions): Receiver;
  /** Called when the consumer has stopped, for whatever reason. */
  stopped(): void;
}

/** Runs a handler on each message of a queue. */
export class Consumer {
  /**
   * Resolves when the consumer has stopped, and rejects if an error stopped it. Left alone, that is an
   * unhandled rejection: a service that no longer consumes should not look healthy.
   */
  readonly done: Promise<void>;
  /**
   * Resolves once the node has the consumer. For a service or a name it also waits, for a second at most, until every
   * other node has learned of it.
   */
  readonly ready: Promise<void>;
  readonly #stopping = new AbortController();
  /** Many messages share one acknowledgement, which needs watching only once. */
  #lastAck: Promise<void> | undefined;
  #hasWarned = false;

  constructor(source: Source, handle: Handler, options: ConsumeOptions) {
    checkOptions(
      options,
      ["concurrency", "prefetch", "onError", "where", "weight", "priority"],
      source.method,
    );
    const {
      concurrency = source.concurrency,
      onError = warnOnce(source.method, "will be retried if it has attempts left"),
      where,
      weight,
      priority,
    } = options;
    if (typeof handle !== "function" || typeof onError !== "function") {
      throw badArgument(`The handler of ${source.method}(), and its onError, must be functions.`);
    }
    checkWhole(concurrency, "concurrency", 1, MAX_PREFETCH);
    const prefetch =
      options.prefetch ?? Math.min(Math.max(LEAST_DEFAULT_PREFETCH, 2 * concurrency), MAX_PREFETCH);
    const messages = source.receive({ prefetch, where, weight, priority, signal: this.#stopping.signal });
    const workers = Array.from({ length: concurrency }, () => this.#work(messages, handle, onError));
    this.done = this.#finish(workers, messages).finally(() => source.stopped());
    this.ready = messages.ready();
    // A refusal is for `done` to report.
    this.ready.catch(() => {});
  }

  /** Takes no more messages, and waits for the running handlers. So a handler must not await it. */
  stop(): Promise<void> {
    this.#stopping.abort();
    return this.done;
  }

  async #work(
    messages: AsyncIterable<Message>,
    handle: Handler,
    onError: NonNullable<ConsumeOptions["onError"]>,
  ): Promise<void> {
    for await (const message of messages) {
      try {
        await handle(message);
        this.#watch(message.ack());
      } catch (error) {
        void message.retry({ why: error });
        await onError(error, message);
      }
    }
  }

  /** A handler that is too slow would otherwise do its work again and again, and seem to succeed each time. */
  #watch(ack: Promise<void>): void {
    if (ack === this.#lastAck) return;
    this.#lastAck = ack;
    ack.catch((error: unknown) => {
      if (this.#hasWarned || !(error instanceof HopmqError) || error.code !== "LEASE_LOST") return;
      this.#hasWarned = true;
      process.emitWarning(`A handler finished too late. ${error.message}`, "HopmqWarning");
    });
  }

  async #finish(workers: Promise<void>[], messages: AsyncIterator<Message>): Promise<void> {
    const results = await Promise.allSettled(workers);
    await messages.return?.();
    const failure = results.find((result) => result.status === "rejected");
    if (failure !== undefined) throw failure.reason;
  }
}
