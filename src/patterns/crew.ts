import { setMaxListeners } from "node:events";
import type { Client, ErrorCode, Message, ReceiveOptions } from "../client/index.js";
import { HopmqError, messageOf } from "../model/errors.js";
import { printable } from "../model/text.js";
import { Lost } from "./effects.js";

export interface CrewSettings {
  readonly concurrency: number;
  readonly prefetch: number;
  readonly onError: ((error: unknown, message: Message) => unknown) | undefined;
}

/** All the work of one running pipeline. It stops together, and the first fault of any part stops it. */
export class Crew {
  readonly mq: Client;
  readonly settings: CrewSettings;
  readonly done: Promise<void>;
  readonly #stopping = new AbortController();
  #finish = (): void => {};
  #running = 0;
  #fault: { readonly error: unknown } | undefined;
  #hasWarned = false;

  constructor(mq: Client, settings: CrewSettings) {
    this.mq = mq;
    this.settings = settings;
    // Each queue that is read listens, and a long pipeline has more than Node expects.
    setMaxListeners(Infinity, this.signal);
    this.done = new Promise((resolve, reject) => {
      this.#finish = () => (this.#fault ? reject(this.#fault.error) : resolve());
    });
  }

  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** `done` waits for this. */
  run(work: Promise<unknown>): void {
    this.#running++;
    work.then(this.#leave, (error: unknown) => {
      if (!hasCode(error, "CLOSED")) this.#fault ??= { error };
      this.#stopping.abort();
      this.#leave();
    });
  }

  /** Ends when the pipeline stops. */
  receive(queue: string, options: ReceiveOptions): AsyncIterable<Message> {
    return this.mq.receive(queue, { ...options, signal: this.signal });
  }

  /** Gives a message whose step or transaction has failed its verdict. */
  fail(message: Message, error: unknown): void {
    if (error instanceof Lost) return void message.retry({ delay: 0, why: error });
    const report = (): Promise<void> => this.#report(error, message);
    // A copy that has outlived its lease can look like a repeat of itself. The node ignores that verdict, and so do we.
    if (hasCode(error, "INVALID")) return this.run(message.invalid(error).then(report, () => {}));
    void message.retry({ why: error });
    this.run(report());
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.done;
  }

  readonly #leave = (): void => {
    if (--this.#running === 0) this.#finish();
  };

  async #report(error: unknown, message: Message): Promise<void> {
    const { onError } = this.settings;
    if (onError) await onError(error, message);
    if (onError || this.#hasWarned) return;
    this.#hasWarned = true;
    const fault = `A pipeline failed on ${message.id} (${printable(messageOf(error))}).`;
    process.emitWarning(`${fault} Pass onError to hear of every failure.`, "HopmqWarning");
  }
}

function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof HopmqError && error.code === code;
}
