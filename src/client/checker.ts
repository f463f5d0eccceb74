import { TransactionService } from "../gen/hopmq/v1/transaction_pb.js";
import type { Check, CheckRequestSchema, CheckResponseSchema } from "../gen/hopmq/v1/transaction_pb.js";
import { decodeBlock, propertiesAt } from "../model/block.js";
import { coalesce } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import { demand, HopmqError, messageOf } from "../model/errors.js";
import { MAX_CHECK_WAIT_MS } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { printable, quote } from "../model/text.js";
import { membersOf, writeAnswer } from "../model/transaction.js";
import type { Answer, Decision } from "../model/transaction.js";
import { badArgument, checkOptions, checkText } from "./arguments.js";
import { parseJsonBody } from "./body.js";
import { Deferred } from "./deferred.js";
import { Line } from "./line.js";
import type { Nodes } from "./line.js";
import { warnOnce } from "./warn-once.js";

/** A transaction that its node has had no decision on. */
export interface Undecided {
  /** What `prepare` returned. */
  readonly id: string;
  readonly producer: string;
  /** By the node's clock. */
  readonly preparedAt: Date;
  /** How many checks have been answered with "unknown" before this one. */
  readonly checks: number;
  readonly messages: readonly UndecidedMessage[];
}

export interface UndecidedMessage {
  readonly to: string;
  readonly body: Buffer;
  readonly headers: Record<string, string>;
  readonly type: string | undefined;
  readonly correlationId: string | undefined;
  readonly idempotencyKey: string | undefined;
  text(): string;
  json(): unknown;
}

/** A throw counts as "unknown". */
export type CheckHandler = (transaction: Undecided) => Answer | Promise<Answer>;

export interface CheckOptions {
  /** Hears of each throw of the handler. Default: the first becomes a process warning. */
  readonly onError?: (error: unknown, transaction: Undecided) => void;
}

export interface CheckerOwner {
  /** For an answer that its stream can no longer take. */
  decide(id: string, decision: Decision): Promise<void>;
  stopped(): void;
}

/** A handler that takes longer counts as "unknown", well before the node would give up on the stream. */
const HANDLER_MS = MAX_CHECK_WAIT_MS / 2;

/** Answers the node's questions about the transactions of one producer name. */
export class Checker {
  /** Resolves when it has stopped, and rejects if the node refused it. Left alone, that is an unhandled rejection. */
  readonly done: Promise<void>;
  readonly #clock: Clock;
  readonly #handle: CheckHandler;
  readonly #onError: NonNullable<CheckOptions["onError"]>;
  readonly #owner: CheckerOwner;
  readonly #line: Line<typeof CheckRequestSchema, typeof CheckResponseSchema>;
  readonly #flushSoon: () => void;
  readonly #opened = new Deferred();
  readonly #ended = new Deferred();
  /** The checks of this stream that are with the handler, and the answers that have yet to be sent. */
  readonly #open = new Set<Undecided>();
  #answers: { id: string; answer: Answer }[] = [];
  #stopping = false;

  constructor(nodes: Nodes, owner: CheckerOwner, name: string, handle: CheckHandler, options: CheckOptions) {
    checkOptions(options, ["onError"], "onCheck");
    const { onError = warnOnce("onCheck", 'counts as "unknown"') } = options;
    if (typeof handle !== "function" || typeof onError !== "function")
      throw badArgument("The handler of onCheck(), and its onError, must be functions.");
    const producer = parseName(checkText(name, "A producer's name"), "producer");
    this.#clock = nodes.clock;
    this.#handle = handle;
    this.#onError = onError;
    this.#owner = owner;
    this.#flushSoon = coalesce(nodes.clock, () => this.#flush());
    this.done = this.#ended.promise.finally(() => owner.stopped());
    this.#line = new Line(nodes, TransactionService.method.check, {
      opening: (heartbeatMs) => ({ open: { producer, heartbeatMs } }),
      opened: () => this.#opened.resolve(),
      response: ({ checks }) => {
        // What comes while it is stopping does not count, and goes to the next client.
        for (const check of this.#stopping ? [] : checks) void this.#answer(readCheck(check, producer));
      },
      lost: (reason, final) => {
        this.#open.clear();
        this.#answers = [];
        this.#flushSoon();
        if (final) for (const { reject } of [this.#opened, this.#ended]) reject(reason);
      },
    });
    this.#line.start();
  }

  /** Resolves once the node knows that it can ask. */
  get ready(): Promise<void> {
    return this.#opened.promise;
  }

  /** Takes no more checks, and waits for the running handlers. So a handler must not await it. */
  stop(): Promise<void> {
    this.#stopping = true;
    this.#flush();
    return this.done;
  }

  async #answer(transaction: Undecided): Promise<void> {
    const { id } = transaction;
    const give = (answer: Answer): boolean => {
      if (!this.#open.delete(transaction)) return false;
      this.#answers.push({ id, answer });
      this.#flushSoon();
      return true;
    };
    this.#open.add(transaction);
    const cancel = this.#clock.after(HANDLER_MS, () => give("unknown"));
    try {
      const answer = checkAnswer(await this.#handle(transaction));
      // Should this fail, the transaction is decided already, or will be asked about again.
      if (!give(answer) && answer !== "unknown") this.#owner.decide(id, answer).catch(() => {});
    } catch (error) {
      give("unknown");
      this.#onError(error, transaction);
    } finally {
      cancel();
    }
  }

  #flush(): void {
    const answers = this.#answers.splice(0);
    if (answers.length > 0) {
      const decisions = answers.map(({ answer }) => writeAnswer(answer));
      this.#line.send({ answers: { ids: answers.map(({ id }) => id), decisions } });
    }
    if (!this.#stopping || this.#open.size > 0) return;
    this.#line.stop();
    this.#opened.resolve();
    this.#ended.resolve();
  }
}

function readCheck({ id, checks, preparedAtMs, messages: group }: Check, producer: string): Undecided {
  demand(group !== undefined, "a check has no messages");
  const parts = group.parts.map(({ address, block }) => ({ address, messages: decodeBlock(block) }));
  const counts = parts.map(({ messages }) => messages.bodies.length);
  const messages = membersOf(group, counts).flatMap((members) =>
    members.flatMap(({ part, offset }) => {
      const { address, messages: block } = parts[part] ?? {};
      return address === undefined || !block ? [] : messageAt(address, block, offset);
    }),
  );
  return { id, producer, preparedAt: new Date(Number(preparedAtMs)), checks, messages };
}

function messageAt(to: string, block: ReturnType<typeof decodeBlock>, offset: number): UndecidedMessage {
  const { headers = [], type, correlationId, idempotencyKey } = propertiesAt(block, offset) ?? {};
  const body = Buffer.from(block.bodies[offset] ?? []);
  return {
    to,
    body,
    headers: Object.fromEntries(headers.map(({ name, value }) => [name, value])),
    type: type || undefined,
    correlationId: correlationId || undefined,
    idempotencyKey: idempotencyKey || undefined,
    text: () => body.toString(),
    json() {
      try {
        return parseJsonBody(body.toString());
      } catch (error) {
        throw new HopmqError("BAD_ARGUMENT", `The body is not JSON: ${printable(messageOf(error))}`);
      }
    },
  };
}

/** A forgotten `return` must not be taken for a decision. */
function checkAnswer(answer: unknown): Answer {
  if (answer === "commit" || answer === "rollback" || answer === "unknown") return answer;
  throw badArgument(
    `A check is answered with "commit", "rollback" or "unknown", not ${quote(String(answer))}.`,
  );
}
