import { MessagingService } from "../gen/hopmq/v1/messaging_pb.js";
import type {
  Outcome,
  SendRequest,
  SendRequestSchema,
  SendResponseSchema,
  Submission as WireSubmission,
} from "../gen/hopmq/v1/messaging_pb.js";
import { demand, HopmqError } from "../model/errors.js";
import { Lag } from "../model/lag.js";
import {
  MAX_INLINE_BYTES,
  MAX_NODE_UNANSWERED_BYTES,
  MAX_PRODUCERS,
  MAX_UNANSWERED_BUNDLES,
  MAX_UNANSWERED_BYTES,
} from "../model/limits.js";
import { parseName } from "../model/names.js";
import { formatSize } from "../model/units.js";
import type { Node } from "../node/node.js";
import type { Producer } from "../node/origin/producers.js";
import type { Run } from "../node/run.js";
import { Outbox } from "../store/outbox.js";
import type { Door } from "../transport/network.js";
import { clientDoor } from "./client-stream.js";
import type { ClientStream, Service } from "./client-stream.js";
import { readTask } from "./read-task.js";
import type { Source } from "./read-task.js";
import { ANY_CALLER } from "./rule.js";

/** What all the senders of a run have waiting for the disk. A window alone ends with its stream. */
interface Backlog {
  bytes: number;
}

/** A rule can give each message a verdict of its own. This keeps them well within the limits of a frame. */
const VERDICTS_PER_FRAME = 1024;

export function sendDoor(node: Node): Door {
  const backlogs = new WeakMap<Run, Backlog>();
  return clientDoor(node, {
    method: MessagingService.method.send,
    // The origin judges each submission.
    rule: ANY_CALLER,
    limit: [MAX_PRODUCERS, "senders"],
    serve: (run, stream, first) => {
      const backlog = backlogs.get(run) ?? { bytes: 0 };
      backlogs.set(run, backlog);
      return new SendService(run, backlog, stream, first);
    },
  });
}

/** One client's sends. Each is answered, in order, once it is on disk. */
class SendService implements Service<typeof SendRequestSchema> {
  readonly heartbeatMs: number;
  readonly #run: Run;
  readonly #backlog: Backlog;
  readonly #stream: ClientStream<typeof SendResponseSchema>;
  readonly #source: Source;
  readonly #answers: Outbox<{ outcome: Outcome; bytes: number }>;
  /** Set by the stream's first job, and so before any other runs. */
  #producer: Producer | undefined;
  #unanswered = 0;
  #unansweredBytes = 0;
  #windowBytes = MAX_UNANSWERED_BYTES;

  constructor(
    run: Run,
    backlog: Backlog,
    stream: ClientStream<typeof SendResponseSchema>,
    { open, answered }: SendRequest,
  ) {
    demand(open !== undefined, "the first request does not open a producer");
    this.heartbeatMs = open.heartbeatMs;
    this.#run = run;
    this.#backlog = backlog;
    this.#stream = stream;
    const { caller } = stream;
    const sender = caller.name ?? parseName(open.name || "client", "client");
    this.#source = { run, caller, sender, lag: new Lag(run.scope.clock) };
    // The links go first, as a message has further to travel than its answer.
    this.#answers = new Outbox(run.context.committer, (answers) =>
      run.scope.clock.soon(() => this.#answer(answers)),
    );
    // What the client's last stream brought comes first.
    run.pool.flush();
    run.do((wake) => this.#connect(open.producer, answered, wake));
  }

  request({ submissions, answered }: SendRequest): void {
    if (this.#producer) this.#run.producers.forget(this.#producer, answered);
    for (const submission of submissions) this.#submit(submission);
  }

  closed(): void {
    if (this.#producer) this.#run.producers.disconnect(this.#producer);
  }

  #connect(id: string, answered: bigint, wake: () => void): boolean {
    if (!this.#stream.open) return true;
    const { producers, plan, context } = this.#run;
    const displace = (): void =>
      this.#stream.close(new HopmqError("UNREACHABLE", "The client has connected again."));
    this.#producer = producers.connect(id, answered, displace, wake);
    if (!this.#producer) return false;
    const opened = {
      node: plan.node,
      producer: this.#producer.id,
      maxMessageBytes: Math.min(plan.settings.maxMessageBytes, MAX_INLINE_BYTES),
    };
    context.committer.afterCommit(() => this.#stream.send({ opened, windowBytes: this.#revisedWindow() }));
    return true;
  }

  #submit(wire: WireSubmission): void {
    const { sequence } = wire;
    const withinWindow =
      this.#unanswered < MAX_UNANSWERED_BUNDLES && this.#unansweredBytes < MAX_UNANSWERED_BYTES;
    demand(withinWindow, "it sent beyond its window");
    demand(sequence > 0n, "a submission has no sequence");
    if (this.#backlog.bytes >= MAX_NODE_UNANSWERED_BYTES) throw overloaded(this.#run);
    const task = readTask(this.#source, wire);
    const { bytes, weight, submission } = task;
    const { producers, pool, context } = this.#run;
    this.#unanswered++;
    this.#unansweredBytes += bytes;
    this.#backlog.bytes += weight;
    const decided = (outcome?: Outcome): void => {
      if (outcome) this.#answers.add({ outcome, bytes });
      context.committer.afterCommit(() => (this.#backlog.bytes -= weight));
    };
    if (this.#producer && pool.take({ producer: this.#producer, sequence, submission, decided })) return;
    this.#run.do((wake) => {
      const outcome = this.#producer && producers.submit(this.#producer, sequence, task, wake);
      if (this.#producer && !outcome) return false;
      // Whatever queues have taken the body now hold it.
      const staged = outcome && submission?.large && context.staging.uploaded(submission.large);
      if (staged) context.staging.release(staged);
      decided(outcome);
      return true;
    });
  }

  #answer(answers: readonly { outcome: Outcome; bytes: number }[]): void {
    this.#unanswered -= answers.length;
    for (const { bytes } of answers) this.#unansweredBytes -= bytes;
    let outcomes: Outcome[] = [];
    let verdicts = 0;
    for (const [index, { outcome }] of answers.entries()) {
      outcomes.push(outcome);
      verdicts += outcome.verdicts.length + outcome.transactions.length;
      if (verdicts < VERDICTS_PER_FRAME && index < answers.length - 1) continue;
      this.#stream.send({ outcomes, windowBytes: this.#revisedWindow() });
      [outcomes, verdicts] = [[], 0];
    }
  }

  /** 0 if it has not changed. */
  #revisedWindow(): number {
    const before = this.#windowBytes;
    this.#windowBytes = this.#run.producers.windowBytes;
    return this.#windowBytes === before ? 0 : this.#windowBytes;
  }
}

/** It ends the stream and gives no outcome, so the client sends the same again and keeps its order. */
function overloaded({ plan }: Run): HopmqError {
  const waiting = `Sends of ${formatSize(MAX_NODE_UNANSWERED_BYTES)} are waiting for the disk of ${plan.node}`;
  return new HopmqError("LIMIT_REACHED", `${waiting}. Connect again, and send what was not answered.`);
}
