import type { IncomingMessage, ServerResponse } from "node:http";
import { badArgument } from "../../client/arguments.js";
import { systemClock } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { CHUNKS_IN_FLIGHT, MAX_CHUNK_BYTES, MAX_INLINE_BYTES } from "../../model/limits.js";
import { quote } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { MAX_HTTP_BODIES_BYTES, MAX_HTTP_STALL_MS, MIN_HTTP_RATE_BYTES } from "./limits.js";

/** The bodies of all of a listener's requests that are in memory. */
export interface Load {
  bytes: number;
}

/** The library holds a streamed body until it proves large. From then on it holds only the chunks on their way. */
const PROVEN_LARGE_BYTES = MAX_INLINE_BYTES + 2 * MAX_CHUNK_BYTES;
const STREAMING_BYTES = (CHUNKS_IN_FLIGHT + 2) * MAX_CHUNK_BYTES;

/** The body of one request. Nothing is read, or asked for, until a route wants it. */
export class Body {
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #load: Load;
  #heldBytes = 0;
  #released = false;

  constructor(response: ServerResponse, load: Load) {
    this.#request = response.req;
    this.#response = response;
    this.#load = load;
  }

  /** As the request declares it, if it does. */
  get size(): number | undefined {
    const declared = this.#request.headers["content-length"];
    return declared === undefined ? undefined : Number(declared);
  }

  async whole(mostBytes: number): Promise<Buffer> {
    const pieces: Buffer[] = [];
    for await (const piece of this.pieces(mostBytes)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  /** It ends only if all of the body has come. */
  async *pieces(mostBytes: number): AsyncGenerator<Buffer, void> {
    const request = this.#request;
    const { "content-encoding": encoding = "identity", expect } = request.headers;
    if (encoding.toLowerCase() !== "identity")
      throw badArgument(
        `A body is taken as it is, and not with the Content-Encoding ${quote(encoding)}. Leave that out.`,
      );
    if ((this.size ?? 0) > mostBytes) throw tooLarge(mostBytes);
    if (expect !== undefined) this.#response.writeContinue();
    let patienceMs = MAX_HTTP_STALL_MS;
    for (let bytes = 0; ;) {
      const piece = request.read() as Buffer | null;
      if (piece) {
        bytes += piece.length;
        if (bytes > mostBytes) throw tooLarge(mostBytes);
        this.#hold(bytes > PROVEN_LARGE_BYTES ? STREAMING_BYTES : bytes);
        patienceMs = Math.min(MAX_HTTP_STALL_MS, patienceMs + (1000 * piece.length) / MIN_HTTP_RATE_BYTES);
        yield piece;
      } else if (request.readableAborted) {
        throw badArgument("The connection was closed before all of the body had come, so nothing was done.");
      } else if (request.complete) {
        return;
      } else {
        patienceMs -= await this.#more(patienceMs);
      }
    }
  }

  /** The request has had its answer. */
  release(): void {
    this.#hold(0);
    this.#released = true;
  }

  #hold(bytes: number): void {
    if (this.#released) throw new HopmqError("CLOSED", "The request has ended.");
    const more = bytes - this.#heldBytes;
    if (more > 0 && this.#load.bytes + more > MAX_HTTP_BODIES_BYTES) {
      const busy = `The node has ${formatSize(MAX_HTTP_BODIES_BYTES)} of HTTP bodies in memory`;
      throw new HopmqError("LIMIT_REACHED", `${busy}, so nothing was done. Try again in a moment.`);
    }
    this.#load.bytes += more;
    this.#heldBytes = bytes;
  }

  /** Resolves with how long it took for something to happen. */
  #more(patienceMs: number): Promise<number> {
    const [request, since] = [this.#request, systemClock.now()];
    return new Promise((resolve, reject) => {
      const stop = (): void => {
        cancel();
        request.off("readable", wake).off("close", wake);
      };
      const wake = (): void => {
        stop();
        resolve(systemClock.now() - since);
      };
      const cancel = systemClock.after(patienceMs, () => {
        stop();
        reject(tooSlow());
      });
      request.on("readable", wake).on("close", wake);
    });
  }
}

function tooLarge(mostBytes: number): HopmqError {
  const remedy = "Send less. The limit for a plain message is the node's max_message.";
  return new HopmqError("TOO_LARGE", `The body is larger than ${formatSize(mostBytes)}. ${remedy}`);
}

function tooSlow(): HopmqError {
  const pace = `${formatDuration(MAX_HTTP_STALL_MS)} behind ${formatSize(MIN_HTTP_RATE_BYTES)} a second`;
  return new HopmqError(
    "TIMEOUT",
    `The body fell ${pace}, so nothing was done. Check Content-Length, and the line.`,
  );
}
