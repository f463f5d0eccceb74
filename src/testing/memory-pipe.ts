import type { Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { MAX_FRAME_BYTES } from "../model/limits.js";
import { formatSize } from "../model/units.js";
import { readFailure } from "../model/wire.js";
import { STRANGER } from "../transport/network.js";
import type { Pipe, PipeListener } from "../transport/network.js";
import type { MemoryLine } from "./memory-line.js";

export interface Wiring {
  readonly clock: Clock;
  readonly remote: string;
  /** The line that this end writes to. */
  readonly line: MemoryLine;
  readonly isDialler: boolean;
  readonly host: { readonly alive: boolean };
  /** Whether a frame that is leaving is to be lost. */
  drops(frame: Uint8Array): boolean;
  /** Called once this end has nothing more to send or to hear. */
  finished(): void;
}

/** One end of a call in memory. */
export class MemoryPipe implements Pipe {
  readonly remote: string;
  party = STRANGER;
  /** The other end, once there is one. */
  peer: MemoryPipe | undefined;

  readonly #wiring: Wiring;
  #listener: PipeListener | undefined;
  /** An "ended" pipe still sends what was written before. A "failed" one does not. */
  #state: "open" | "ended" | "failed" = "open";
  #sentCount = 0;
  /** Like TCP, a pipe delivers nothing from beyond a gap. */
  #firstLost = Infinity;

  constructor(wiring: Wiring) {
    this.remote = wiring.remote;
    this.#wiring = wiring;
  }

  listen(listener: PipeListener): void {
    this.#listener = listener;
  }

  write(original: Uint8Array, written?: () => void): void {
    if (this.#state !== "open") return;
    if (original.length > MAX_FRAME_BYTES) {
      const reason = new HopmqError("TOO_LARGE", `A frame is larger than ${formatSize(MAX_FRAME_BYTES)}.`);
      return this.interrupt(reason);
    }
    const frame = new Uint8Array(original);
    const number = this.#sentCount;
    const left = (): void => {
      if (this.#wiring.drops(frame)) this.#lose(number);
      if (this.#state === "open") written?.();
    };
    this.send(() => this.peer && this.peer.#hear(frame), frame.length, left);
  }

  end(reason?: HopmqError): void {
    this.#listener = undefined;
    this.#sendEnd(reason);
  }

  /** Ends the call as `end` does, and tells this end's listener too. */
  interrupt(reason: HopmqError): void {
    if (this.#state !== "open") return;
    this.#sendEnd(reason);
    this.#wiring.clock.soon(() => this.#tell(reason));
  }

  /** Stops this end, with nothing said to the other. Without a reason, not even its listener hears. */
  fail(reason?: HopmqError): void {
    this.#state = "failed";
    this.#wiring.finished();
    if (reason) this.#wiring.clock.soon(() => this.#tell(reason));
  }

  /** Runs `arrive` at the far end of the line, in its turn, unless it or anything before it is lost. */
  send(arrive: () => void, bytes = 0, left = (): void => {}): void {
    const number = this.#sentCount++;
    this.#wiring.line.send({
      bytes,
      left,
      abandoned: () => this.#state === "failed",
      lost: () => this.#lose(number),
      arrived: () => {
        if (number < this.#firstLost) arrive();
      },
    });
  }

  #sendEnd(reason: HopmqError | undefined): void {
    if (this.#state !== "open") return;
    this.#state = "ended";
    const heard =
      reason && !this.#wiring.isDialler
        ? readFailure(reason)
        : new HopmqError("CLOSED", "The other end closed the call.");
    this.send(
      () => this.peer?.fail(heard),
      0,
      () => this.#wiring.finished(),
    );
  }

  #lose(number: number): void {
    this.#firstLost = Math.min(this.#firstLost, number);
  }

  #hear(frame: Uint8Array): void {
    if (this.#state === "open") this.#listener?.frame(frame);
  }

  #tell(reason: HopmqError): void {
    const listener = this.#listener;
    this.#listener = undefined;
    if (this.#wiring.host.alive) listener?.ended(reason);
  }
}
