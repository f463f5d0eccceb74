import type { Socket } from "node:net";
import type { Cancel, Clock } from "../../model/clock.js";

const TURN_MS = 1000;

/**
 * Bounds the handshakes that begin in a second, since each costs far more here than it does the caller. One that
 * succeeds gives its turn back at once, so however many sites redial together, only strangers are slowed.
 */
export class Turnstile {
  readonly #clock: Clock;
  readonly #perSecond: number;
  readonly #turns = new Map<Socket, Cancel>();
  /** Oldest first. The lobby bounds them. */
  readonly #waiting = new Map<Socket, () => void>();

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#perSecond = perSecond;
  }

  enter(socket: Socket, begin: () => void): void {
    this.#waiting.set(socket, begin);
    socket.once("close", () => this.#waiting.delete(socket));
    this.#advance();
  }

  giveBack(socket: Socket): void {
    this.#turns.get(socket)?.();
    this.#turns.delete(socket);
    this.#advance();
  }

  clear(): void {
    this.#waiting.clear();
    for (const cancel of this.#turns.values()) cancel();
  }

  #advance(): void {
    for (const [socket, begin] of this.#waiting) {
      if (this.#turns.size >= this.#perSecond) return;
      this.#waiting.delete(socket);
      this.#turns.set(
        socket,
        this.#clock.after(TURN_MS, () => this.giveBack(socket)),
      );
      begin();
    }
  }
}
