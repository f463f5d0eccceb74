import { Readable } from "node:stream";
import { BodyService } from "../gen/hopmq/v1/large_pb.js";
import type { DownloadRequestSchema, DownloadResponseSchema } from "../gen/hopmq/v1/large_pb.js";
import { demand, HopmqError } from "../model/errors.js";
import { emptyBody, isSameBody, readPiece, withChunk, writeLargeBody } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { CHUNKS_IN_FLIGHT } from "../model/limits.js";
import { Line } from "./line.js";
import type { Nodes } from "./line.js";

/**
 * A large body, read from the node that holds its message. It ends only if all of it has come and matches its digest.
 * It does not reconnect: a node that was lost delivers the message again anyway.
 */
export class Download extends Readable {
  readonly #body: LargeBody;
  readonly #line: Line<typeof DownloadRequestSchema, typeof DownloadResponseSchema>;
  #received: LargeBody;
  #credit = 0;
  /** Called whenever the reader has come back for more. */
  onProgress: (() => void) | undefined;

  /** `nodes` are tried once each, from the preferred one. */
  constructor(nodes: Nodes, body: LargeBody) {
    super({ highWaterMark: body.chunkBytes });
    let untried = nodes.endpoints.length;
    this.#body = body;
    this.#received = emptyBody(body.id, body.chunkBytes);
    this.#line = new Line(nodes, BodyService.method.download, {
      opening: (heartbeatMs) => ({ open: { body: writeLargeBody(body), heartbeatMs } }),
      opened: () => {
        untried = 0;
        this.#grant();
      },
      response: ({ chunk }) => chunk && this.#receive(readPiece(chunk)),
      lost: (reason, final) => {
        if (final || --untried <= 0) this.destroy(cutShort(reason));
      },
    });
  }

  override _read(): void {
    this.onProgress?.();
    if (this.#line.up) this.#grant();
    else this.#line.start();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#line.stop();
    done(error);
  }

  #grant(): void {
    const credit = CHUNKS_IN_FLIGHT - this.#credit;
    if (credit < CHUNKS_IN_FLIGHT / 2) return;
    this.#credit += credit;
    this.#line.send({ credit });
  }

  #receive(chunk: Uint8Array): void {
    demand(this.#credit-- > 0, "more chunks came than the credit allows");
    this.#received = withChunk(this.#received, chunk);
    const isLast = this.#received.bytes >= this.#body.bytes;
    if (isLast && !isSameBody(this.#received, this.#body)) {
      const fault = "The body does not match its digest. Discard what was read, and have it sent again.";
      return void this.destroy(new HopmqError("STORE_DAMAGED", fault));
    }
    if (isLast) this.#line.stop();
    this.push(chunk);
    if (isLast) this.push(null);
  }
}

function cutShort(reason: HopmqError): HopmqError {
  const code = reason.code === "CLOSED" ? "UNREACHABLE" : reason.code;
  return new HopmqError(code, `The body could not be read to its end. ${reason.message}`);
}
