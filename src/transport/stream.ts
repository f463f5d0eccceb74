import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Cancel } from "../model/clock.js";
import { decode } from "../model/decode.js";
import { encode } from "../model/encode.js";
import { HopmqError, messageOf, toHopmqError } from "../model/errors.js";
import type { Scope } from "../model/scope.js";
import { borrowBuffer } from "../model/spare-buffers.js";
import { KiB, MiB } from "../model/units.js";
import type { Party, Pipe } from "./network.js";

export interface StreamListener<In extends DescMessage> {
  /** A throw closes this stream with that error. */
  message(message: MessageShape<In>, frameBytes: number): void;
  /** Called once, whichever end closes. */
  closed(reason: HopmqError): void;
}

/** Far beyond every window. Only an end that keeps asking and never reads gets here. */
const MAX_UNWRITTEN_BYTES = 64 * MiB;
/** What a waiting frame costs beyond its bytes. */
const FRAME_OVERHEAD_BYTES = KiB;

/** A pipe that carries protobuf messages. */
export class Stream<In extends DescMessage, Out extends DescMessage> {
  readonly #pipe: Pipe;
  readonly #outgoing: Out;
  readonly #scope: Scope | undefined;
  #leaveScope: Cancel | undefined;
  #listener: StreamListener<In> | undefined;
  #unwrittenBytes = 0;
  #open = true;

  /**
   * A stream that has a `scope` ends with it. A HopmqError from the listener is a refusal of what the other
   * end sent, and costs only the stream. Any other throw is our own mistake, and ends the scope.
   */
  constructor(pipe: Pipe, incoming: In, outgoing: Out, scope?: Scope) {
    this.#pipe = pipe;
    this.#outgoing = outgoing;
    this.#scope = scope;
    pipe.listen({
      frame: (frame) => {
        try {
          if (this.#unwrittenBytes > MAX_UNWRITTEN_BYTES) throw notReading();
          if (this.#open) this.#listener?.message(decodeFrame(incoming, frame), frame.length);
        } catch (error) {
          if (!(error instanceof HopmqError)) scope?.end(error);
          this.close(toHopmqError(error));
        }
      },
      ended: (reason) => this.#closed(reason),
    });
    // Whatever ended the scope, the other end did no wrong and should come back.
    this.#leaveScope = scope?.onEnd(({ message }) => this.close(new HopmqError("UNREACHABLE", message)));
  }

  get remote(): string {
    return this.#pipe.remote;
  }

  get party(): Party {
    return this.#pipe.party;
  }

  get open(): boolean {
    return this.#open;
  }

  /** Replaces the listener, as when a handshake hands over to a session. */
  listen(listener: StreamListener<In>): void {
    this.#listener = listener;
  }

  /** Returns the size of the frame. A closed stream sends nothing. */
  send(message: MessageInitShape<Out>, written?: () => void): number {
    if (!this.#open) return 0;
    const frame = encode(this.#outgoing, message, borrowBuffer);
    const weight = frame.length + FRAME_OVERHEAD_BYTES;
    this.#unwrittenBytes += weight;
    this.#pipe.write(frame, () => {
      this.#unwrittenBytes -= weight;
      if (written) this.#guard(written);
    });
    return frame.length;
  }

  close(reason?: HopmqError): void {
    if (!this.#open) return;
    this.#pipe.end(reason);
    this.#closed(reason ?? new HopmqError("CLOSED", "The stream was closed."));
  }

  #closed(reason: HopmqError): void {
    if (!this.#open) return;
    this.#open = false;
    this.#leaveScope?.();
    this.#guard(() => this.#listener?.closed(reason));
  }

  #guard(task: () => void): void {
    if (this.#scope) this.#scope.guard(task);
    else task();
  }
}

export function decodeFrame<In extends DescMessage>(schema: In, frame: Uint8Array): MessageShape<In> {
  try {
    return decode(schema, frame);
  } catch (error) {
    throw new HopmqError(
      "PROTOCOL_ERROR",
      `A frame is not a ${schema.typeName} (${messageOf(error)}). Check that the other end is hopmq.`,
    );
  }
}

function notReading(): HopmqError {
  return new HopmqError("PROTOCOL_ERROR", "The other end keeps sending, and does not read the answers.");
}
