import { MessagingService } from "../gen/hopmq/v1/messaging_pb.js";
import type { SendRequestSchema, SendResponse, SendResponseSchema } from "../gen/hopmq/v1/messaging_pb.js";
import { parseAddress } from "../model/address.js";
import { TOPIC_PREFIX } from "../model/binding.js";
import { tooLarge } from "../model/block.js";
import { coalesce, every } from "../model/clock.js";
import type { Cancel, Clock } from "../model/clock.js";
import { demand, HopmqError, toHopmqError } from "../model/errors.js";
import {
  BUNDLE_BYTES,
  MAX_INLINE_BYTES,
  MAX_PRIORITY,
  MAX_UNANSWERED_BUNDLES,
  MAX_UNANSWERED_BYTES,
} from "../model/limits.js";
import { isName } from "../model/names.js";
import { parseTopic } from "../model/topic.js";
import { formatDuration } from "../model/units.js";
import { badArgument, checkOptions, checkText, checkWhole } from "./arguments.js";
import { jsonBody, rawBody } from "./body.js";
import type { Body } from "./body.js";
import { Deferred } from "./deferred.js";
import type { Handling, Sent } from "./draft.js";
import { BLANK_LABEL, checkReport, labelFor, SEND_OPTIONS } from "./label.js";
import type { Instructions, Label, SendOptions } from "./label.js";
import { Line } from "./line.js";
import type { Nodes } from "./line.js";
import { Outbox } from "./outbox.js";
import type { Posting, Destination } from "./outbox.js";
import { CHUNKING, gather, isStreamed } from "./streamed-body.js";
import type { Streamed } from "./streamed-body.js";
import { timesOf } from "./timing.js";

export interface ProducerSettings {
  readonly name: string;
  readonly timeoutMs: number;
  readonly maxBufferBytes: number;
}

interface Composed<Content> {
  readonly handling: Handling;
  readonly body: Content;
  readonly bodyBytes: number;
  readonly label: Label;
}

/** A message that has been checked, and waits for the rest of its transaction. */
export interface Staged extends Composed<Body> {
  readonly destination: Destination;
}

const NO_OPTIONS: SendOptions = {};

/** The sending half of a client. It sends each posting until its outcome is known, and never stores it twice. */
export class Producer {
  readonly name: string;
  /** How long a call waits for a node that is away. */
  readonly timeoutMs: number;
  readonly #nodes: Nodes;
  readonly #clock: Clock;
  /** The largest body that goes in a block. */
  readonly #inlineBytes: number;
  readonly #line: Line<typeof SendRequestSchema, typeof SendResponseSchema>;
  readonly #outbox: Outbox;
  readonly #flushSoon: () => void;
  readonly #connected = new Deferred();
  #closing: Deferred | undefined;
  /** Sends whose bodies are still being read. */
  #streaming = 0;
  #label = BLANK_LABEL;
  /** The last that was published on. */
  #topic = { name: "-", address: `${TOPIC_PREFIX}-` };

  /** The node's name, once one has answered. */
  #node = "";
  #id = "";
  #maxMessageBytes = MAX_INLINE_BYTES;
  #windowBytes = MAX_UNANSWERED_BYTES;
  #sequence = 0;
  #lastAnswered = 0n;
  /** Postings that have been transmitted, by sequence. */
  readonly #unanswered: Posting[] = [];
  #unansweredBytes = 0;
  #answeredAt = -Infinity;
  /** While the node is away: why, and the timer that gives up on sends. */
  #outage: { reason: HopmqError; readonly cancel: Cancel } | undefined;

  constructor(nodes: Nodes, { name, timeoutMs, maxBufferBytes }: ProducerSettings) {
    const firstFailures: HopmqError[] = [];
    this.#nodes = nodes;
    this.#clock = nodes.clock;
    this.#inlineBytes = (nodes.chunking ?? CHUNKING).aboveBytes;
    this.name = name;
    this.timeoutMs = timeoutMs;
    this.#outbox = new Outbox(maxBufferBytes);
    this.#flushSoon = coalesce(nodes.clock, () => this.#flush());
    this.#line = new Line(nodes, MessagingService.method.send, {
      opening: (heartbeatMs) => ({
        open: { name, producer: this.#id, heartbeatMs },
        answered: this.#lastAnswered,
      }),
      opened: (response) => this.#opened(response),
      response: (response) => this.#answered(response),
      lost: (reason, final) => {
        if (this.#node !== "") return this.#lost(reason, final);
        if (firstFailures.push(reason) < nodes.endpoints.length && !final) return;
        this.#line.stop();
        this.#connected.reject(firstFailures.length === 1 ? reason : noneAnswered(firstFailures));
      },
    });
  }

  /** Tries each node once. */
  connect(): Promise<void> {
    this.#line.start();
    return this.#connected.promise;
  }

