import type { Cancel, Clock } from "../../model/clock.js";
import type { Part, Pull } from "../../model/errand.js";
import { MAX_ERRAND_MEMORY_BYTES, PART_BYTES } from "../../model/limits.js";
import type { Signals } from "./signals.js";

/** What one pull brings. Signals go ahead of messages, which have their turn between two windows. */
const WINDOW_BYTES = 32 * PART_BYTES;

/** A transfer that stands still is pulled again after this, and is given up after so many times. */
const PULL_AGAIN_MS = 2000;
const MAX_PULLS = 5;

/** An errand's request or its answer, and the node at the other end. */
export interface Transfer {
  readonly peer: string;
  readonly id: string;
  readonly ofAnswer: boolean;
}

export interface TransferListener {
  /** Some more of it has gone or come. */
  moved(transfer: Transfer): void;
  arrived(transfer: Transfer, bytes: Uint8Array): void;
}

interface Outgoing {
  readonly bytes: Uint8Array;
  cancel: Cancel;
}

interface Incoming {
  readonly total: number;
  readonly parts: Uint8Array[];
  /** Where the window ends that was last pulled. */
  windowEnd: number;
  cancel: Cancel;
}

/** Carries runs of bytes between nodes as signals, in parts so small that no heartbeat waits behind one. */
export class Transfers {
  readonly #signals: Signals;
  readonly #clock: Clock;
  readonly #listener: TransferListener;
  readonly #outgoing = new Map<string, Outgoing>();
  readonly #incoming = new Map<string, Incoming>();
  #heldBytes = 0;

  constructor(signals: Signals, clock: Clock, listener: TransferListener) {
    this.#signals = signals;
    this.#clock = clock;
    this.#listener = listener;
  }

  /** False if there is no room for it now. There always is for a single part, which is not kept. */
  send(transfer: Transfer, bytes: Uint8Array): boolean {
    if (bytes.length > PART_BYTES) {
      this.withdraw(transfer);
      if (!this.#reserve(bytes.length)) return false;
      this.#outgoing.set(keyOf(transfer), { bytes, cancel: this.#withdrawWhenIdle(transfer) });
    }
    this.#sendPart(transfer, bytes, 0);
    return true;
  }

  withdraw(transfer: Transfer): void {
    const outgoing = this.#outgoing.get(keyOf(transfer));
    if (!outgoing) return;
    outgoing.cancel();
    this.#outgoing.delete(keyOf(transfer));
    this.#heldBytes -= outgoing.bytes.length;
  }

  hear(peer: string, word: Part | Pull): void {
    const transfer = { peer, id: word.id, ofAnswer: word.ofAnswer };
    if (word.kind === "part") this.#take(transfer, word);
    else this.#give(transfer, word.offset);
  }

  #give(transfer: Transfer, from: number): void {
    const outgoing = this.#outgoing.get(keyOf(transfer));
    // The first part begins a transfer. Sent twice, it could have a call carried out twice.
    if (!outgoing || from === 0) return;
    const { bytes } = outgoing;
    this.#listener.moved(transfer);
    if (from >= bytes.length) return this.withdraw(transfer);
    outgoing.cancel();
    outgoing.cancel = this.#withdrawWhenIdle(transfer);
    const end = Math.min(from + WINDOW_BYTES, bytes.length);
    for (let offset = from; offset < end; offset += PART_BYTES) this.#sendPart(transfer, bytes, offset);
  }

  #take(transfer: Transfer, { total, offset, bytes }: Part): void {
    if (total === bytes.length) return this.#listener.arrived(transfer, bytes);
    const key = keyOf(transfer);
    if (offset === 0 && !this.#incoming.has(key) && this.#reserve(total))
      this.#incoming.set(key, { total, parts: [], windowEnd: PART_BYTES, cancel() {} });
    const incoming = this.#incoming.get(key);
    if (incoming?.total !== total || offset !== incoming.parts.length * PART_BYTES) return;
    incoming.parts.push(bytes);
    incoming.cancel();
    this.#listener.moved(transfer);
    if (offset + bytes.length >= Math.min(incoming.windowEnd, total)) this.#pull(transfer, incoming);
    if (offset + bytes.length < total) return this.#pullWhenIdle(transfer, incoming, MAX_PULLS);
    this.#forget(transfer, incoming);
    this.#listener.arrived(transfer, Buffer.concat(incoming.parts));
  }

  #pull({ peer, id, ofAnswer }: Transfer, incoming: Incoming): void {
    const offset = Math.min(incoming.parts.length * PART_BYTES, incoming.total);
    incoming.windowEnd = offset + WINDOW_BYTES;
    this.#signals.send(peer, { kind: "pull", id, ofAnswer, offset });
  }

  #pullWhenIdle(transfer: Transfer, incoming: Incoming, pullsLeft: number): void {
    incoming.cancel = this.#clock.after(PULL_AGAIN_MS, () => {
      if (pullsLeft === 0) return this.#forget(transfer, incoming);
      this.#pull(transfer, incoming);
      this.#pullWhenIdle(transfer, incoming, pullsLeft - 1);
    });
  }

  /** On a slow line a whole window passes between two pulls. */
  #withdrawWhenIdle(transfer: Transfer): Cancel {
    return this.#clock.after((WINDOW_BYTES / PART_BYTES) * PULL_AGAIN_MS, () => this.withdraw(transfer));
  }

  #sendPart({ peer, id, ofAnswer }: Transfer, whole: Uint8Array, offset: number): void {
    const bytes = whole.subarray(offset, offset + PART_BYTES);
    this.#signals.send(peer, { kind: "part", id, ofAnswer, total: whole.length, offset, bytes });
  }

  #reserve(bytes: number): boolean {
    if (this.#heldBytes + bytes > MAX_ERRAND_MEMORY_BYTES) return false;
    this.#heldBytes += bytes;
    return true;
  }

  #forget(transfer: Transfer, { total }: Incoming): void {
    this.#incoming.delete(keyOf(transfer));
    this.#heldBytes -= total;
  }
}

function keyOf({ peer, id, ofAnswer }: Transfer): string {
  return `${peer} ${id} ${ofAnswer}`;
}
