import { validateHeaderName } from "node:http";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import type { Remote } from "./remote.js";
import type { Headers } from "./template.js";

const PLAIN = /^[ -~]*$/;
const FRAMING = ["content-length", "transfer-encoding", "connection", "upgrade", "expect"];

/** The W3C's, which a receiver's tracing looks for under these very names. */
const TRACING = ["traceparent", "tracestate"];

/** What describes a message. Its own headers get a prefix, so that no sender can set `Authorization` or `Host`. */
export function headersOf(message: Message): Headers {
  const { id, contentType = "" } = message;
  const fields = {
    id,
    origin: message.origin,
    sender: message.sender,
    address: message.address,
    "created-at": message.createdAt.toISOString(),
    priority: String(message.priority),
    attempt: String(message.attempt),
    topic: message.topic,
    type: message.type,
    "correlation-id": message.correlationId,
    "reply-to": message.replyTo,
    "order-key": message.orderKey,
  };
  const headers: Record<string, string> = {
    "content-type": contentType !== "" && PLAIN.test(contentType) ? contentType : "application/octet-stream",
    "idempotency-key": encodeValue(id),
  };
  for (const [name, value] of Object.entries(fields))
    if (value !== undefined) headers[`hopmq-${name}`] = encodeValue(value);
  for (const [name, value] of Object.entries(message.headers)) {
    if (TRACING.includes(name) && PLAIN.test(value)) headers[name] = value;
    else headers[`hopmq-header-${encodeName(name)}`] = encodeValue(value);
  }
  return headers;
}

/** Those of every request. A password is sent by the Basic scheme or, without a user, as a bearer token. */
export function fixedHeaders(remote: Remote, given: Headers): Headers {
  const { user } = remote;
  const password = remote.password();
  const headers: Record<string, string> = { "user-agent": "hopmq" };
  if (user !== undefined)
    headers["authorization"] = `Basic ${Buffer.from(`${user}:${password ?? ""}`).toString("base64")}`;
  else if (password !== undefined) headers["authorization"] = `Bearer ${password}`;
  for (const [name, value] of Object.entries(given)) headers[name.toLowerCase()] = value;
  for (const [name, value] of Object.entries(headers)) {
    if (isHeaderName(name) && !FRAMING.includes(name) && PLAIN.test(value)) continue;
    throw new HopmqError(
      "BAD_ARGUMENT",
      `The header ${quote(name)} cannot be sent. Write it in plain ASCII, and leave ${FRAMING.join(", ")} to the bridge.`,
    );
  }
  return headers;
}

function isHeaderName(name: string): boolean {
  try {
    validateHeaderName(name);
    return true;
  } catch {
    return false;
  }
}

/** HTTP would strip a space at either end. */
function encodeValue(text: string): string {
  return text.replace(/[^ -$&-~]+|^ | $/g, percentEncode);
}

/** HTTP would lose the case of a letter. */
function encodeName(name: string): string {
  return name.replace(/[^a-z\d._-]+/g, percentEncode);
}

function percentEncode(text: string): string {
  return Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&");
}
