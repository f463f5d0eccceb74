import { create } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { CounterSchema, ProducerRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { OutcomeSchema } from "../../gen/hopmq/v1/messaging_pb.js";
import type { Outcome, VerdictSchema } from "../../gen/hopmq/v1/messaging_pb.js";
import { HopmqError } from "../../model/errors.js";
import {
  BUNDLE_BYTES,
  MAX_UNANSWERED_BUNDLES,
  MAX_UNANSWERED_BYTES,
  PRODUCER_SLOTS,
} from "../../model/limits.js";
import { randomToken } from "../../model/random.js";
import type { Random } from "../../model/random.js";
import { MiB } from "../../model/units.js";
import { writeFailure } from "../../model/wire.js";
import type { QueueContext } from "../../queues/context.js";
import type { Committer } from "../../store/committer.js";
import { PREFIX, PRODUCERS_KEY } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import { joinAlike, type Acceptance, type Verdict } from "./submission.js";

/** What a client needs of its node to retry without duplicates. */
export interface Producer {
  /** `SLOT.TOKEN` */
  readonly id: string;
  readonly slot: string;
  readonly memory: Memory;
}

/** How many of each an answer has a verdict on. */
interface Size {
  readonly messages: number;
  readonly transactions: number;
}

/** What a client asks under one sequence. */
export interface Task extends Size {
  /** If undefined, ask again from `wake`. */
  perform(wake: () => void): Answer | undefined;
}

interface Answer extends Acceptance {
  /** For each transaction or decision, why it was refused, if it was. */
  readonly refusals?: readonly (HopmqError | undefined)[];
}

interface Memory {
  readonly token: string;
  lastSequence: bigint;
  /** Those that the client may not have seen, in order. */
  readonly outcomes: Outcome[];
}

/** What all the senders of a node together may have unanswered. */
const SHARED_WINDOW_BYTES = 32 * MiB;

/**
 * The clients that send through this node. Each has a slot in a ring, so their records never need sweeping:
 * a client is forgotten only when the ring has come round.
 */
export class Producers {
  readonly #committer: Committer;
  readonly #run: string;
  readonly #random: Random;
  readonly #slots: RecordCache<typeof ProducerRecordSchema, Memory>;
  /** By slot, those that have a stream, and how to end it. */
  readonly #connected = new Map<string, { producer: Producer; displace: () => void }>();
  #issued: number;

  constructor({ committer, damage }: QueueContext, run: string, random: Random, issued: number) {
    this.#committer = committer;
    this.#run = run;
    this.#random = random;
    this.#issued = issued;
    this.#slots = new RecordCache(committer, damage, {
      prefix: PREFIX.producer,
      schema: ProducerRecordSchema,
      ifDamaged: "that client's sends in doubt stay in doubt",
      read: (record) => record ?? { token: "", lastSequence: 0n, outcomes: [] },
      write: ({ token, lastSequence, outcomes }) => ({ token, lastSequence, outcomes }),
    });
  }

  /** How many bytes each may have unanswered. */
  get windowBytes(): number {
    const share = Math.floor(SHARED_WINDOW_BYTES / this.#connected.size);
    return Math.min(MAX_UNANSWERED_BYTES, Math.max(share, BUNDLE_BYTES / 16));
  }

  /**
   * The producer with this id, or a new one if the store does not know it as far as `answered`. `displace` is
   * called if another stream takes it over. If undefined, nothing has happened yet: ask again from `wake`.
   */
  connect(id: string, answered: bigint, displace: () => void, wake: () => void): Producer | undefined {
    const [, slot, token] = /^(\d{1,5})\.(\w+)$/.exec(id) ?? [];
    if (slot !== undefined && !this.#slots.ready([slot], wake)) return undefined;
    const memory = slot === undefined ? undefined : this.#slots.get(slot);
    const known = slot !== undefined && memory?.token === token && memory && answered <= memory.lastSequence;
    const producer = known ? { id, slot, memory } : this.#issue();
    this.#connected.get(producer.slot)?.displace();
    this.#connected.set(producer.slot, { producer, displace });
    return producer;
  }

  disconnect(producer: Producer): void {
    if (this.#connected.get(producer.slot)?.producer === producer) this.#connected.delete(producer.slot);
  }

  /** The client has seen every outcome up to `answered`. The record catches up at its next change. */
  forget({ memory: { outcomes } }: Producer, answered: bigint): void {
    const kept = outcomes.findIndex(({ sequence }) => sequence > answered);
    outcomes.splice(0, kept < 0 ? outcomes.length : kept);
  }

  /** Does what a client asks, unless it has been done before. If undefined, ask again from `wake`. */
  submit(producer: Producer, sequence: bigint, task: Task, wake: () => void): Outcome | undefined {
    const known = this.recall(producer, sequence, task);
    if (known) return known;
    const answer = task.perform(wake);
    return answer && this.record(producer, sequence, answer);
  }

  /** What to tell a client that has used this sequence before. Undefined if it has not. */
  recall({ memory }: Producer, sequence: bigint, size: Size): Outcome | undefined {
    if (sequence > memory.lastSequence) return undefined;
    const kept = memory.outcomes.find((outcome) => outcome.sequence === sequence);
    return kept ?? this.#outcome(sequence, forgotten(size));
  }

  /** Stores the answer to a new sequence. It has to be in the commit of what was done. */
  record({ slot, memory }: Producer, sequence: bigint, answer: Answer): Outcome {
    const outcome = this.#outcome(sequence, answer);
    memory.lastSequence = sequence;
    if (memory.outcomes.push(outcome) > MAX_UNANSWERED_BUNDLES) memory.outcomes.shift();
    this.#slots.set(slot, memory);
    return outcome;
  }

  #issue(): Producer {
    let slot: string;
    do slot = String(this.#issued++ % PRODUCER_SLOTS);
    while (this.#connected.has(slot));
    const memory: Memory = { token: randomToken(this.#random), lastSequence: 0n, outcomes: [] };
    this.#slots.set(slot, memory);
    this.#committer.put(PRODUCERS_KEY, CounterSchema, () => ({ value: BigInt(this.#issued) }));
    return { id: `${slot}.${memory.token}`, slot, memory };
  }

  #outcome(sequence: bigint, { firstId, verdicts, refusals = [] }: Answer): Outcome {
    return create(OutcomeSchema, {
      sequence,
      run: this.#run,
      firstId: BigInt(firstId),
      verdicts: verdicts.map(writeVerdict),
      transactions: joinAlike(refusals.map((refusal) => ({ count: 1, recipients: 0, refusal }))).map(
        writeVerdict,
      ),
    });
  }
}

function writeVerdict({
  count,
  recipients,
  refusal,
  duplicateOf,
}: Verdict): MessageInitShape<typeof VerdictSchema> {
  return {
    count,
    recipients,
    refusal: refusal && writeFailure(refusal),
    duplicateOf: duplicateOf && { run: duplicateOf.run, firstId: BigInt(duplicateOf.id) },
  };
}

function forgotten({ messages, transactions }: Size): Answer {
  const refusal = new HopmqError(
    "OUTCOME_UNKNOWN",
    "This sequence has been used, and its outcome is forgotten. Use a new one.",
  );
  return {
    firstId: 0,
    verdicts: messages > 0 ? [{ count: messages, recipients: 0, refusal }] : [],
    refusals: Array.from({ length: transactions }, () => refusal),
  };
}
