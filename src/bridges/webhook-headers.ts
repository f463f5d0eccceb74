import { validateHeaderName } from "node:http";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { isPlain, percentEncoded, writeHeaders } from "../model/http-headers.js";
import { quote } from "../model/text.js";
import type { Remote } from "./remote.js";
import type { Headers } from "./template.js";

const FRAMING = ["content-length", "transfer-encoding", "connection", "upgrade", "expect"];

export function headersOf(message: Message): Headers {
  const { id, origin, sender, address, priority, attempt, headers } = message;
  const { topic, type, contentType = "application/octet-stream", correlationId, replyTo, orderKey } = message;
  const createdAt = message.createdAt.toISOString();
  const always = { id, origin, sender, address, createdAt, priority, attempt, headers, contentType };
  const written = writeHeaders(Object.assign(always, { topic, type, correlationId, replyTo, orderKey }));
  written["idempotency-key"] = percentEncoded(id);
  return written;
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
    if (isHeaderName(name) && !FRAMING.includes(name) && isPlain(value)) continue;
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
