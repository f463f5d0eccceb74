import type { Cancel, Clock } from "../model/clock.js";

export const SILENT_BEATS = 3;

export interface HeartbeatListener {
  /** Nothing has been sent for an interval: send something. */
  beat(): void;
  /** Nothing has been heard for three. */
  silent(): void;
}

/** Keeps one stream audible, and notices when the other end is not. Traffic counts as a beat. */
export class Heartbeat {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  readonly #listener: HeartbeatListener;
  #sentAt: number;
  #heardAt: number;
  #peerSilentMs = 0;
  #cancel: Cancel;

  constructor(clock: Clock, intervalMs: number, listener: HeartbeatListener) {
    this.#clock = clock;
    this.#intervalMs = intervalMs;
    this.#listener = listener;
    this.#sentAt = this.#heardAt = clock.now();
    this.#cancel = clock.after(intervalMs, () => this.#check());
  }

  /** How long nothing has been heard, once that is more than lateness can explain. Otherwise 0. */
  get overdueMs(): number {
    const silentMs = this.#clock.now() - this.#heardAt;
    return silentMs > 1.5 * this.#intervalMs ? Math.floor(silentMs) : 0;
  }

  sent(): void {
    this.#sentAt = this.#clock.now();
  }

  /** `peerSilentMs` is the other end's `overdueMs`. With it, both ends give up together when one direction fails. */
  heard(peerSilentMs = 0): void {
    this.#heardAt = this.#clock.now();
    this.#peerSilentMs = peerSilentMs;
    if (peerSilentMs > 0) this.#schedule();
  }

  stop(): void {
    this.#cancel();
  }

  get #deadline(): number {
    return this.#heardAt - this.#peerSilentMs + SILENT_BEATS * this.#intervalMs;
  }

  #check(): void {
    const now = this.#clock.now();
    if (now >= this.#deadline) return this.#listener.silent();
    const beatDue = now >= this.#sentAt + this.#intervalMs;
    if (beatDue) this.#sentAt = now;
    this.#schedule();
    if (beatDue) this.#listener.beat();
  }

  #schedule(): void {
    const dueAt = Math.min(this.#sentAt + this.#intervalMs, this.#deadline);
    this.#cancel();
    this.#cancel = this.#clock.after(Math.ceil(dueAt - this.#clock.now()), () => this.#check());
  }
}
