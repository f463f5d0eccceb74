import assert from "node:assert";
import { isUtf8 } from "node:buffer";
import { Readable } from "node:stream";
import type { Properties } from "../gen/hopmq/v1/bundle_pb.js";
import { propertiesAt } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { formatTarget, hasExpired, messageId } from "../model/bundle.js";
import type { Header } from "../model/bundle.js";
import type { Clock } from "../model/clock.js";
import { HopmqError, messageOf } from "../model/errors.js";
import type { ErrorCode } from "../model/errors.js";
import { printable } from "../model/text.js";
import { formatSize } from "../model/units.js";
import { parseJsonBody } from "./body.js";
import { Download } from "./download.js";
import type { Nodes } from "./line.js";

/** A delivery, checked and opened: all that its messages share. */
export interface OpenedDelivery {
  readonly header: Header;
  readonly messages: Messages;
  /** Where a large body can be read. */
  readonly nodes: Nodes | undefined;
  readonly attempt: number;
  readonly deadLetter: HopmqError | undefined;
  /** The one by which the header expires. */
  readonly clock: Clock;
  /** What to add to a time of that clock to get one of its wall clock. */
  readonly wallOffsetMs: number;
}

/** A message as plain data. A field that is not set is left out. */
export interface MessageJson {
  id: string;
  origin: string;
  sender: string;
  address: string;
  path: readonly string[];
  createdAt: string;
  priority: number;
  attempt: number;
  redelivered: boolean;
  headers: Record<string, string>;
  topic?: string;
  type?: string;
  contentType?: string;
  correlationId?: string;
  replyTo?: string;
  orderKey?: string;
  idempotencyKey?: string;
  expiresAt?: string;
  deliverAt?: string;
  error?: string;
  reason?: ErrorCode;
  reasonText?: string;
  intendedQueue?: string;
  /** If the body is valid UTF-8. */
  body?: string;
  /** If it is not. */
  bodyBase64?: string;
  /** In place of both, if the body is large. */
  size?: number;
}

const OPTIONAL_FIELDS = [
  "topic",
  "type",
  "contentType",
  "correlationId",
  "replyTo",
  "orderKey",
  "idempotencyKey",
  "error",
  "reason",
  "reasonText",
  "intendedQueue",
] as const;

const NO_BYTES = Buffer.alloc(0);

/** One message of a delivery. Each field is worked out when it is asked for, since most never are. */
export class MessageView {
  readonly #delivery: OpenedDelivery;
  readonly #offset: number;
  #headers: Record<string, string> | undefined;

  constructor(delivery: OpenedDelivery, offset: number) {
    this.#delivery = delivery;
    this.#offset = offset;
  }

  /** What a responder needs of a request. `copies` goes back in its reply. */
  static requestFactsOf(request: MessageView): {
    expired: boolean;
    expiresAt: number | undefined;
    copies: number;
  } {
    const { header, clock } = request.#delivery;
    return { expired: hasExpired(header, clock), expiresAt: header.expiresAt, copies: header.copies ?? 0 };
  }

  /** The same for two replies from one queue. For a reply that does not name its queue, its id. */
  static responderOf(reply: MessageView): string {
    const queue = reply.#properties?.responder;
    return queue ? `${queue}@${reply.origin}` : reply.id;
  }

