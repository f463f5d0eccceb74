import { Message } from "../../client/message.js";
import { systemClock } from "../../model/clock.js";
import type { Cancel } from "../../model/clock.js";
import { MiB } from "../../model/units.js";
import { whenAborted } from "../stop-signal.js";
import type { Sink } from "./sinks.js";

const BATCH_BYTES = MiB;

/** Even a message that is already waiting takes a moment to arrive. */
const LEAST_WAIT_MS = 250;

/** Hands messages to a sink in batches, and acknowledges each batch once the sink has it. */
export class Taker {
  taken = 0;
  waitedOut = false;
  readonly #sink: Sink;
  readonly #waitMs: number;
  readonly #finished = new AbortController();
  #batch: Message[] = [];
  #batchBytes = 0;
  /** Resolves when all that has been handed over is acknowledged. After a failure it stays rejected. */
  #written: Promise<void> = Promise.resolve();
  #finishing = false;
  #cancelWait: Cancel | undefined;

  constructor(sink: Sink, waitMs: number | undefined, stop: AbortSignal) {
    this.#sink = sink;
    this.#waitMs = Math.max(waitMs ?? Infinity, LEAST_WAIT_MS);
    void whenAborted(stop).then(() => this.finish());
  }

  get finished(): AbortSignal {
    return this.#finished.signal;
  }

  async take(messages: AsyncIterable<Message>, count: number | undefined): Promise<void> {
    this.#wait();
    try {
      for await (const message of messages) {
        if (this.#batch.push(message) === 1) this.#writeSoon();
        this.#batchBytes += message.size;
        // Leaving the loop gives back whatever is unacknowledged, so the last batch must be written first.
        if (++this.taken === count || this.#finishing || this.#batchBytes >= BATCH_BYTES) await this.#written;
        if (this.#finishing || this.taken === count) break;
      }
    } finally {
      await this.#written;
    }
  }

  /** Ends `take` once what it holds is written. */
  finish(): void {
    this.#finishing = true;
    const end = (): void => this.#finished.abort();
    this.#written.then(end, end);
  }

  /** The batch goes on growing until the one before it is written and nothing more is at hand. */
  #writeSoon(): void {
    this.#cancelWait?.();
    // Whatever reads the output may take longer than a lease.
    const letGo = Message.keepAlive(this.#batch);
    this.#written = this.#written.then(async () => {
      await new Promise((resolve) => setImmediate(resolve));
      const batch = this.#batch;
      [this.#batch, this.#batchBytes] = [[], 0];
      await this.#sink(batch);
      for (const message of batch) void message.ack();
      if (this.#batch.length === 0) this.#wait();
    });
    this.#written.finally(letGo).catch(() => this.finish());
  }

  #wait(): void {
    if (this.#waitMs === Infinity) return;
    this.#cancelWait = systemClock.after(this.#waitMs, () => {
      this.waitedOut = true;
      this.finish();
    });
  }
}
