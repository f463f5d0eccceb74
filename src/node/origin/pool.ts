import type { Outcome } from "../../gen/hopmq/v1/messaging_pb.js";
import { BUNDLE_BYTES, MAX_BUNDLE_MESSAGES } from "../../model/limits.js";
import type { Committer } from "../../store/committer.js";
import type { Job } from "../intake.js";
import { answerEach, isLone, joinLone, termsOf } from "./lone-messages.js";
import type { Origin } from "./origin.js";
import type { Producer, Producers } from "./producers.js";
import type { Submission } from "./submission.js";

export interface PoolParts {
  readonly node: string;
  readonly committer: Committer;
  readonly origin: Origin;
  readonly producers: Producers;
  readonly intake: (job: Job) => void;
}

/** What a client has sent under one sequence. */
export interface Send {
  readonly producer: Producer;
  readonly sequence: bigint;
  /** Undefined for a transaction or a decision. */
  readonly submission: Submission | undefined;
  /** Called in the tick of the decision, so before its commit. */
  readonly decided: (outcome: Outcome) => void;
}

type LoneSend = Send & { readonly submission: Submission };

const ONE_MESSAGE = { messages: 1, transactions: 0 };

/**
 * A client that awaits each send makes a bundle of every message, and each node on the way works by the bundle. So
 * lone messages wait here until the next commit begins, which costs them no time, and those that are alike enter as one.
 */
export class Pool {
  readonly #parts: PoolParts;
  /** By the producer's slot. With one send for each, any order among them keeps every client's own. */
  #sends = new Map<string, LoneSend>();
  #bytes = 0;

  constructor(parts: PoolParts) {
    this.#parts = parts;
  }

  /** If false, it is for the caller to add it to the intake, which now has all that its client sent before. */
  take(send: Send): boolean {
    const { producer, submission } = send;
    if (this.#sends.has(producer.slot)) this.flush();
    if (!submission || !isLone(submission)) return false;
    const { length } = submission.block;
    if (this.#bytes + length > BUNDLE_BYTES || this.#sends.size === MAX_BUNDLE_MESSAGES) this.flush();
    if (this.#sends.size === 0) this.#parts.committer.beforeCommit(this.flush);
    this.#sends.set(producer.slot, { ...send, submission });
    this.#bytes += length;
    return true;
  }

  /** Hands the intake all that waits. */
  readonly flush = (): void => {
    const sends = [...this.#sends.values()];
    // A map that lives long would keep all that was cleared from it until a full collection.
    this.#sends = new Map();
    this.#bytes = 0;
    for (const alike of sends.length === 1 ? [sends] : this.#sort(sends))
      this.#parts.intake(this.#enter(alike));
  };

  #sort(sends: readonly LoneSend[]): Iterable<LoneSend[]> {
    const groups = new Map<string | LoneSend, LoneSend[]>();
    for (const send of sends) {
      const terms = termsOf(send.submission, this.#parts.node) ?? send;
      const group = groups.get(terms);
      if (group) group.push(send);
      else groups.set(terms, [send]);
    }
    return groups.values();
  }

  /** One job for them all: each client's outcome has to be in the commit that stores its message. */
  #enter(sends: readonly LoneSend[]): Job {
    const { origin, producers } = this.#parts;
    let joint: Submission | undefined;
    return (wake) => {
      const known = sends.map(({ producer, sequence }) => producers.recall(producer, sequence, ONE_MESSAGE));
      const fresh = sends.filter((_, index) => !known[index]);
      joint ??= joinLone(fresh.map(({ submission }) => submission));
      if (joint) {
        const acceptance = origin.accept(joint, wake);
        if (!acceptance) return false;
        answerEach(fresh, acceptance, ({ producer, sequence, decided }, answer) =>
          decided(producers.record(producer, sequence, answer)),
        );
      }
      for (const [index, outcome] of known.entries()) if (outcome) sends[index]?.decided(outcome);
      return true;
    };
  }
}
