import { randomBytes } from "node:crypto";
import type { Client, Message } from "../../client/index.js";
import { HopmqError } from "../../model/errors.js";
import { BUNDLE_BYTES, MAX_BUNDLE_MESSAGES } from "../../model/limits.js";
import { withCommas } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import { PATIENCE_MS } from "../find-node.js";

/** Each body begins with its number. */
export const NUMBER_BYTES = 8;

const PREFETCH = 16_384;

/** Numbered messages from one client to another, each checked as it arrives. */
export class Trial {
  sent = 0;
  received = 0;
  readonly #sender: Client;
  readonly #receiver: Client;
  readonly #address: string;
  /** Random, so that a link that compresses gains nothing. */
  readonly #filler: Buffer;
  readonly #arrivals: AsyncIterator<Message>;
  readonly #ended = new AbortController();
  #goal = 0;

  constructor(sender: Client, receiver: Client, address: string, size: number) {
    this.#sender = sender;
    this.#receiver = receiver;
    this.#address = address;
    this.#filler = randomBytes(size - NUMBER_BYTES);
    const messages = receiver.receive(address, { prefetch: PREFETCH, signal: this.#ended.signal });
    this.#arrivals = messages[Symbol.asyncIterator]();
  }

  /** Returns how long the messages took. After `stop` it sends no more, and collects those on their way. */
  async carry(count: number, stop: AbortSignal): Promise<number> {
    const startedAt = performance.now();
    this.#goal += count;
    await Promise.all([this.#send(stop), this.#receive()]);
    return performance.now() - startedAt;
  }

  async close(): Promise<void> {
    this.#ended.abort();
    await this.#arrivals.return?.();
    await Promise.all([this.#sender.close(), this.#receiver.close()]);
  }

  async #send(stop: AbortSignal): Promise<void> {
    const batchSize = Math.min(
      MAX_BUNDLE_MESSAGES,
      Math.ceil(BUNDLE_BYTES / (this.#filler.length + NUMBER_BYTES)),
    );
    const refusals: unknown[] = [];
    let answered: Promise<unknown> | undefined;
    while (this.sent < this.#goal && refusals.length === 0 && !this.#ended.signal.aborted) {
      await this.#sender.ready();
      const batch = Array.from({ length: Math.min(batchSize, this.#goal - this.sent) }, () =>
        this.#sendNext(),
      );
      answered = Promise.all(batch).catch((error: unknown) => refusals.push(error));
      if (stop.aborted) this.#goal = this.sent;
    }
    await answered;
    if (refusals.length > 0) throw refusals[0];
  }

  #sendNext(): Promise<unknown> {
    const body = Buffer.allocUnsafe(NUMBER_BYTES + this.#filler.length);
    this.#filler.copy(body, body.writeDoubleBE(this.sent++));
    return this.#sender.send(this.#address, body);
  }

  async #receive(): Promise<void> {
    const watchdog = setTimeout(() => this.#ended.abort(), PATIENCE_MS).unref();
    while (this.received < this.#goal) {
      const next = await this.#arrivals.next();
      if (next.done) {
        throw new HopmqError(
          "TIMEOUT",
          `Nothing reached ${this.#address} for ${formatDuration(PATIENCE_MS)}. hopmq link list may say why. ` +
            "What is on its way will bring that queue back: delete it then.",
        );
      }
      this.#check(next.value.body);
      void next.value.ack();
      watchdog.refresh();
    }
    clearTimeout(watchdog);
  }

  #check(bytes: Uint8Array): void {
    const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    if (!this.#filler.equals(body.subarray(NUMBER_BYTES)) || body.readDoubleBE() !== this.received) {
      throw new HopmqError(
        "INTERNAL",
        `Message ${withCommas(this.received + 1)} was lost, changed or delivered out of turn. ` +
          "A node that restarts during the run delivers some again. Any other cause is a fault: please report it.",
      );
    }
    this.received++;
  }
}
