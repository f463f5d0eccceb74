import { BodyService } from "../gen/hopmq/v1/large_pb.js";
import type { UploadRequestSchema, UploadResponse, UploadResponseSchema } from "../gen/hopmq/v1/large_pb.js";
import type { Cancel, Clock } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { emptyBody, withChunk, writePiece } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { CHUNKS_IN_FLIGHT } from "../model/limits.js";
import { randomToken } from "../model/random.js";
import { formatDuration } from "../model/units.js";
import { readFailure, readNumber } from "../model/wire.js";
import { Deferred } from "./deferred.js";
import { Line } from "./line.js";
import type { Nodes } from "./line.js";

export interface UploadSettings {
  readonly chunkBytes: number;
  /** If it is known. */
  readonly expectedBytes: number | undefined;
  /** How long to wait for a node that is away. */
  readonly timeoutMs: number;
}

/**
 * Stages one large body on the node. It keeps each chunk until the node has it on disk, so it carries on through a
 * crash of the node without reading anything twice.
 */
export class Upload {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #line: Line<typeof UploadRequestSchema, typeof UploadResponseSchema>;
  readonly #unconfirmed: Uint8Array[] = [];
  /** All that has been read so far. */
  #body: LargeBody;
  #stagedBytes = 0;
  #failure: HopmqError | undefined;
  #changed = new Deferred();
  #cancelPatience: Cancel | undefined;

  constructor(nodes: Nodes, { chunkBytes, expectedBytes = 0, timeoutMs }: UploadSettings) {
    const open = {
      token: randomToken(nodes.random),
      chunkBytes,
      expectedBytes: BigInt(expectedBytes),
    };
    this.#clock = nodes.clock;
    this.#timeoutMs = timeoutMs;
    this.#body = emptyBody(0, chunkBytes);
    // The body has to be where the producer is. If that moves to a standby, the beginning is there too.
    const withProducer = {
      ...nodes,
      get endpoints() {
        return nodes.endpoints.slice(nodes.preferred, nodes.preferred + 1);
      },
      preferred: 0,
    };
    this.#line = new Line(withProducer, BodyService.method.upload, {
      opening: (heartbeatMs) => ({ open: { ...open, heartbeatMs } }),
      opened: (response) => this.#opened(response),
      response: (response) => this.#confirmed(response),
      lost: (reason, final) => this.#lost(reason, final),
    });
  }

  /** Resolves once all of the chunks are on the node's disk. */
  async stage(chunks: AsyncIterable<Uint8Array>): Promise<LargeBody> {
    this.#line.start();
    try {
      for await (const chunk of chunks) {
        await this.#until(() => this.#line.up && this.#unconfirmed.length < CHUNKS_IN_FLIGHT);
        this.#body = withChunk(this.#body, chunk);
        this.#unconfirmed.push(chunk);
        if (this.#line.up) this.#line.send({ chunk: writePiece(chunk) });
      }
      await this.#until(() => this.#unconfirmed.length === 0);
      return this.#body;
    } catch (error) {
      if (this.#line.up) this.#line.send({ abandon: true });
      throw error;
    } finally {
      this.#stop();
    }
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!this.#failure && !condition()) await (this.#changed = new Deferred()).promise;
    if (this.#failure) throw this.#failure;
  }

  #opened(response: UploadResponse): void {
    if (response.stagedBytes !== undefined && response.stagedBytes < this.#stagedBytes) {
      this.#line.send({ abandon: true });
      return this.#fail(notSent("The node no longer has the beginning of its body."));
    }
    this.#confirmed(response);
    for (const chunk of this.#unconfirmed) this.#line.send({ chunk: writePiece(chunk) });
  }

  #confirmed({ stagedBytes, id, refusal }: UploadResponse): void {
    if (refusal) return this.#fail(readFailure(refusal));
    if (stagedBytes === undefined || this.#failure) return;
    const before = this.#stagedBytes;
    while (this.#stagedBytes < stagedBytes && this.#unconfirmed.length > 0)
      this.#stagedBytes += this.#unconfirmed.shift()?.length ?? 0;
    demand(this.#stagedBytes === readNumber(stagedBytes), "it has staged something other than what was sent");
    this.#body = { ...this.#body, id: readNumber(id) };
    // A node that opens streams and stores nothing must not prolong the wait.
    if (this.#stagedBytes > before || this.#unconfirmed.length === 0) {
      this.#cancelPatience?.();
      this.#cancelPatience = undefined;
    }
    this.#changed.resolve();
  }

  #lost(reason: HopmqError, final: boolean): void {
    if (final) return this.#fail(reason);
    if (this.#timeoutMs === Infinity) return;
    this.#cancelPatience ??= this.#clock.after(this.#timeoutMs, () =>
      this.#fail(notSent(`The node has been away for ${formatDuration(this.#timeoutMs)}. ${reason.message}`)),
    );
  }

  #fail(failure: HopmqError): void {
    this.#failure ??= failure;
    this.#stop();
    this.#changed.resolve();
  }

  #stop(): void {
    this.#cancelPatience?.();
    this.#line.stop();
  }
}

function notSent(why: string): HopmqError {
  return new HopmqError(
    "UNREACHABLE",
    `The message was not sent. ${why} A stream cannot be read twice, so open it afresh to send it again.`,
  );
}
