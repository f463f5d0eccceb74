import type { EventEmitter } from "node:events";
import type { DescMethod } from "@bufbuild/protobuf";
import { HopmqError, toHopmqError } from "../model/errors.js";
import { MAX_FRAME_BYTES } from "../model/limits.js";
import { giveBackBuffer } from "../model/spare-buffers.js";
import { formatSize } from "../model/units.js";
import { STRANGER } from "./network.js";
import type { Pipe, PipeListener } from "./network.js";

/** The options that a channel and a server share. */
export const COMMON_OPTIONS = {
  "grpc.max_receive_message_length": MAX_FRAME_BYTES,
  "grpc.enable_channelz": 0,
};

export function pathOf(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}

/** Frames are bytes already, so this is both serialiser and deserialiser. It copies nothing. */
export function asBuffer(frame: Uint8Array): Buffer {
  return Buffer.isBuffer(frame) ? frame : Buffer.from(frame.buffer, frame.byteOffset, frame.length);
}

interface Call extends EventEmitter {
  write(frame: Uint8Array, done: (error?: Error | null) => void): boolean;
}

/** What the two ends of a call have in common. Whatever a callback throws costs this call and no more. */
export class GrpcPipe implements Pipe {
  readonly remote: string;
  party = STRANGER;
  readonly #call: Call;
  readonly #hangUp: (reason?: HopmqError) => void;
  #listener: PipeListener | undefined;
  #open = true;
  #unwritten = 0;
  #onFlushed: (() => void) | undefined;

  /** `hangUp` is called once, however the pipe ends. */
  constructor(remote: string, call: Call, hangUp: (reason?: HopmqError) => void) {
    this.remote = remote;
    this.#call = call;
    this.#hangUp = hangUp;
    // The status says all that this event does, but an event with no listener ends the process.
    call.on("error", () => {});
    call.on("data", (frame: Buffer) => this.#guard(() => this.#listener?.frame(frame)));
  }

  listen(listener: PipeListener): void {
    this.#listener = listener;
  }

  write(frame: Uint8Array, written?: () => void): void {
    if (!this.#open) return;
    if (frame.length > MAX_FRAME_BYTES) {
      const sizes = `${formatSize(frame.length)}, and at most ${formatSize(MAX_FRAME_BYTES)} is allowed`;
      return this.fail(new HopmqError("TOO_LARGE", `A frame takes ${sizes}. Send less at a time.`));
    }
    this.#unwritten++;
    this.#call.write(frame, (error) => {
      // What has left is a copy that grpc-js made.
      if (!error) giveBackBuffer(frame);
      if (--this.#unwritten === 0) this.#onFlushed?.();
      if (!error && written) this.#guard(written);
    });
  }

  end(reason?: HopmqError): void {
    this.#listener = undefined;
    this.#shut(reason);
  }

  /** The other end, or the line, ended the call. */
  ended(reason: HopmqError): void {
    if (!this.#open) return;
    this.#shut();
    this.#tell(reason);
  }

  /** Ends the call, and tells both ends why. */
  fail(reason: HopmqError): void {
    if (!this.#open) return;
    this.#shut(reason);
    process.nextTick(() => this.#tell(reason));
  }

  /** Runs `task` once all that was written has left. */
  whenFlushed(task: () => void): void {
    if (this.#unwritten === 0) task();
    else this.#onFlushed = task;
  }

  #shut(reason?: HopmqError): void {
    if (!this.#open) return;
    this.#open = false;
    this.#hangUp(reason);
  }

  #tell(reason: HopmqError): void {
    try {
      this.#listener?.ended(reason);
    } catch (error) {
      // No call is left to bear this one.
      process.emitWarning(toHopmqError(error));
    }
  }

  #guard(task: () => void): void {
    try {
      if (this.#open) task();
    } catch (error) {
      this.fail(toHopmqError(error));
    }
  }
}
