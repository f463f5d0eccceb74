import { badArgument } from "../client/arguments.js";
import { jsonBody, rawBody } from "../client/body.js";
import type { HalfMessage, Message } from "../client/index.js";
import { isStreamed } from "../client/streamed-body.js";
import { asMeantAt, formatAddress, parseAddress } from "../model/address.js";
import { invalid } from "./checks.js";

/** A body on its way through a pipeline, with what is passed on beside it. */
export interface Envelope<Body = unknown> {
  readonly body: Body;
  /** That of the message which it came from, and so the same at each attempt. */
  readonly id: string;
  readonly origin: string;
  readonly topic?: string | undefined;
  readonly headers: Readonly<Record<string, string>>;
  readonly priority: number;
  readonly type?: string | undefined;
  readonly contentType?: string | undefined;
  readonly correlationId?: string | undefined;
  /** It names its node, so it means the same at every site. */
  readonly replyTo?: string | undefined;
  readonly orderKey?: string | undefined;
  /** In milliseconds since 1970, by this machine's clock. */
  readonly expiresAt?: number | undefined;
}

/** Turns a message into a body. If it throws, the message is invalid. */
export type Reader<Body> = (message: Message) => Body;

/** A body in a form that JSON keeps. */
export type Packed = { readonly value: unknown } | { readonly base64: string };

const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|;\s*charset=/i;

/** The default reader. It gives back whatever a pipeline has sent: a value, a string or bytes. */
export function readBody(message: Message): unknown {
  const { contentType } = message;
  if (contentType === undefined || JSON_TYPE.test(contentType)) return message.json();
  return TEXT_TYPE.test(contentType) ? message.text() : message.body;
}

/** A responder labels neither text nor bytes, and the command line not even JSON. */
export function readReply(message: Message): unknown {
  try {
    return readBody(message);
  } catch {
    return message.text();
  }
}

export function envelopeOf<Body>(message: Message, read: Reader<Body>): Envelope<Body> {
  const { id, origin, topic, headers, priority, type, contentType, replyTo, orderKey } = message;
  try {
    const body = read(message);
    if (body instanceof Promise) throw invalid("A reader cannot be asynchronous. Use translate() for that.");
    return {
      body,
      id,
      origin,
      topic,
      headers,
      priority,
      type,
      contentType: describes(contentType ?? "", body) ? contentType : undefined,
      // A reply to a message that has no correlation id names its id, and the next hop has another.
      correlationId: message.correlationId ?? (replyTo && id),
      replyTo: replyTo && formatAddress(asMeantAt(origin, parseAddress(replyTo))),
      orderKey,
      expiresAt: message.expiresAt?.getTime(),
    };
  } catch (error) {
    throw invalid(error);
  }
}

export function withBody<Body>(envelope: Envelope, body: Body): Envelope<Body> {
  return { ...envelope, body, contentType: undefined };
}

/** Undefined takes the header off. */
export function withHeader<Body>(envelope: Envelope<Body>, name: string, value?: string): Envelope<Body> {
  const { [name]: _former, ...headers } = envelope.headers;
  return { ...envelope, headers: value === undefined ? headers : { ...headers, [name]: value } };
}

/** A list that travels as JSON in a header. It is empty if there is no such header. */
export function listIn<Item>(
  { headers }: Envelope,
  name: string,
  isItem: (item: unknown) => item is Item,
): Item[] {
  try {
    const list: unknown = JSON.parse(headers[name] ?? "[]");
    if (Array.isArray(list) && list.every(isItem)) return list;
  } catch {
    // It is as wrong as JSON of another shape.
  }
  throw invalid(`The header ${name} is not as a pipeline writes it. Pass it on unchanged.`);
}

export function withList<Body>(envelope: Envelope<Body>, name: string, list: unknown[]): Envelope<Body> {
  return withHeader(envelope, name, list.length > 0 ? JSON.stringify(list) : undefined);
}

/** The message that carries an envelope on. It has the body as that is now, whatever a later step does to it. */
export function addressed(to: string, envelope: Envelope): HalfMessage {
  const { headers, priority, type, correlationId, orderKey } = envelope;
  // What goes to the reply address is the reply. It asks for none, and can wait there for longer than the request could.
  const { replyTo, expiresAt }: Partial<Envelope> = envelope.replyTo === to ? {} : envelope;
  const ttl = expiresAt === undefined ? undefined : Math.max(1, expiresAt - Date.now());
  return { to, ...contentOf(envelope), headers, priority, type, correlationId, replyTo, orderKey, ttl };
}

export function pack(body: unknown): Packed {
  return body instanceof Uint8Array ? { base64: Buffer.from(body).toString("base64") } : { value: body };
}

export function unpack<Body>(packed: Packed): Body {
  return ("base64" in packed ? Buffer.from(packed.base64, "base64") : packed.value) as Body;
}

/** Whether a content type is still true of what a reader has made of the bytes. */
function describes(contentType: string, body: unknown): boolean {
  return body instanceof Uint8Array || JSON_TYPE.test(contentType) !== (typeof body === "string");
}

/** With a content type by which `readBody` knows what kind of body it was. */
export function contentOf({ body, contentType }: Envelope): { body: string | Buffer; contentType: string } {
  if (typeof body === "string") {
    const own = contentType ?? "text/plain";
    return { body, contentType: TEXT_TYPE.test(own) ? own : `${own}; charset=utf-8` };
  }
  const bytes = rawBody(body);
  if (bytes) return { body: Buffer.from(bytes), contentType: contentType ?? "application/octet-stream" };
  if (isStreamed(body))
    throw badArgument("A pipeline cannot send a stream or a Blob. Read it into a buffer.");
  return { body: jsonBody(body), contentType: contentType ?? "application/json" };
}
