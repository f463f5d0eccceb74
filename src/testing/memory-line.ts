import type { Clock } from "../model/clock.js";

export interface Shape {
  /** One way. */
  readonly delayMs?: number;
  readonly bytesPerSecond?: number;
}

/** A dial, a frame or an end, on its way. */
export interface Packet {
  readonly bytes: number;
  /** Whether its pipe has failed, so that it need not be sent after all. */
  abandoned(): boolean;
  left(): void;
  arrived(): void;
  lost(): void;
}

/** One direction between two hosts. Packets leave one at a time, and arrive in the order that they left. */
export class MemoryLine {
  state: "up" | "cut" | "blackholed" = "up";
  shape: Shape = {};
  sentBytes = 0;

  readonly #clock: Clock;
  readonly #waiting: Packet[] = [];
  readonly #travelling: Packet[] = [];
  #lastArrivalMs = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  send(packet: Packet): void {
    if (this.#waiting.push(packet) === 1) this.#sendNext();
  }

  #sendNext(): void {
    while (this.#waiting[0]?.abandoned()) this.#waiting.shift();
    const packet = this.#waiting[0];
    if (!packet) return;
    this.#after((1000 * packet.bytes) / (this.shape.bytesPerSecond ?? Infinity), () => {
      this.#waiting.shift();
      this.#sendNext();
      if (!packet.abandoned()) this.#launch(packet);
    });
  }

  #launch(packet: Packet): void {
    this.sentBytes += packet.bytes;
    if (this.state === "blackholed") {
      packet.lost();
    } else {
      const nowMs = this.#clock.now();
      this.#lastArrivalMs = Math.max(this.#lastArrivalMs, nowMs + (this.shape.delayMs ?? 0));
      this.#travelling.push(packet);
      this.#after(this.#lastArrivalMs - nowMs, () => this.#landOldest());
    }
    packet.left();
  }

  /** Timers that are due together may fire in any order, so none is tied to a packet. */
  #landOldest(): void {
    const packet = this.#travelling.shift();
    if (this.state === "blackholed") packet?.lost();
    else packet?.arrived();
  }

  #after(ms: number, task: () => void): void {
    if (ms > 0) this.#clock.after(ms, task);
    else this.#clock.soon(task);
  }
}
