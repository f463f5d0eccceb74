import { randomUUID } from "node:crypto";
import { Feed } from "../../client/feed.js";
import type { Nodes } from "../../client/line.js";
import type { Message, RetryOptions } from "../../client/message.js";
import { Receiver } from "../../client/receiver.js";
import { leaseLost } from "../../client/verdicts.js";
import { HopmqError } from "../../model/errors.js";
import { withCommas } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { MAX_RECEIPT_BYTES, MAX_RECEIPTS, MAX_SETTLED_RECEIPTS } from "./limits.js";

export interface Poll {
  readonly queue: string;
  readonly where: string;
  readonly waitMs: number;
  /** Aborted if the caller has gone. */
  readonly signal: AbortSignal;
}

export interface Lent {
  readonly message: Message;
  readonly receipt: string;
}

export interface Verdict extends RetryOptions {
  readonly kind: "ack" | "retry" | "dead-letter" | "invalid";
}

/**
 * The messages that are lent to callers who hold no stream. Each has a consumer to itself, which fetches nothing
 * ahead and lasts until the verdict or the end of the lease. A receipt is good only for the `owner` that got it.
 */
export class Receipts {
  readonly #waiting = new Set<() => void>();
  /** By owner and receipt. */
  readonly #open = new Map<string, Message>();
  /** Likewise, oldest first. */
  readonly #settled = new Map<string, { readonly kind: Verdict["kind"]; readonly done: Promise<void> }>();
  #bytes = 0;

  /** Gives nothing if no message came in time. */
  async take(nodes: Nodes, owner: string, { queue, where, waitMs, signal }: Poll): Promise<Lent | undefined> {
    this.#demandRoom();
    if (signal.aborted) return undefined;
    const feed = new Feed(nodes, { queue, where });
    const receiver = new Receiver(() => feed, { prefetch: 1, limit: 1 });
    // A message that is on its way by then goes back, and that is not counted as an attempt.
    const giveUp = (): void => void receiver.return();
    // However short the wait, it must not hide a refusal.
    const cancel = nodes.clock.after(waitMs, () => void feed.opened.then(giveUp, giveUp));
    signal.addEventListener("abort", giveUp);
    this.#waiting.add(giveUp);
    try {
      const { value: message } = await receiver.next();
      if (!message) return undefined;
      const receipt = randomUUID();
      this.#hold(`${owner} ${receipt}`, message, feed.ended);
      return { message, receipt };
    } finally {
      cancel();
      signal.removeEventListener("abort", giveUp);
      this.#waiting.delete(giveUp);
      giveUp();
    }
  }

  /** Resolves once the verdict is on disk. It can be repeated. */
  settle(owner: string, receipt: string, verdict: Verdict): Promise<void> {
    const key = `${owner} ${receipt}`;
    const { kind, done } = this.#settled.get(key) ?? this.#decide(key, verdict);
    if (kind === verdict.kind) return done;
    return done.then(() => {
      throw alreadySettled(kind);
    });
  }

  extend(owner: string, receipt: string, duration: string | number | undefined): Promise<void> {
    const key = `${owner} ${receipt}`;
    const settled = this.#settled.get(key);
    if (settled) throw alreadySettled(settled.kind);
    return this.#messageOf(key).extend(duration).catch(asLost);
  }

  /** Every receive that is waiting returns with nothing. */
  stopWaiting(): void {
    for (const giveUp of this.#waiting) giveUp();
  }

  #decide(key: string, { kind, delay, why }: Verdict): { kind: Verdict["kind"]; done: Promise<void> } {
    const message = this.#messageOf(key);
    const verdicts = {
      ack: () => message.ack(),
      retry: () => message.retry({ delay, why }),
      "dead-letter": () => message.deadLetter(why),
      invalid: () => message.invalid(why),
    };
    const settled = { kind, done: verdicts[kind]().catch(asLost) };
    this.#settled.set(key, settled);
    if (this.#settled.size > MAX_SETTLED_RECEIPTS)
      this.#settled.delete(this.#settled.keys().next().value ?? "");
    return settled;
  }

  #hold(key: string, message: Message, ended: Promise<void>): void {
    const bytes = message.large ? 0 : message.size;
    this.#open.set(key, message);
    this.#bytes += bytes;
    if (this.#bytes >= MAX_RECEIPT_BYTES) this.stopWaiting();
    void ended.then(() => {
      this.#open.delete(key);
      this.#bytes -= bytes;
    });
  }

  #messageOf(key: string): Message {
    const message = this.#open.get(key);
    if (message) return message;
    throw new HopmqError(
      "LEASE_LOST",
      "The node knows no such receipt of yours. If its lease ran out or the node restarted, the message is " +
        "delivered again. Extend a receipt in time, or raise the queue's lease.",
    );
  }

  #demandRoom(): void {
    if (this.#waiting.size + this.#open.size < MAX_RECEIPTS && this.#bytes < MAX_RECEIPT_BYTES) return;
    const most = `${withCommas(MAX_RECEIPTS)} waiting receives and open receipts, and ${formatSize(MAX_RECEIPT_BYTES)} of their bodies`;
    throw new HopmqError("LIMIT_REACHED", `A node takes ${most}. Settle some, or try again in a moment.`);
  }
}

function alreadySettled(kind: Verdict["kind"]): HopmqError {
  return new HopmqError("ALREADY_DECIDED", `That receipt has had the verdict "${kind}", which stands.`);
}

/** A consumer that has gone with the node's run does not come back, so to try again would be of no use. */
function asLost(error: HopmqError): never {
  throw error.code === "UNREACHABLE" ? leaseLost() : error;
}
