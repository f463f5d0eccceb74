import { HopmqError, toHopmqError } from "../model/errors.js";
import {
  DEFAULT_CHECK_AFTER_MS,
  MAX_CHECK_AFTER_MS,
  MAX_TRANSACTION_BYTES,
  MAX_TRANSACTION_MESSAGES,
} from "../model/limits.js";
import { parseName } from "../model/names.js";
import { withCommas } from "../model/text.js";
import { parsePreparedId } from "../model/transaction.js";
import type { Decision } from "../model/transaction.js";
import { formatDuration, formatSize } from "../model/units.js";
import { badArgument, checkLifetime, checkOptions, checkText, isRecord } from "./arguments.js";
import { Deferred } from "./deferred.js";
import type { Sent } from "./draft.js";
import { SEND_OPTIONS } from "./label.js";
import type { SendOptions } from "./label.js";
import { Message } from "./message.js";
import type { Holding } from "./message.js";
import { clientClosed } from "./producer.js";
import type { Producer, Staged } from "./producer.js";
import { DecisionGroup, LocalGroup, PreparedGroup } from "./transaction-groups.js";
import type { Contents } from "./transaction-groups.js";

/** Collects what a local transaction does. None of it happens before the function that was given it has returned. */
export interface Transaction {
  /** Acknowledges a message. Until the transaction has ended, the message's own verdicts change nothing. */
  ack(message: Message): void;
  send(address: string, body: unknown, options?: SendOptions): void;
  publish(topic: string, body: unknown, options?: SendOptions): void;
}

/** A message to be prepared: its address, its body, and any options of `send`. */
export interface HalfMessage extends SendOptions {
  readonly to: string;
  readonly body: unknown;
}

export interface PrepareOptions {
  /** The name under which `onCheck` answers for it. Default: the client's name. */
  readonly producer?: string;
  /** How long the node waits for a decision before it asks: "30s", or milliseconds. Default "6s". */
  readonly checkAfter?: string | number;
}

/** Messages that are on the node's disk, and that nobody gets until they are committed. */
export interface Prepared {
  /** By this, any client of the node can decide. */
  readonly id: string;
  commit(): Promise<void>;
  rollback(): Promise<void>;
}

const HALF_MESSAGE_FIELDS = ["to", "body", ...SEND_OPTIONS];

/** At least what a message takes in a frame beside its body, label and address, or an acknowledgement in all. */
const FRAMING_BYTES = 96;

/** Forgetting the groups that are open costs some speed and nothing else. */
const MAX_OPEN_GROUPS = 256;

/** What one transaction has gathered so far. */
class GrowingContents implements Contents {
  readonly messages: Staged[] = [];
  readonly holdings: Holding[] = [];
  bytes = 0;

  send(message: Staged): void {
    const { bodyBytes, label, destination } = message;
    this.#grow(
      this.messages.length,
      "send",
      bodyBytes + label.bytes + Buffer.byteLength(destination.address),
    );
    this.messages.push(message);
  }

  ack(holding: Holding): void {
    this.#grow(this.holdings.length, "acknowledge", 0);
    this.holdings.push(holding);
  }

  #grow(count: number, verb: string, bytes: number): void {
    if (count === MAX_TRANSACTION_MESSAGES) throw tooLarge(`${verb} ${withCommas(count)} messages`);
    if (this.bytes + bytes + FRAMING_BYTES > MAX_TRANSACTION_BYTES)
      throw tooLarge(`hold ${formatSize(MAX_TRANSACTION_BYTES)}`);
    this.bytes += bytes + FRAMING_BYTES;
  }
}

/** A client's transactions. They go by its producer, which sends each until its outcome is known, and never twice. */
export class Transactions {
  readonly #producer: Producer;
  #local: LocalGroup | undefined;
  /** By producer name and time to the first check. */
  readonly #prepared = new Map<string, PreparedGroup>();
  #decisions: DecisionGroup | undefined;
  #running = 0;
  #idle: Deferred | undefined;

  constructor(producer: Producer) {
    this.#producer = producer;
  }

  /** While local transactions are under way, resolves when none is. */
  get idle(): Promise<void> | undefined {
    return this.#running > 0 ? (this.#idle ??= new Deferred()).promise : undefined;
  }

