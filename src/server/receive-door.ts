import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { toBind, toReceive } from "../access/need.js";
import type { Need } from "../access/need.js";
import { MessagingService, Refusal_Kind } from "../gen/hopmq/v1/messaging_pb.js";
import type {
  DeliverySchema,
  OpenConsumer,
  ReceiveRequest,
  ReceiveRequestSchema,
  ReceiveResponseSchema,
} from "../gen/hopmq/v1/messaging_pb.js";
import { parseQueueReference } from "../model/address.js";
import { isClaim, parseTerms } from "../model/binding.js";
import { headerBytes, writeHeader } from "../model/bundle.js";
import type { Cancel } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { Expression } from "../model/expression.js";
import { BUNDLE_BYTES, MAX_CONSUMERS, MAX_PREFETCH, MAX_REASON_LENGTH, MAX_TTL_MS } from "../model/limits.js";
import { isBoundAddress, isReplyQueue } from "../model/names.js";
import type { Range } from "../model/ranges.js";
import { parsePattern } from "../model/topic.js";
import { readNumber, readRanges, writeRanges } from "../model/wire.js";
import type { Tenancy } from "../node/bindings/live-bindings.js";
import { nameHere, queueToConsume } from "../node/manage-queues.js";
import type { Node } from "../node/node.js";
import type { Run } from "../node/run.js";
import type { Consumer, Delivery, Report } from "../queues/consumer.js";
import { Outbox } from "../store/outbox.js";
import type { Door } from "../transport/network.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";

/** A delivery, how many of the client's requests have taken effect, which of its leases have run out, or a recall. */
type News =
  | { readonly delivery: Delivery; readonly sent: () => void }
  | { readonly settled: number }
  | { readonly lapsed: readonly Range[] }
  | { readonly recall: true };

const REFUSALS = {
  [Refusal_Kind.UNSPECIFIED]: "retry",
  [Refusal_Kind.DEAD_LETTER]: "dead-letter",
  [Refusal_Kind.INVALID]: "invalid",
} as const;

export function receiveDoor(node: Node): Door {
  return clientDoor(node, {
    method: MessagingService.method.receive,
    rule: { needs: ({ open }, _caller, run) => (open ? needsToOpen(run, open) : []) },
    limit: [MAX_CONSUMERS, "consumers"],
    serve: (run, stream, first) => new ReceiveService(run, stream, first),
  });
}

export function writeDelivery(
  { bundle, attempt, deadLetter }: Delivery,
  { scope }: Run,
): MessageInitShape<typeof DeliverySchema> {
  const header = writeHeader(bundle.header, scope.clock.now());
  return { bundle: { header, block: bundle.block }, attempt, deadLetter };
}

function readReport({ acknowledge, refusals, extensions, seen, ready, givesBack }: ReceiveRequest): Report {
  const durationOf = (ms: bigint | undefined): number | undefined =>
    ms === undefined ? undefined : Math.min(Number(ms), MAX_TTL_MS);
  return {
    acknowledge: readRanges(acknowledge),
    refusals: refusals.map(({ tags, kind, why, delayMs }) => ({
      tags: readRanges(tags),
      kind: REFUSALS[kind] ?? "retry",
      why: why.slice(0, MAX_REASON_LENGTH),
      delayMs: durationOf(delayMs),
    })),
    extensions: extensions.map(({ tag, forMs }) => ({ tag: readNumber(tag), forMs: durationOf(forMs) })),
    seen: seen === undefined ? undefined : readNumber(seen),
    ready,
    givesBack,
  };
}

function needsToOpen(run: Run, open: OpenConsumer): Need[] {
  if (open.watch) return [{ right: "subscribe", on: parsePattern(open.watch.pattern) }];
  const queue = nameHere(run, parseQueueReference(open.queue));
  if (isReplyQueue(queue)) return [];
  return [isBoundAddress(queue) ? toBind(queue) : toReceive({ queue, node: run.plan.node })];
}

