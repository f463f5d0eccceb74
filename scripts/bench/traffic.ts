import { randomBytes } from "node:crypto";

/** Sends that may be unconfirmed, and deliveries that may be unacknowledged. */
export const WINDOW = 1000;

const NUMBER_BYTES = 4;

export type Send = (body: Buffer, confirmed: () => void) => void;

/** For a client that confirms by callback. A send that it refuses ends the benchmark. */
export function orThrow(confirmed: () => void): (error: unknown) => void {
  return (error) => {
    if (error) throw error;
    confirmed();
  };
}

/** Numbered random messages, each checked as it arrives. */
export class Traffic {
  sent = 0;
  /** Counts each message once. */
  arrived = 0;
  doubled = 0;
  reordered = 0;
  damaged = 0;
  readonly #bodies: Buffer[];
  /** For each message, its sender, from 1 to 255, or 0 once it has arrived. A long run has 100 million. */
  #awaitedFrom = new Uint8Array(WINDOW);
  /** By sender, the highest number that has arrived. There is no order between senders. */
  readonly #highest = new Uint32Array(256);
  #waiter: { count: number; resolve: () => void } | undefined;

  /** Bodies are made once and used in turn. A client may hold on to one until it is confirmed. */
  constructor(size: number, bodies = 4 * WINDOW) {
    this.#bodies = Array.from({ length: bodies }, () => randomBytes(size));
  }

  /** Resolves once all are confirmed. Each sender may have `window` unconfirmed. */
  async send(senders: Send | readonly Send[], count: number, window = WINDOW): Promise<void> {
    const goal = this.sent + count;
    await Promise.all([senders].flat().map((send, index) => this.#feed(send, index + 1, goal, window)));
  }

  readonly check = (body: Uint8Array): void => {
    const number = body[0]! + (body[1]! << 8) + (body[2]! << 16) + (body[3]! << 24);
    const sender = this.#awaitedFrom[number];
    const original = this.#bodies[number % this.#bodies.length];
    if (number >= this.sent || original?.compare(body, NUMBER_BYTES, body.length, NUMBER_BYTES) !== 0) {
      this.damaged++;
    } else if (!sender) {
      this.doubled++;
    } else {
      this.#awaitedFrom[number] = 0;
      if (number < this.#highest[sender]!) this.reordered++;
      else this.#highest[sender] = number;
      if (++this.arrived === this.#waiter?.count) this.#waiter.resolve();
    }
  };

  /** Resolves when `count` have arrived in all, or when none has for `patienceMs`. */
  async arrival(count = this.sent, patienceMs = 60_000): Promise<void> {
    if (this.arrived >= count) return;
    let watchdog: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      let before = this.arrived;
      this.#waiter = { count, resolve };
      watchdog = setInterval(
        () => (this.arrived === before ? resolve() : (before = this.arrived)),
        patienceMs,
      );
    });
    clearInterval(watchdog);
  }

  /** Sends `count` more, and returns the time from the first send to the last arrival. */
  async carry(senders: Send | readonly Send[], count: number, window = WINDOW): Promise<number> {
    const startedAt = performance.now();
    const confirmed = this.send(senders, count, window);
    await this.arrival(this.arrived + count);
    const elapsedMs = performance.now() - startedAt;
    await confirmed;
    this.audit();
    return elapsedMs;
  }

  /** Throws unless each message has arrived once, in order and intact. */
  audit(): void {
    const { sent, arrived, doubled, reordered, damaged } = this;
    if (arrived === sent && doubled + reordered + damaged === 0) return;
    throw new Error(
      `Of ${sent} messages, ${sent - arrived} were lost, ${doubled} doubled, ${reordered} reordered and ${damaged} damaged.`,
    );
  }

  #feed(send: Send, sender: number, goal: number, window: number): Promise<void> {
    let unconfirmed = 0;
    return new Promise((resolve) => {
      const fill = () => {
        for (; unconfirmed < window && this.sent < goal; unconfirmed++)
          send(this.#nextBody(sender), confirmed);
        if (unconfirmed === 0) resolve();
      };
      const confirmed = () => {
        unconfirmed--;
        fill();
      };
      fill();
    });
  }

  #nextBody(sender: number): Buffer {
    if (this.sent === this.#awaitedFrom.length) {
      const grown = new Uint8Array(2 * this.sent);
      grown.set(this.#awaitedFrom);
      this.#awaitedFrom = grown;
    }
    this.#awaitedFrom[this.sent] = sender;
    const body = this.#bodies[this.sent % this.#bodies.length]!;
    body.writeUInt32LE(this.sent++);
    return body;
  }
}
