import { isUtf8 } from "node:buffer";
import type { ConsumeMessage, Options } from "amqplib";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { MAX_PRIORITY, MAX_TTL_MS } from "../model/limits.js";
import { quote } from "../model/text.js";
import { lifeLeftMs } from "./mapping.js";
import type { Arrival } from "./mapping.js";
import type { Headers } from "./template.js";

/** The headers that stand for properties which hopmq has no field for, or whose meaning is the broker's own. */
const HEADER_OF = {
  messageId: "amqp-message-id",
  replyTo: "amqp-reply-to",
  contentEncoding: "amqp-content-encoding",
  appId: "amqp-app-id",
  userId: "amqp-user-id",
  timestamp: "amqp-timestamp",
} as const;

const PROPERTIES = Object.keys(HEADER_OF) as (keyof typeof HEADER_OF)[];

const EXCHANGE = "amqp-exchange";

/** The broker vouches for these, so a publisher's own headers must not pass for them. */
const VOUCHED_FOR: readonly string[] = [HEADER_OF.userId, EXCHANGE];

const MAX_SHORT_TEXT_BYTES = 255;

export function readDelivery({
  fields: { exchange, routingKey },
  properties,
  content,
}: ConsumeMessage): Arrival {
  const entries = Object.entries<unknown>(properties.headers ?? {})
    .filter(([name]) => !VOUCHED_FOR.includes(name))
    .map(([name, value]): [string, string] => [name, textOf(value)]);
  entries.push(["amqp-routing-key", routingKey]);
  if (exchange !== "") entries.push([EXCHANGE, exchange]);
  for (const property of PROPERTIES)
    if (properties[property] !== undefined) entries.push([HEADER_OF[property], String(properties[property])]);
  const { type, contentType, correlationId, priority, expiration } = properties as Options.Publish;
  const fields = {
    type,
    contentType,
    correlationId,
    priority: priority === undefined ? undefined : Math.min(priority, MAX_PRIORITY),
    // Zero means "only to a consumer that is ready", and the bridge was.
    ttl: Math.min(Number(expiration), MAX_TTL_MS) || undefined,
  };
  const headers = Object.fromEntries(entries);
  // A dead letter of the broker comes by an exchange too, but it may be the only copy that is left.
  const isPublication = exchange !== "" && !("x-death" in headers);
  return { topic: routingKey, isPublication, headers, fields, body: content };
}

export function writeOptions(message: Message, all: Headers): Options.Publish {
  const {
    [HEADER_OF.messageId]: messageId = message.id,
    [HEADER_OF.replyTo]: replyTo,
    [HEADER_OF.contentEncoding]: contentEncoding,
    [HEADER_OF.appId]: appId,
    // To RabbitMQ these are further routing keys, and it hangs up if they are text.
    CC: _cc,
    BCC: _bcc,
    ...headers
  } = all;
  const { type, contentType, correlationId, priority } = message;
  const texts = { messageId, replyTo, contentEncoding, appId, type, contentType, correlationId };
  for (const text of Object.values(texts)) if (text !== undefined) checkShortText(text);
  for (const name in headers) checkShortText(name);
  return Object.assign(texts, {
    headers,
    priority,
    timestamp: Math.floor(message.createdAt.getTime() / 1000),
    expiration: lifeLeftMs(message),
    persistent: true,
    mandatory: true,
  });
}

/** For a name, a routing key or a property. */
export function checkShortText(text: string): void {
  if (Buffer.byteLength(text) <= MAX_SHORT_TEXT_BYTES) return;
  throw new HopmqError(
    "BAD_ARGUMENT",
    `${quote(text)} has more than the ${MAX_SHORT_TEXT_BYTES} bytes that AMQP allows.`,
  );
}

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (Buffer.isBuffer(value)) return value.toString(isUtf8(value) ? "utf8" : "base64");
  try {
    return JSON.stringify(value);
  } catch {
    return "(nested too deeply)";
  }
}