  send(address: string, value: unknown, options = NO_OPTIONS): Promise<Sent> {
    try {
      if (options !== NO_OPTIONS) checkOptions(options, SEND_OPTIONS, "send");
      return this.submit(address, value, this.#instructionsOf(options));
    } catch (error) {
      return Promise.reject(toHopmqError(error));
    }
  }

  /** `send`, for options that need no checking by name. */
  submit(address: string, value: unknown, options: Instructions): Promise<Sent> {
    try {
      if (this.#closing) throw clientClosed();
      const { handling, body, bodyBytes, label } = this.#compose(value, options);
      return bodyBytes > this.#inlineBytes
        ? this.#stream(address, handling, body, label)
        : this.#add(address, handling, body as Body, bodyBytes, label);
    } catch (error) {
      return Promise.reject(toHopmqError(error));
    }
  }

  publish(topic: string, value: unknown, options?: SendOptions): Promise<Sent> {
    try {
      return this.send(this.addressOfTopic(topic), value, options);
    } catch (error) {
      return Promise.reject(toHopmqError(error));
    }
  }

  addressOfTopic(topic: string): string {
    // A comma would otherwise begin another address.
    if (topic !== this.#topic.name)
      this.#topic = { name: topic, address: TOPIC_PREFIX + parseTopic(checkText(topic, "A topic")) };
    return this.#topic.address;
  }

  /** Checks a message of a transaction, and sends nothing. */
  stage(address: string, value: unknown, options: SendOptions): Staged {
    const { handling, body, bodyBytes, label } = this.#compose(value, this.#instructionsOf(options));
    if (bodyBytes === Infinity)
      throw badArgument("A stream or a Blob cannot be part of a transaction. Read it into a buffer first.");
    return {
      destination: this.#outbox.destinationOf(address),
      handling,
      body: body as Body,
      bodyBytes,
      label,
    };
  }

  /** Lets `add` put something in a posting that is new, or has not been sealed, and sends that. */
  consign<Result>(posting: Posting, add: () => Result): Result {
    if (this.#closing) throw clientClosed();
    this.#flushSoon();
    return this.#outbox.consign(posting, add);
  }

  /** Whether `close` has been called. */
  get closing(): boolean {
    return this.#closing !== undefined;
  }

  ready(): Promise<void> {
    return this.#outbox.ready();
  }

  /** Resolves once every send has had its outcome. */
  close(): Promise<void> {
    this.#closing ??= new Deferred();
    this.#flushSoon();
    return this.#closing.promise;
  }

  #instructionsOf(options: SendOptions): Instructions {
    const isTimed = (options.ttl ?? options.delay ?? options.deliverAt) !== undefined;
    return isTimed ? { ...options, ...timesOf(options, this.#clock) } : options;
  }

  #compose(value: unknown, options: Instructions): Composed<Body | Streamed> {
    const priority =
      options.priority === undefined ? undefined : checkWhole(options.priority, "priority", 0, MAX_PRIORITY);
    const raw = rawBody(value) ?? (isStreamed(value) ? value : undefined);
    const body = raw ?? jsonBody(value);
    const label = (this.#label = labelFor(options, raw === undefined ? "application/json" : "", this.#label));
    const { expiresAt, dueAt } = options;
    const report = options.report === undefined ? undefined : checkReport(options.report, label);
    const handling = { priority, expiresAt, dueAt, report, request: options.request === true };
    return { handling, body, bodyBytes: sizeOf(body), label };
  }

  #add(address: string, handling: Handling, body: Body, bodyBytes: number, label: Label): Promise<Sent> {
    if (bodyBytes > this.#maxMessageBytes) throw tooLarge(bodyBytes, this.#maxMessageBytes, this.#node);
    const sent = this.#outbox.add(address, handling, body, bodyBytes, label);
    this.#flushSoon();
    return sent;
  }

  /** The message takes its place among the others once all of its body has been read. */
  async #stream(address: string, handling: Handling, source: Streamed | Body, label: Label): Promise<Sent> {
    parseAddress(checkText(address, "An address"));
    this.#streaming++;
    try {
      const body = await gather(this.#nodes, source, this.timeoutMs);
      return body instanceof Uint8Array
        ? this.#add(address, handling, body, body.length, label)
        : this.#add(address, { ...handling, large: body }, "", 0, label);
    } finally {
      this.#streaming--;
      this.#flushSoon();
    }
  }

  #opened({ opened }: SendResponse): void {
    demand(opened !== undefined && isName(opened.node), "the first response does not confirm the producer");
    if (opened.producer !== this.#id) {
      const stranger = `${opened.node} does not know this client: it is another node, or its store was replaced.`;
      this.#fail(this.#unanswered, this.#unanswered.length, inDoubt(stranger));
      this.#sequence = 0;
      this.#lastAnswered = 0n;
    }
    this.#line.prefer();
    this.#outbox.sendThrough(opened.node);
    this.#node = opened.node;
    this.#id = opened.producer;
    this.#maxMessageBytes = Math.min(opened.maxMessageBytes || MAX_INLINE_BYTES, MAX_INLINE_BYTES);
    this.#windowBytes = MAX_UNANSWERED_BYTES;
    this.#endOutage();
    this.#transmit(this.#unanswered);
    this.#connected.resolve();
  }

  #answered({ outcomes, windowBytes }: SendResponse): void {
    if (windowBytes > 0) this.#windowBytes = Math.min(windowBytes, MAX_UNANSWERED_BYTES);
    if (outcomes.length > 0) this.#answeredAt = this.#clock.now();
    for (const outcome of outcomes) {
      const [posting] = this.#unanswered;
      demand(posting?.sequence === Number(outcome.sequence), "an outcome is out of turn");
      posting.answer(this.#node, outcome);
      this.#lastAnswered = outcome.sequence;
      this.#unanswered.shift();
      this.#release(posting);
    }
    this.#flushSoon();
  }

  #flush(): void {
    if (this.#outbox.empty) {
      if (this.#closing && this.#streaming === 0) this.#finish(this.#closing);
      return;
    }
    // After a refusal the line rests until there is something new to send.
    if (!this.#line.up) return this.#line.start();
    const first = this.#unanswered.length;
    for (const posting of this.#outbox.waiting) {
      if (this.#unansweredBytes >= this.#windowBytes || this.#unanswered.length >= MAX_UNANSWERED_BUNDLES)
        break;
      posting.seal();
      posting.sequence = ++this.#sequence;
      this.#unanswered.push(posting);
      this.#unansweredBytes += posting.bytes;
    }
    this.#transmit(this.#outbox.waiting.splice(0, this.#unanswered.length - first));
  }

  /** Small postings share a frame. A full one goes alone, so that the node can begin on it while the next travels. */
  #transmit(postings: readonly Posting[]): void {
    let frame: Posting[] = [];
    let frameBytes = 0;
    for (const [index, posting] of postings.entries()) {
      frame.push(posting);
      frameBytes += posting.bytes;
      if (frameBytes + (postings[index + 1]?.bytes ?? Infinity) <= BUNDLE_BYTES) continue;
      this.#line.send({
        answered: this.#lastAnswered,
        submissions: frame.map((member) => member.submission(this.#clock)),
      });
      frame = [];
      frameBytes = 0;
    }
  }

  #finish(closing: Deferred): void {
    if (this.#line.up && this.#lastAnswered > 0n) this.#line.send({ answered: this.#lastAnswered });
    this.#line.stop();
    this.#endOutage();
    closing.resolve();
  }

  #lost(reason: HopmqError, final: boolean): void {
    if (final) {
      this.#endOutage();
      this.#fail(this.#unanswered, this.#unanswered.length, inDoubt(reason.message));
      this.#fail(this.#outbox.waiting, this.#outbox.waiting.length, reason);
      return;
    }
    const stepMs = Math.min(1000, Math.max(10, this.timeoutMs / 10));
    this.#outage ??= { reason, cancel: every(this.#clock, stepMs, () => this.#expire()) };
    this.#outage.reason = reason;
    this.#expire();
  }

  #endOutage(): void {
    this.#outage?.cancel();
    this.#outage = undefined;
  }

  /** Only an outcome restarts the wait, so a node that opens streams and answers nothing cannot prolong it. */
  #expire(): void {
    const now = this.#clock.now();
    const countOverdue = (postings: readonly Posting[]): number => {
      let overdue = 0;
      for (const posting of postings) {
        // Later sends go into later postings, and have their full time.
        posting.seal();
        posting.waitingSince ??= now;
        if (now - Math.max(posting.waitingSince, this.#answeredAt) >= this.timeoutMs) overdue++;
      }
      return overdue;
    };
    const absence = `The node has been away for ${formatDuration(this.timeoutMs)}. ${this.#outage?.reason.message}`;
    const unsent = new HopmqError("UNREACHABLE", `The message was not sent. ${absence}`);
    this.#fail(this.#unanswered, countOverdue(this.#unanswered), inDoubt(absence));
    this.#fail(this.#outbox.waiting, countOverdue(this.#outbox.waiting), unsent);
  }

  /** Fails and removes the first `count` postings. */
  #fail(postings: Posting[], count: number, error: HopmqError): void {
    for (const posting of postings.splice(0, count)) {
      posting.fail(error);
      this.#release(posting);
    }
    if (this.#closing) this.#flushSoon();
  }

  #release(posting: Posting): void {
    if (posting.sequence > 0) this.#unansweredBytes -= posting.bytes;
    this.#outbox.release(posting);
  }
}

export function clientClosed(): HopmqError {
  return new HopmqError("CLOSED", "The client is closed. Connect again.");
}

/** A body that has yet to be read has the size Infinity. */
function sizeOf(body: Body | Streamed): number {
  if (typeof body === "string") return Buffer.byteLength(body);
  return body instanceof Uint8Array ? body.length : Infinity;
}

function inDoubt(why: string): HopmqError {
  return new HopmqError(
    "OUTCOME_UNKNOWN",
    `The message may or may not have been accepted, so sending it again may double it. ${why}`,
  );
}

function noneAnswered(failures: readonly HopmqError[]): HopmqError {
  return new HopmqError(
    "UNREACHABLE",
    `No node answered. ${failures.map(({ message }) => message).join(" ")}`,
  );
}
