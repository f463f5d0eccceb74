import type { Client, Message } from "../client/index.js";
import { Changes } from "./changes.js";
import { stayConnected } from "./connection.js";
import type { Connection, Context, Dialler } from "./connection.js";
import { explain } from "./failures.js";
import { MAX_BRIDGE_HELD_BYTES, MAX_BRIDGE_WINDOW } from "./limits.js";

/** With `retry`, the other side has refused the message for now, and that is why. "untried" answers a stop or an expiry. */
export type Outcome = "confirmed" | "echo" | "untried" | { readonly retry: string };

export interface Outlet extends Connection {
  /** How many messages the other side lets be unconfirmed. */
  readonly window: number;
  /** Whether one message can cost the connection, and with it the confirmations of others. */
  readonly hangsUp: boolean;
  /** Rejects if the message can never go. It does not settle if the connection is lost first. */
  deliver(message: Message, queue: string): Promise<Outcome>;
}

export interface OutflowSettings {
  readonly queues: readonly string[];
  readonly window: number;
}

interface Entry {
  readonly key: string;
  readonly queue: string;
  /** Its latest delivery, which is the only one that a verdict counts for. */
  message: Message;
  isSent: boolean;
  /** Connections that were lost while it was on its way. */
  losses: number;
}

/** A broker may answer a message that it dislikes by hanging up. So after this many losses a message travels alone. */
const SUSPECT_LOSSES = 2;
/** After this many it goes back to its queue, and the others pass it. */
const GUILTY_LOSSES = 4;

/** A client is not told how long a lease is, so this is well within any that is of use. */
const EXTEND_MS = 300;

/**
 * Carries messages from queues of the node to the other side, and acknowledges each once that has confirmed it.
 * Through an outage it keeps what it has taken. To give that back would use up its attempts, and so dead-letter it.
 */
export class Outflow {
  readonly counts = { carried: 0, echoes: 0, retried: 0, deadLettered: 0 };
  readonly #mq: Client;
  readonly #settings: OutflowSettings;
  readonly #context: Context;
  readonly #changes: Changes;
  /** All that has no verdict yet, oldest first. */
  readonly #held = new Map<string, Entry>();
  /** Messages that were confirmed while the node was away, each with its attempt. They need not go again. */
  readonly #unacknowledged = new Map<string, number>();
  #waiting: Entry[] = [];
  #bytes = 0;
  #outlet: Outlet | undefined;
  #sending = 0;
  #isSuspectSent = false;

  constructor(mq: Client, settings: OutflowSettings, context: Context) {
    this.#mq = mq;
    this.#settings = settings;
    this.#context = context;
    this.#changes = new Changes(context.stop);
  }

  /** `way` is how to reach a broker, or an outlet that is never lost. */
  async run(way: Dialler<Outlet> | Outlet): Promise<void> {
    const extending = setInterval(
      () => this.#held.forEach(({ message }) => void message.extend()),
      EXTEND_MS,
    );
    try {
      await Promise.all([
        "dial" in way
          ? stayConnected(way, (outlet) => this.#use(outlet), this.#context)
          : this.#use(way).then(() => way.close()),
        ...this.#settings.queues.map((queue) => this.#receive(queue)),
      ]);
    } finally {
      clearInterval(extending);
    }
  }

  async #receive(queue: string): Promise<void> {
    const { stop } = this.#context;
    const hasRoom = (): boolean => this.#bytes < MAX_BRIDGE_HELD_BYTES || stop.aborted;
    await this.#changes.until(() => this.#outlet !== undefined || stop.aborted);
    for await (const message of this.#mq.receive(queue, { prefetch: this.#settings.window, signal: stop })) {
      this.#take(message, queue);
      if (!hasRoom()) await this.#changes.until(hasRoom);
    }
  }