  async run(work: (transaction: Transaction) => unknown): Promise<Sent[]> {
    if (typeof work !== "function") throw badArgument("transaction() takes a function.");
    if (this.#producer.closing) throw clientClosed();
    const transaction = new LocalTransaction(this.#producer);
    this.#running++;
    try {
      await work(transaction);
      const contents = transaction.close();
      const group = this.#local?.fits(contents.bytes) ? this.#local : new LocalGroup();
      const outcome = this.#producer.consign(group, () => group.add(contents));
      this.#local = group;
      const sent = await outcome;
      transaction.end();
      return sent;
    } catch (error) {
      transaction.end(toHopmqError(error, "REFUSED"));
      throw error;
    } finally {
      if (--this.#running === 0) {
        this.#idle?.resolve();
        this.#idle = undefined;
      }
    }
  }

  async prepare(messages: HalfMessage | readonly HalfMessage[], options: PrepareOptions): Promise<Prepared> {
    checkOptions(options, ["producer", "checkAfter"], "prepare");
    const { producer: name = this.#producer.name, checkAfter = DEFAULT_CHECK_AFTER_MS } = options;
    const checkAfterMs = Math.ceil(checkLifetime(checkAfter, "checkAfter"));
    if (checkAfterMs > MAX_CHECK_AFTER_MS)
      throw badArgument(`checkAfter can be at most ${formatDuration(MAX_CHECK_AFTER_MS)}.`);
    const contents = this.#gather(Array.isArray(messages) ? messages : [messages]);

    const terms = `${checkText(name, "producer")} ${checkAfterMs}`;
    const last = this.#prepared.get(terms);
    const group = last?.fits(contents.bytes)
      ? last
      : new PreparedGroup(parseName(name, "producer"), checkAfterMs);
    const outcome = this.#producer.consign(group, () => group.add(contents));
    if (this.#prepared.size >= MAX_OPEN_GROUPS) this.#prepared.clear();
    this.#prepared.set(terms, group);
    const id = await outcome;
    return { id, commit: () => this.#decide(id, "commit"), rollback: () => this.#decide(id, "rollback") };
  }

  async decide(id: string, decision: Decision): Promise<void> {
    parsePreparedId(checkText(id, "The id of a transaction"));
    return this.#decide(id, decision);
  }

  #decide(id: string, decision: Decision): Promise<void> {
    try {
      const group = this.#decisions?.fits(id.length) ? this.#decisions : new DecisionGroup();
      const outcome = this.#producer.consign(group, () => group.add(id, decision));
      this.#decisions = group;
      return outcome;
    } catch (error) {
      return Promise.reject(toHopmqError(error));
    }
  }

  #gather(messages: readonly HalfMessage[]): Contents {
    const contents = new GrowingContents();
    if (messages.length === 0) throw badArgument("prepare() needs at least one message.");
    for (const message of messages) {
      if (!isRecord(message as unknown))
        throw badArgument('A message of prepare() must be an object, such as { to: "orders@hq", body }.');
      checkOptions(message, HALF_MESSAGE_FIELDS, "prepare");
      contents.send(this.#producer.stage(message.to, message.body, message));
    }
    return contents;
  }
}

class LocalTransaction implements Transaction {
  readonly #producer: Producer;
  readonly #contents = new GrowingContents();
  readonly #acknowledged: Message[] = [];
  /** What the verdicts of its messages come to meanwhile. */
  #outcome: Deferred | undefined;
  #isOpen = true;
  /** A function that catches this would otherwise commit the rest without the step that failed. */
  #failure: HopmqError | undefined;

  constructor(producer: Producer) {
    this.#producer = producer;
  }

  ack(message: Message): void {
    this.#step(() => {
      if (!(message instanceof Message))
        throw badArgument("ack() takes a message from receive() or consume().");
      const holding = Message.pledge(message, (this.#outcome ??= new Deferred()).promise);
      if (!holding) return;
      this.#acknowledged.push(message);
      this.#contents.ack(holding);
    });
  }

  send(address: string, body: unknown, options?: SendOptions): void {
    this.#step(() => this.#stage(address, body, options));
  }

  publish(topic: string, body: unknown, options?: SendOptions): void {
    this.#step(() => this.#stage(this.#producer.addressOfTopic(topic), body, options));
  }

  /** Nothing more may be added. */
  close(): Contents {
    this.#isOpen = false;
    if (this.#failure) throw this.#failure;
    return this.#contents;
  }

  /** With an `error`, the application holds its messages again. */
  end(error?: HopmqError): void {
    this.#isOpen = false;
    for (const message of this.#acknowledged) Message.endPledge(message, !error);
    if (error) this.#outcome?.reject(error);
    else this.#outcome?.resolve();
  }

  #stage(address: string, body: unknown, options: SendOptions = {}): void {
    checkOptions(options, SEND_OPTIONS, "send");
    const staged = this.#producer.stage(address, body, options);
    // As after any send, the caller may reuse its buffer at once.
    this.#contents.send(
      typeof staged.body === "string" ? staged : { ...staged, body: Buffer.from(staged.body) },
    );
  }

  #step(step: () => void): void {
    if (!this.#isOpen)
      throw badArgument("The transaction is over. Have its function await whatever is to be part of it.");
    try {
      step();
    } catch (error) {
      throw (this.#failure = toHopmqError(error));
    }
  }
}

function tooLarge(most: string): HopmqError {
  return new HopmqError("TOO_LARGE", `A transaction can ${most} at most. Divide it into several.`);
}