function tenancyOf(run: Run, open: OpenConsumer, caller: Caller, displace: () => void): Tenancy {
  const { live } = run.interest;
  if (open.watch) return live.watch(open.watch, caller);
  const name = nameHere(run, parseQueueReference(open.queue));
  const terms = parseTerms(name, open);
  demand(isClaim(open.claim), "a claim is not a whole number");
  if (isBoundAddress(name)) return live.serve(name, terms, open.claim);
  return isReplyQueue(name)
    ? live.awaitReplies(name, caller, displace)
    : { queue: queueToConsume(run, name), end() {} };
}

/** One consumer of a local queue. */
class ReceiveService implements Service<typeof ReceiveRequestSchema> {
  readonly heartbeatMs: number;
  readonly #run: Run;
  readonly #stream: ClientStream<typeof ReceiveResponseSchema>;
  readonly #tenancy: Tenancy;
  readonly #stopWaiting: Cancel | undefined;
  readonly #outbox: Outbox<News>;
  /** What transactions call the consumer. */
  readonly #id: string;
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
    const filter = open.where.trim() === "" ? undefined : new Expression(open.where.trim());
    this.#tenancy = tenancyOf(run, open, stream.caller, () =>
      stream.close(new HopmqError("UNREACHABLE", "The client has connected again.")),
    );
    const { queue, binding } = this.#tenancy;
    this.#outbox = new Outbox(committer, (news) => this.#tell(news));
    this.#consumer = queue.attach(
      {
        deliver: (delivery, sent) => {
          run.invitations.keep(stream.caller, delivery.bundle.header);
          this.#outbox.add({ delivery, sent });
        },
        lapsed: (lapsed) => this.#outbox.add({ lapsed }),
        recall: () => this.#outbox.add({ recall: true }),
      },
      filter,
    );
    this.#id = run.transactions.enrol({
      queue: queue.name,
      owner: stream.caller.owner,
      consumer: this.#consumer,
    });
    if (open.windowBytes > 0) this.#consumer.limitBytes(open.windowBytes);
    committer.afterCommit(() =>
      stream.send({
        opened: {
          node: run.plan.node,
          consumer: this.#id,
          claim: binding?.claim,
          queue: open.watch && queue.target.queue,
          leaseMs: BigInt(Math.round(queue.settings.leaseMs)),
        },
      }),
    );
    this.#stopWaiting = binding && run.interest.whenLearned(() => stream.send({ learned: true }));
  }

  request(request: ReceiveRequest): void {
    const { acknowledge, refusals, extensions, credit, freedBytes, finish } = request;
    const consumer = this.#consumer;
    if (!consumer) return;
    if (acknowledge.length + refusals.length + extensions.length > 0)
      this.#outbox.add({ settled: ++this.#settled });
    // Each such request settles a message that it holds, and it gets no others before the disk has caught up.
    demand(this.#settled - this.#confirmed <= MAX_PREFETCH, "it settles more messages than it can hold");
    consumer.hear(readReport(request));
    if (!finish) return consumer.grant(credit, readNumber(freedBytes));
    this.#detach(readNumber(finish.firstUnseen));
    this.#run.context.committer.afterCommit(() => this.#stream.close());
  }

  closed(): void {
    this.#detach();
  }

  #detach(firstUnseen?: number): void {
    if (!this.#consumer) return;
    this.#tenancy.queue.detach(this.#consumer, firstUnseen);
    this.#consumer = undefined;
    this.#run.transactions.dismiss(this.#id);
    this.#stopWaiting?.();
    this.#tenancy.end();
  }

  /** Small deliveries share a frame. A full one goes alone, so that the client can begin while the next travels. */
  #tell(news: readonly News[]): void {
    let settled = news.findLast((item) => "settled" in item)?.settled ?? 0;
    this.#confirmed = Math.max(this.#confirmed, settled);
    // Before `settled`, so that the client knows which of the verdicts came too late.
    for (const item of news) if ("lapsed" in item) this.#stream.send({ lapsed: writeRanges(item.lapsed) });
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
        deliveries: frame.map(({ delivery }) => writeDelivery(delivery, this.#run)),
        settled: BigInt(settled),
      };
      this.#stream.send(response, () => whenSent.forEach((sent) => sent()));
    }
    if (news.some((item) => "recall" in item)) this.#stream.send({ recall: true });
  }
}
