import type { Outcome } from "../../gen/hopmq/v1/messaging_pb.js";
import { BUNDLE_BYTES, MAX_BUNDLE_MESSAGES } from "../../model/limits.js";
import type { Plan } from "../../routing/plan.js";
import type { Committer } from "../../store/committer.js";
import type { Topology } from "../../topology/topology.js";
import type { Job } from "../intake.js";
import { answerEach, isLone, joinLone, termsOf } from "./lone-messages.js";
import type { Origin } from "./origin.js";
import type { Producer, Producers } from "./producers.js";
import type { Submission } from "./submission.js";

export interface PoolParts {
  readonly plan: Plan;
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

interface Party {
  readonly sends: readonly LoneSend[];
  /** The origin knows a submission by its identity, while it reads for it. */
  joint?: Submission | undefined;
}

const ONE_MESSAGE = { messages: 1, transactions: 0 };

/**
 * A client that awaits each send makes a bundle of every message, and each node on the way works by the bundle. So
 * lone messages wait here until the next commit begins, which costs them no time, and those that are alike enter as one.
 */
export class Pool {
  readonly #parts: PoolParts;
  readonly #maxBytes: number;
  /** By the producer's slot. With one send for each, any order among them keeps every client's own. */
  #sends = new Map<string, LoneSend>();
  #bytes = 0;

  constructor(parts: PoolParts) {
    this.#parts = parts;
    this.#maxBytes = maxBytesIn(parts.plan.topology);
  }

  /** If false, it is for the caller to add it to the intake, which now has all that its client sent before. */
  take(send: Send): boolean {
    const { producer, submission } = send;
    if (this.#sends.has(producer.slot)) this.flush();
    if (!submission || !isLone(submission)) return false;
    const { length } = submission.block;
    if (this.#bytes + length > this.#maxBytes || this.#sends.size === MAX_BUNDLE_MESSAGES) this.flush();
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
      const terms = termsOf(send.submission, this.#parts.plan.node) ?? send;
      const group = groups.get(terms);
      if (group) group.push(send);
      else groups.set(terms, [send]);
    }
    return groups.values();
  }

  /** One job for them all, or it could be passed by what their clients send next. */
  #enter(sends: readonly LoneSend[]): Job {
    const parties: Party[] = [{ sends }];
    return (wake) => {
      for (let [party] = parties; party; [party] = parties) {
        const refused = this.#offer(party, wake);
        if (!refused) return false;
        parties.splice(0, 1, ...refused.map((send) => ({ sends: [send] })));
      }
      return true;
    };
  }

  /**
   * Decides on them, in one tick, but for those that it returns: a burst is refused from its first misfit on, so they
   * have to be offered again by themselves. If undefined, ask again from `wake`.
   */
  #offer(party: Party, wake: () => void): LoneSend[] | undefined {
    const { origin, producers } = this.#parts;
    const { sends } = party;
    const known = sends.map(({ producer, sequence }) => producers.recall(producer, sequence, ONE_MESSAGE));
    const fresh = sends.filter((_, index) => !known[index]);
    party.joint ??= joinLone(fresh.map(({ submission }) => submission));
    const acceptance = party.joint ? origin.accept(party.joint, wake) : { firstId: 0, verdicts: [] };
    if (!acceptance) return undefined;
    const refused: LoneSend[] = [];
    answerEach(fresh, acceptance, (send, answer) => {
      if (fresh.length > 1 && answer.verdicts[0]?.refusal) refused.push(send);
      else send.decided(producers.record(send.producer, send.sequence, answer));
    });
    for (const [index, outcome] of known.entries()) if (outcome) sends[index]?.decided(outcome);
    return refused;
  }
}

/** A lane that drops or dead-letters does so by the bundle, so one is only a small part of what such a lane holds. */
function maxBytesIn({ links }: Topology): number {
  const lossy = links.filter(({ whenFull }) => whenFull !== "hold");
  return lossy.reduce((most, { maxLaneBytes }) => Math.min(most, maxLaneBytes / 100), BUNDLE_BYTES);
}
