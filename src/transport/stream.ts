import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { HopmqError, messageOf, toHopmqError } from "../model/errors.js";
import type { Pipe } from "./network.js";

export interface StreamListener<In extends DescMessage> {
  /** A throw closes this stream with that error, and harms nothing else. */
  message(message: MessageShape<In>, frameBytes: number): void;
  /** Called once, whichever end closes. */
  closed(reason: HopmqError): void;
}

/** A pipe that carries protobuf messages. */
export class Stream<In extends DescMessage, Out extends DescMessage> {
  readonly #pipe: Pipe;
  readonly #outgoing: Out;
  #listener: StreamListener<In> | undefined;
  #open = true;

  /** `faulted` hears of a throw that is our own mistake, and not a refusal of what the other end sent. */
  constructor(pipe: Pipe, incoming: In, outgoing: Out, faulted?: (error: unknown) => void) {
    this.#pipe = pipe;
    this.#outgoing = outgoing;
    pipe.listen({
      frame: (frame) => {
        try {
          if (this.#open) this.#listener?.message(decode(incoming, frame), frame.length);
        } catch (error) {
          if (!(error instanceof HopmqError)) faulted?.(error);
          this.close(toHopmqError(error));
        }
      },
      ended: (reason) => this.#closed(reason),
    });
  }

  get remote(): string {
    return this.#pipe.remote;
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
    const frame = toBinary(this.#outgoing, create(this.#outgoing, message));
    this.#pipe.write(frame, written);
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
    this.#listener?.closed(reason);
  }
}

function decode<In extends DescMessage>(schema: In, frame: Uint8Array): MessageShape<In> {
  try {
    return fromBinary(schema, frame, { readUnknownFields: false });
  } catch (error) {
    throw new HopmqError(
      "PROTOCOL_ERROR",
      `A frame is not a ${schema.typeName} (${messageOf(error)}). Check that the other end is hopmq.`,
    );
  }
}