  #take(message: Message, queue: string): void {
    const key = `${queue} ${message.id}`;
    if (message.redelivered) {
      const held = this.#held.get(key);
      if (held && held.message.attempt < message.attempt) return void (held.message = message);
      const confirmedAttempt = this.#unacknowledged.get(key) ?? Infinity;
      this.#unacknowledged.delete(key);
      if (confirmedAttempt < message.attempt) return this.#acknowledge(key, message);
    }
    // A replay can put a second copy beside the first, under the same id.
    const unique = this.#held.has(key) ? `${key} ${Math.random()}` : key;
    const losses = message.attempt > SUSPECT_LOSSES ? SUSPECT_LOSSES : 0;
    const entry = { key: unique, queue, message, isSent: false, losses };
    this.#held.set(unique, entry);
    this.#waiting.push(entry);
    this.#bytes += bytesInMemory(message);
    this.#sendWaiting();
  }

  async #use(outlet: Outlet): Promise<void> {
    this.#outlet = outlet;
    void outlet.lost.then((reason) => this.#lose(reason));
    this.#changes.notify();
    this.#sendWaiting();
    await this.#changes.until(() => !this.#outlet || (this.#context.stop.aborted && this.#sending === 0));
  }

  #sendWaiting(): void {
    const outlet = this.#outlet;
    if (!outlet || this.#context.stop.aborted) return;
    for (let next = this.#waiting[0]; next && this.#sending < outlet.window; next = this.#waiting[0]) {
      const isSuspect = next.losses >= SUSPECT_LOSSES && outlet.hangsUp;
      if (this.#sending > 0 && (isSuspect || this.#isSuspectSent)) return;
      this.#isSuspectSent = isSuspect;
      this.#waiting.shift();
      void this.#send(next, outlet);
    }
  }

  async #send(entry: Entry, outlet: Outlet): Promise<void> {
    if (hasExpired(entry.message)) return this.#settle(entry, "untried");
    entry.isSent = true;
    this.#sending++;
    const outcome = await outlet.deliver(entry.message, entry.queue).catch((error: unknown) => ({ error }));
    if (outlet !== this.#outlet) return;
    this.#sending--;
    this.#settle(entry, outcome);
    this.#sendWaiting();
  }

  #settle(entry: Entry, outcome: Outcome | { error: unknown }): void {
    const { key, queue, message } = entry;
    const { log } = this.#context;
    this.#release(entry);
    if (outcome === "untried") {
      // Only the node knows what the queue does with what expires. Closing the client gives back the others.
      if (hasExpired(message)) void message.retry({ delay: 0 });
    } else if (typeof outcome === "string") {
      this.counts[outcome === "echo" ? "echoes" : "carried"]++;
      this.#acknowledge(key, message);
    } else if ("retry" in outcome) {
      this.counts.retried++;
      log.warn({ id: message.id }, `A message of ${queue} has failed an attempt: ${outcome.retry}`);
      void message.retry({ why: outcome.retry });
    } else {
      this.counts.deadLettered++;
      log.error({ id: message.id }, `A message of ${queue} is now a dead letter: ${explain(outcome.error)}`);
      void message.deadLetter(outcome.error);
    }
  }

  #acknowledge(key: string, message: Message): void {
    message.ack().catch(() => {
      const known = this.#unacknowledged.set(key, message.attempt);
      if (known.size > MAX_BRIDGE_WINDOW) known.delete(known.keys().next().value ?? key);
    });
  }

  #release({ key, message }: Entry): void {
    this.#held.delete(key);
    this.#bytes -= bytesInMemory(message);
    this.#changes.notify();
  }

  #lose(reason: unknown): void {
    for (const entry of this.#held.values()) {
      if (entry.isSent && ++entry.losses >= GUILTY_LOSSES)
        this.#settle(entry, { retry: `The connection is lost whenever it is sent: ${explain(reason)}` });
      entry.isSent = false;
    }
    this.#waiting = [...this.#held.values()];
    this.#outlet = undefined;
    this.#sending = 0;
    this.#changes.notify();
  }
}

function bytesInMemory(message: Message): number {
  return message.large ? 0 : message.size;
}

export function hasExpired({ expiresAt }: Message): boolean {
  return expiresAt !== undefined && expiresAt.getTime() <= Date.now();
}
