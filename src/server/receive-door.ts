import type { MessageInitShape } from "@bufbuild/protobuf";
import { MessagingService } from "../gen/hopmq/v1/messaging_pb.js";
import type {
  DeliverySchema,
  ReceiveRequest,
  ReceiveRequestSchema,
  ReceiveResponseSchema,
} from "../gen/hopmq/v1/messaging_pb.js";
import { headerBytes, writeHeader } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { BUNDLE_BYTES, MAX_CONSUMERS, MAX_PREFETCH } from "../model/limits.js";
import { readNumber, readRanges } from "../model/wire.js";
import { queueToConsume } from "../node/manage-queues.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import type { Consumer, Delivery } from "../queues/consumer.js";
import type { LocalQueue } from "../queues/local-queue.js";
import { Outbox } from "../store/outbox.js";
import type { Door } from "../transport/network.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";

/** A delivery, or how many of the client's requests have taken effect. */
type News = { readonly delivery: Delivery; readonly sent: () => void } | { readonly settled: number };

export function receiveDoor(node: Node): Door {
  return clientDoor(node, {
    method: MessagingService.method.receive,
    limit: [MAX_CONSUMERS, "consumers"],
    serve: (run, stream, first) => new ReceiveService(run, stream, first),
  });
}

export function writeDelivery({
  bundle,
  attempt,
  deadLetter,
}: Delivery): MessageInitShape<typeof DeliverySchema> {
  return { bundle: { header: writeHeader(bundle.header), block: bundle.block }, attempt, deadLetter };
}

/** One consumer of a local queue. */
class ReceiveService implements Service<typeof ReceiveRequestSchema> {
  readonly heartbeatMs: number;
  readonly #run: Run;
  readonly #stream: ClientStream<typeof ReceiveResponseSchema>;
  readonly #queue: LocalQueue;
  readonly #outbox: Outbox<News>;
  readonly #endWatch: (() => void) | undefined;
  /** Until it has finished. */
  #consumer: Consumer | undefined;
  #settled = 0;
  #confirmed = 0;

  constructor(run: Run, stream: ClientStream<typeof ReceiveResponseSchema>, { open }: ReceiveRequest) {
    demand(open !== undefined, "the first request does not open a consumer");
    const { committer } = run.context;
    this.heartbeatMs = open.heartbeatMs;
    this.#run = run;
    this.#stream = stream;
    const watch = open.watch && run.interest.watch(open.watch.pattern, open.watch.where);
    this.#queue = watch?.queue ?? queueToConsume(run, open.queue);
    this.#endWatch = watch?.end;
    this.#outbox = new Outbox(committer, (news) => this.#tell(news));
    this.#consumer = this.#queue.attach((delivery, sent) => this.#outbox.add({ delivery, sent }));
    if (open.windowBytes > 0) this.#consumer.limitBytes(open.windowBytes);
    committer.afterCommit(() => stream.send({ opened: { node: run.plan.node } }));
  }

  request({ acknowledge, retry, credit, freedBytes, finish }: ReceiveRequest): void {
    const consumer = this.#consumer;
    if (!consumer) return;
    if (acknowledge.length + retry.length > 0) this.#outbox.add({ settled: ++this.#settled });
    // Each such request settles a message that it holds, and it gets no others before the disk has caught up.
    demand(this.#settled - this.#confirmed <= MAX_PREFETCH, "it settles more messages than it can hold");
    consumer.settle(readRanges(acknowledge), readRanges(retry));
    if (!finish) return consumer.grant(credit, readNumber(freedBytes));
    this.#detach(readNumber(finish.firstUnseen));
    this.#run.context.committer.afterCommit(() => this.#stream.close());
  }

  closed(): void {
    this.#detach();
  }

  #detach(firstUnseen?: number): void {
    if (!this.#consumer) return;
    this.#queue.detach(this.#consumer, firstUnseen);
    this.#consumer = undefined;
    this.#endWatch?.();
  }

  /** Small deliveries share a frame. A full one goes alone, so that the client can begin while the next travels. */
  #tell(news: readonly News[]): void {
    let settled = news.findLast((item) => "settled" in item)?.settled ?? 0;
    this.#confirmed = Math.max(this.#confirmed, settled);
    const deliveries = this.#consumer ? news.filter((item) => "delivery" in item) : [];
    for (let next = 0; next < deliveries.length || settled > 0; settled = 0) {
      const first = next;
      for (let bytes = 0; next < deliveries.length && bytes < BUNDLE_BYTES / 2; next++) {
        const bundle = deliveries[next]?.delivery.bundle;
        if (bundle) bytes += headerBytes(bundle.header) + bundle.block.length;
      }
      const frame = deliveries.slice(first, next);
      const whenSent = frame.map(({ sent }) => sent);
      const response = {
        deliveries: frame.map(({ delivery }) => writeDelivery(delivery)),
        settled: BigInt(settled),
      };
      this.#stream.send(response, () => whenSent.forEach((sent) => sent()));
    }
  }
}
