import { BodyService } from "../gen/hopmq/v1/large_pb.js";
import type { UploadRequest, UploadRequestSchema, UploadResponseSchema } from "../gen/hopmq/v1/large_pb.js";
import { demand, HopmqError } from "../model/errors.js";
import { chunksOf, readChunkBytes, readPiece } from "../model/large-body.js";
import { CHUNKS_IN_FLIGHT, MAX_CHUNKS, MAX_STAGED_BODIES, MAX_UPLOADS } from "../model/limits.js";
import { isToken } from "../model/random.js";
import { formatSize } from "../model/units.js";
import { readNumber, writeFailure } from "../model/wire.js";
import { oversized } from "../node/origin/admission.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import { CLIENT } from "../store/staging.js";
import type { Staged } from "../store/staging.js";
import type { Door } from "../transport/network.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";
import { ANY_CALLER } from "./rule.js";

export function uploadDoor(node: Node): Door {
  return clientDoor(node, {
    method: BodyService.method.upload,
    // A body goes nowhere until a submission or an import names it.
    rule: ANY_CALLER,
    limit: [MAX_UPLOADS, "uploads"],
    serve: (run, stream, first) => new UploadService(run, stream, first),
  });
}

/** Stages one client's large body. It is a submission that makes a message of it. */
class UploadService implements Service<typeof UploadRequestSchema> {
  readonly heartbeatMs: number;
  readonly #run: Run;
  readonly #stream: ClientStream<typeof UploadResponseSchema>;
  readonly #staged: Staged;
  #unconfirmed = 0;

  constructor(run: Run, stream: ClientStream<typeof UploadResponseSchema>, { open }: UploadRequest) {
    demand(open !== undefined && isToken(open.token), "the first request does not open an upload");
    const { staging } = run.context;
    const expectedBytes = readNumber(open.expectedBytes);
    const [begun] = staging.find(CLIENT, open.token);
    const staged = begun ?? staging.begin(CLIENT, open.token, readChunkBytes(open.chunkBytes));
    if (!staged) {
      const busy = `${run.plan.node} is taking in ${MAX_STAGED_BODIES} large messages, and begins no more`;
      throw new HopmqError("LIMIT_REACHED", `${busy}. Try again when some have arrived.`);
    }
    this.heartbeatMs = open.heartbeatMs;
    this.#run = run;
    this.#stream = stream;
    this.#staged = staged;
    staged.claim?.displace?.();
    staging.claim(staged, {
      displace: () => stream.close(new HopmqError("UNREACHABLE", "The client has connected again.")),
    });
    if (expectedBytes <= staged.body.bytes || this.#mayGrowTo(expectedBytes)) this.#confirm();
  }

  request({ chunk, abandon }: UploadRequest): void {
    const { staging } = this.#run.context;
    if (abandon) staging.release(this.#staged);
    if (!chunk || !staging.has(this.#staged)) return;
    const piece = readPiece(chunk);
    const { body } = this.#staged;
    const follows = body.bytes % body.chunkBytes === 0 && piece.length <= body.chunkBytes;
    demand(follows, "a chunk is too long, or follows a short one");
    demand(this.#unconfirmed < CHUNKS_IN_FLIGHT, "it sent beyond its window");
    if (!this.#mayGrowTo(body.bytes + piece.length)) return;
    demand(chunksOf(body) < MAX_CHUNKS, "a body has too many chunks");
    staging.append(this.#staged, piece, true);
    this.#run.space.review();
    this.#confirm();
  }

  closed(): void {
    this.#run.context.staging.claim(this.#staged, undefined);
  }

  /** If not, the upload has been refused. */
  #mayGrowTo(bytes: number): boolean {
    const { plan, space, context } = this.#run;
    const hasRoom = bytes - this.#staged.body.bytes <= space.roomForSends;
    const refusal = oversized(plan, bytes) ?? (hasRoom ? undefined : noRoom(this.#run, bytes));
    if (!refusal) return true;
    context.staging.release(this.#staged);
    // What was left by a source that has gone makes room for the next try.
    if (refusal.code === "DISK_FULL") context.staging.evict();
    this.#stream.send({ refusal: writeFailure(refusal) });
    context.committer.afterCommit(() => this.#stream.close());
    return false;
  }

  #confirm(): void {
    const { id, bytes } = this.#staged.body;
    this.#unconfirmed++;
    this.#run.context.committer.afterCommit(() => {
      this.#unconfirmed--;
      this.#stream.send({ id: BigInt(id), stagedBytes: BigInt(bytes) });
    });
  }
}

function noRoom({ space }: Run, bytes: number): HopmqError {
  return new HopmqError("DISK_FULL", `There is no room for ${formatSize(bytes)}. ${space.refusal().message}`);
}
