import { setTimeout } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { HalfMessage, Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { formatSize } from "../model/units.js";
import type { Crew } from "./crew.js";
import { Effects, Lost } from "./effects.js";
import { MAX_PAGE_BYTES, PAGES } from "./limits.js";

/** What is kept for one key. */
export interface Entry {
  readonly state: unknown;
  /** Names the timer that counts. Those that it has replaced still fire, and are passed over. */
  readonly timer?: string | undefined;
}

const PAGE = "hopmq.page";

// The two share an order key, so that the node gives out one at a time, and a bid only if there is no charter.
const CHARTER = { type: "hopmq.charter", orderKey: "charter", priority: 9 };
const BID = { type: "hopmq.bid", orderKey: "charter", priority: 0 };

/** Well within any lease. */
const REST_MS = 250;

export function pageOf(key: string): number {
  return crc32(key) % PAGES;
}

/** The states of some keys, as one message has them. */
export class Page {
  readonly entries: Map<string, Entry>;
  readonly #queue: string;
  readonly #message: Message;

  constructor(queue: string, message: Message) {
    this.entries = new Map(message.json<[string, Entry][]>());
    this.#queue = queue;
    this.#message = message;
  }

  /** The message that is to take the place of the one that it was read from. */
  write(): HalfMessage {
    const body = JSON.stringify([...this.entries]);
    if (Buffer.byteLength(body) <= MAX_PAGE_BYTES)
      return pageMessage(this.#queue, numberOf(this.#message), body);
    throw new HopmqError(
      "LIMIT_REACHED",
      `A page of ${this.#queue} would grow beyond ${formatSize(MAX_PAGE_BYTES)}. ` +
        "Keep less for each key, as with checkIn(), or shorten the timeout.",
    );
  }
}

/**
 * Keeps the states of a step in a queue, as a fixed number of messages. To change a page is to acknowledge it and send
 * its successor, in the transaction that acknowledges the cause. So holding a page is the lock on it, a process that
 * has lost it can change nothing, and there is nothing in memory to recover.
 */
export class Pages {
  readonly queue: string;
  readonly #crew: Crew;

  constructor(crew: Crew, queue: string) {
    this.queue = queue;
    this.#crew = crew;
  }

  /**
   * Makes the empty pages, unless that has ever been done. A consumer cannot tell a message that is absent from one that
   * is late, so each process sends a bid, and sees whether a bid or the charter comes.
   */
  async establish(): Promise<void> {
    const { queue } = this;
    while (!this.#crew.signal.aborted) {
      await this.#insist(() => this.#crew.mq.send(queue, "", BID));
      const first = await this.#take(`type in ['${CHARTER.type}', '${BID.type}']`);
      if (!first) return;
      const isNew = first.type === BID.type;
      const pages = Array.from({ length: isNew ? PAGES : 0 }, (_, page) => pageMessage(queue, page, "[]"));
      if (!(await this.#replace(first, [{ to: queue, body: "", ...CHARTER }, ...pages]))) continue;
      if (!isNew) void (await this.#take(`type == '${BID.type}'`))?.ack();
      return;
    }
  }

  /**
   * As many pages as are asked for, each as soon as it is free. One that is written back meanwhile can come again, in
   * place of another.
   */
  take(numbers: readonly number[]): AsyncIterable<Message> {
    const where = `headers['${PAGE}'] in ['${numbers.join("','")}']`;
    return this.#crew.receive(this.queue, { where, limit: numbers.length });
  }

  /** Writes a page back unchanged. To give it back would use up one of its attempts. */
  async renew(page: Message): Promise<void> {
    if (!(await this.#replace(page, [pageMessage(this.queue, numberOf(page), page.body)])))
      this.release(page);
  }

  /** For a page whose transaction was `Lost`, perhaps over another of its messages. */
  release(page: Message): void {
    void page.retry({ delay: 0 });
  }

  async #take(where: string): Promise<Message | undefined> {
    for await (const message of this.#crew.receive(this.queue, { where, limit: 1 })) return message;
    return undefined;
  }

  /** False if the message was lost meanwhile. */
  #replace(message: Message, successors: readonly HalfMessage[]): Promise<boolean> {
    const effects = new Effects(this.#crew.mq);
    effects.sends.push(...successors);
    return this.#insist(() => effects.commit([message]), message);
  }

  /** Waits out a full disk or an absent node. Were `held` to lapse again and again, it would end as a dead letter. */
  async #insist(attempt: () => Promise<unknown>, held?: Message): Promise<boolean> {
    while (true) {
      try {
        await attempt();
        return true;
      } catch (error) {
        if (error instanceof Lost) return false;
        if (!(error instanceof HopmqError && (error.retryable || error.code === "OUTCOME_UNKNOWN")))
          throw error;
      }
      if (this.#crew.signal.aborted) return false;
      void held?.extend();
      await setTimeout(REST_MS);
    }
  }
}

export function numberOf(page: Message): number {
  return Number(page.headers[PAGE]);
}

function pageMessage(to: string, page: number, body: string | Buffer): HalfMessage {
  return { to, body, type: PAGE, contentType: "application/json", headers: { [PAGE]: String(page) } };
}