  /** How much of its node's answer a reply is: all of it, unless several queues there had the request. */
  static shareOf(reply: MessageView): number {
    return 1 / (reply.#properties?.copies || 1);
  }

  /** All but the body, as plain data. */
  static fieldsOf(message: MessageView): Omit<MessageJson, "body" | "bodyBase64" | "size"> {
    const { id, origin, sender, address, path, priority, attempt, redelivered, headers } = message;
    const createdAt = message.createdAt.toISOString();
    const json: MessageJson = {
      id,
      origin,
      sender,
      address,
      path,
      createdAt,
      priority,
      attempt,
      redelivered,
      headers,
    };
    for (const field of OPTIONAL_FIELDS) {
      if (message[field] !== undefined) Object.assign(json, { [field]: message[field] });
    }
    if (message.expiresAt) json.expiresAt = message.expiresAt.toISOString();
    if (message.deliverAt) json.deliverAt = message.deliverAt.toISOString();
    return json;
  }

  /** What `send` returned. It is the same in every delivery of the message. */
  get id(): string {
    const { origin, run, firstId } = this.#delivery.header;
    return messageId(origin, run, firstId + this.#offset);
  }

  /** The node that accepted it. */
  get origin(): string {
    return this.#delivery.header.origin;
  }

  /** The name of the client that sent it. */
  get sender(): string {
    return this.#delivery.header.sender;
  }

  get address(): string {
    return this.#delivery.header.address;
  }

  /** The nodes that it has passed: its origin first, this one last. */
  get path(): readonly string[] {
    const { relay, path } = this.#delivery.header;
    return relay ? [...relay.path, ...path] : path;
  }

  /** By the origin's clock. */
  get createdAt(): Date {
    return new Date(this.#delivery.header.createdAtMs);
  }

  get priority(): number {
    return this.#delivery.header.priority;
  }

  /** How many times it has been delivered. */
  get attempt(): number {
    return this.#delivery.attempt;
  }

  /** Whether a consumer may have seen it before. */
  get redelivered(): boolean {
    return this.#delivery.attempt > 1 || this.#delivery.header.repeat === true;
  }

  get headers(): Record<string, string> {
    this.#headers ??= Object.fromEntries(
      this.#properties?.headers.map(({ name, value }) => [name, value]) ?? [],
    );
    return this.#headers;
  }

  /** The topic by which it reached its queue, if it was published. */
  get topic(): string | undefined {
    return this.#delivery.header.topics[0];
  }

  get type(): string | undefined {
    return this.#properties?.type || undefined;
  }

  get contentType(): string | undefined {
    return this.#properties?.contentType || undefined;
  }

  get correlationId(): string | undefined {
    return this.#properties?.correlationId || undefined;
  }

  get replyTo(): string | undefined {
    return this.#properties?.replyTo || undefined;
  }

  get orderKey(): string | undefined {
    return this.#properties?.orderKey || undefined;
  }

  get idempotencyKey(): string | undefined {
    return this.#properties?.idempotencyKey || undefined;
  }

  /** When its time to live ends, if it has one. By this machine's clock. */
  get expiresAt(): Date | undefined {
    const { expiresAt, formerExpiresAt } = this.#delivery.header;
    return this.#dateOf(expiresAt ?? formerExpiresAt);
  }

  /** In a peek: when it will be delivered, if it waits for a delay or a retry. By this machine's clock. */
  get deliverAt(): Date | undefined {
    const { header, clock } = this.#delivery;
    return this.#dateOf((header.dueAt ?? 0) > clock.now() ? header.dueAt : undefined);
  }

  /** Why the request failed, if this is a reply that says so. */
  get error(): string | undefined {
    return this.#properties?.error || undefined;
  }

  /** Why it is a dead letter, if it is one. */
  get reason(): ErrorCode | undefined {
    return this.#delivery.deadLetter?.code;
  }

  /** The same, for people. */
  get reasonText(): string | undefined {
    return this.#delivery.deadLetter?.message;
  }

  /** In a peek at dead letters: where it was meant to go. The queue is `*` if only that node can tell. */
  get intendedQueue(): string | undefined {
    const [leg] = this.#delivery.header.legs;
    return leg && formatTarget(leg);
  }

  /** The length of the body, in bytes. */
  get size(): number {
    return this.#delivery.header.large?.bytes ?? this.body.length;
  }

  /** Whether the body is over 16 MiB. It is then still at the node, and only `stream` gives it. */
  get large(): boolean {
    return this.#delivery.header.large !== undefined;
  }

  /** A view of the frame that it came in. Copy a body that you keep, or the whole frame stays in memory. */
  get body(): Buffer {
    if (this.large) {
      const fault = `The body of ${this.id} is ${formatSize(this.size)}, and is not held in memory`;
      throw new HopmqError("TOO_LARGE", `${fault}. Read it with stream().`);
    }
    return (this.#delivery.messages.bodies[this.#offset] as Buffer | undefined) ?? NO_BYTES;
  }

  text(): string {
    return this.body.toString();
  }

  json<T = unknown>(): T {
    const text = this.text();
    try {
      return parseJsonBody(text) as T;
    } catch (error) {
      const fault = printable(messageOf(error));
      throw new HopmqError(
        "BAD_ARGUMENT",
        `The body of ${this.id} is not JSON (${fault}). Use text() or body.`,
      );
    }
  }

  /** The body, of any size, from its beginning. A large one must be read before the message is acknowledged. */
  stream(): Readable {
    const { header, nodes } = this.#delivery;
    if (!header.large) return Readable.from([this.body], { objectMode: false });
    assert(nodes, "a large body was asked of a delivery that is only for looking at");
    return new Download(nodes, header.large);
  }

  toJSON(): MessageJson {
    const json: MessageJson = MessageView.fieldsOf(this);
    if (this.large) return { ...json, size: this.size };
    const { body } = this;
    if (isUtf8(body)) json.body = body.toString();
    else json.bodyBase64 = body.toString("base64");
    return json;
  }

  /** Without this, `console.log` would show none of the fields. */
  [Symbol.for("nodejs.util.inspect.custom")](): MessageJson {
    return this.toJSON();
  }

  #dateOf(time: number | undefined): Date | undefined {
    return time === undefined ? undefined : new Date(time + this.#delivery.wallOffsetMs);
  }

  get #properties(): Properties | undefined {
    return propertiesAt(this.#delivery.messages, this.#offset);
  }
}
