import { BodyService } from "../gen/hopmq/v1/large_pb.js";
import type {
  DownloadRequest,
  DownloadRequestSchema,
  DownloadResponseSchema,
} from "../gen/hopmq/v1/large_pb.js";
import { demand, HopmqError } from "../model/errors.js";
import { readLargeBody, writePiece } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { CHUNKS_IN_FLIGHT, MAX_DOWNLOADS } from "../model/limits.js";
import { formatSize } from "../model/units.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import { ChunkReader } from "../store/chunks.js";
import type { Door } from "../transport/network.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";
import { ANY_CALLER } from "./rule.js";

/** A client that stops reading is sent no more than this, whatever its credit. */
const MAX_UNWRITTEN_CHUNKS = 2;

export function downloadDoor(node: Node): Door {
  return clientDoor(node, {
    method: BodyService.method.download,
    // The request has to give the body's id and digest, which come with its message.
    rule: ANY_CALLER,
    limit: [MAX_DOWNLOADS, "downloads"],
    serve: (run, stream, first) => new DownloadService(run, stream, first),
  });
}

/** Reads one large body to a client. It changes nothing, and does not keep the message from being removed. */
class DownloadService implements Service<typeof DownloadRequestSchema> {
  readonly heartbeatMs: number;
  readonly #run: Run;
  readonly #stream: ClientStream<typeof DownloadResponseSchema>;
  readonly #body: LargeBody;
  #reader: ChunkReader | undefined;
  #credit = 0;
  #unwritten = 0;

  constructor(run: Run, stream: ClientStream<typeof DownloadResponseSchema>, { open }: DownloadRequest) {
    demand(open?.body !== undefined, "the first request does not open a download");
    this.heartbeatMs = open.heartbeatMs;
    this.#run = run;
    this.#stream = stream;
    this.#body = readLargeBody(open.body);
    this.#ifHeld(() => {
      stream.send({});
      this.#reader = new ChunkReader(run.context.committer, this.#body, 0, this.#pump);
    });
  }

  request({ credit }: DownloadRequest): void {
    this.#credit += credit;
    demand(this.#credit <= CHUNKS_IN_FLIGHT, "it asked for too many chunks at once");
    this.#pump();
  }

  closed(): void {
    this.#reader = undefined;
  }

  readonly #pump = (): void => {
    while (this.#reader?.isReady && this.#credit > 0 && this.#unwritten < MAX_UNWRITTEN_CHUNKS) {
      this.#credit--;
      this.#unwritten++;
      this.#stream.send({ chunk: writePiece(this.#reader.take()) }, () => {
        this.#unwritten--;
        this.#pump();
      });
    }
    if (!this.#reader?.isDamaged) return;
    this.#reader = undefined;
    this.#ifHeld(() => {
      const fault = `A chunk of a message of ${formatSize(this.#body.bytes)} is damaged`;
      this.#run.context.damage.report(`${fault}, so it cannot be read.`);
      const remedy = "Remove the message, and have it sent again.";
      this.#stream.close(new HopmqError("STORE_DAMAGED", `${fault} at ${this.#run.plan.node}. ${remedy}`));
    });
  };

  #ifHeld(then: () => void): void {
    this.#run.context.blocks.hasBody(this.#body, (isHeld) => {
      if (isHeld) return then();
      const gone = `${this.#run.plan.node} no longer has this body: its message has left its queue`;
      this.#stream.close(new HopmqError("NOT_FOUND", `${gone}. Read stream() to its end before ack().`));
    });
  }
}
