import { demand } from "../model/errors.js";
import { KiB, MiB } from "../model/units.js";

interface FrameInFlight {
  readonly bytes: number;
  /** Those of them that are pieces of large bodies. */
  readonly bulkBytes: number;
  readonly sentAt: number;
  /** The bytes in flight once it had been sent. */
  readonly flightBytes: number;
}

const FIRST_WINDOW_BYTES = 8 * KiB;
const MIN_WINDOW_BYTES = 4 * KiB;
const MAX_WINDOW_BYTES = 16 * MiB;

/** A full bundle with its header still goes whole. */
const MAX_SLICE_BYTES = 320 * KiB;

/** Beyond the round trip, how long an urgent message may have to wait behind what is on the line. */
const QUEUEING_MS = 150;

/** The same behind large bodies, which keep even the fastest line full for minutes on end. */
const BULK_QUEUEING_MS = 5;

/**
 * The cargo on the line. What has been written cannot be overtaken, so the window follows the line's rate:
 * it is as much as the line delivers in a little more than its round trip.
 */
export class Flight {
  readonly #rateBytesPerMs: number;
  readonly #frames: FrameInFlight[] = [];
  #bytes = 0;
  #bulkBytes = 0;
  #received = 0;
  #windowBytes = FIRST_WINDOW_BYTES;
  #fastestMs = Infinity;
  #pacedUntil = -Infinity;

  constructor(rateBytesPerSecond: number) {
    this.#rateBytesPerMs = rateBytesPerSecond / 1000;
  }

  get hasRoom(): boolean {
    return this.#bytes < this.#windowBytes;
  }

  /** Large bodies have a smaller window within the other. On a long line it is nearly all of it. */
  get hasRoomForBulk(): boolean {
    const share = this.#horizonMs(BULK_QUEUEING_MS) / this.#horizonMs(QUEUEING_MS);
    return this.#bulkBytes === 0 || this.#bulkBytes < this.#windowBytes * share;
  }

  /** The most of a block to put in one frame. */
  get sliceBytes(): number {
    const paced = Math.max(KiB, this.#rateBytesPerMs * QUEUEING_MS);
    return Math.floor(Math.min(this.#windowBytes / 4, paced, MAX_SLICE_BYTES));
  }

  /** The link's `rate` allows no more cargo before this. */
  get pacedUntil(): number {
    return this.#pacedUntil;
  }

  /** When the oldest frame that has no receipt was sent. */
  get waitingSince(): number | undefined {
    return this.#frames[0]?.sentAt;
  }

  sent(bytes: number, bulkBytes: number, now: number): void {
    this.#bulkBytes += bulkBytes;
    this.#bytes += bytes;
    this.#frames.push({ bytes, bulkBytes, sentAt: now, flightBytes: this.#bytes });
    // A timer that fired late is made up for, but an idle spell earns no more than that.
    this.#pacedUntil = Math.max(this.#pacedUntil, now - QUEUEING_MS) + bytes / this.#rateBytesPerMs;
  }

  /** `count` is how many frames the other end has had in all. */
  received(count: number, now: number): void {
    demand(count <= this.#received + this.#frames.length, "a receipt is for more than was sent");
    const arrived = this.#frames.splice(0, Math.max(0, count - this.#received));
    const last = arrived.at(-1);
    if (!last) return;
    const arrivedBytes = arrived.reduce((sum, { bytes }) => sum + bytes, 0);
    this.#received = count;
    this.#bytes -= arrivedBytes;
    for (const { bulkBytes } of arrived) this.#bulkBytes -= bulkBytes;
    this.#measure(last.flightBytes, now - last.sentAt, arrivedBytes);
  }

  #horizonMs(queueingMs: number): number {
    return 1.5 * this.#fastestMs + queueingMs;
  }

  #measure(flightBytes: number, roundTripMs: number, arrivedBytes: number): void {
    // If even the least window is slow to arrive, then the line itself has become longer.
    const lengthened = this.#windowBytes === MIN_WINDOW_BYTES && flightBytes <= 2 * MIN_WINDOW_BYTES;
    this.#fastestMs = lengthened ? roundTripMs : Math.min(this.#fastestMs, roundTripMs);
    const horizonMs = this.#horizonMs(QUEUEING_MS);
    const fittingBytes = (flightBytes * horizonMs) / Math.max(roundTripMs, 1);
    const window = this.#windowBytes;
    this.#windowBytes =
      roundTripMs > horizonMs
        ? Math.max(MIN_WINDOW_BYTES, window / 2, Math.min(window, fittingBytes))
        : Math.max(window, Math.min(fittingBytes, window + arrivedBytes, MAX_WINDOW_BYTES));
  }
}
