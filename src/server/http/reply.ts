import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { ErrorCode, HopmqError } from "../../model/errors.js";

export interface Reply {
  /** Default: 200, or 204 without a body. */
  readonly status?: number;
  /** With names in lower case. They replace the default ones. */
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Uint8Array | Readable;
}

/** Whatever a body holds, a browser will not run it, frame it, keep it or lend it to another site. */
const DEFAULT_HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

const STATUS_OF: Partial<Record<ErrorCode, number>> = {
  BAD_ARGUMENT: 400,
  BAD_ADDRESS: 400,
  BAD_TOPOLOGY: 400,
  PROTOCOL_ERROR: 400,
  BAD_CERTIFICATE: 401,
  BAD_TOKEN: 401,
  ACCESS_DENIED: 403,
  NOT_FOUND: 404,
  UNKNOWN_NODE: 404,
  ALREADY_DECIDED: 409,
  REFUSED: 409,
  LEASE_LOST: 410,
  TOO_LARGE: 413,
  NO_ROUTE: 422,
  HOP_LIMIT: 422,
  NO_MATCH: 422,
  INVALID: 422,
  REJECTED: 422,
  QUEUE_FULL: 429,
  BUFFER_FULL: 429,
  LIMIT_REACHED: 429,
  REQUEST_FAILED: 502,
  RETRIES_EXHAUSTED: 502,
  NO_RESPONDER: 503,
  UNREACHABLE: 503,
  STORE_FAILED: 503,
  CLOSED: 503,
  TIMEOUT: 504,
  EXPIRED: 504,
  DISK_FULL: 507,
};

export function json(value: unknown, status = 200): Reply {
  return { status, headers: { "content-type": "application/json" }, body: `${JSON.stringify(value)}\n` };
}

export function text(body: string, contentType = "text/plain; charset=utf-8"): Reply {
  return { headers: { "content-type": contentType }, body };
}

export function failure(error: HopmqError, status = STATUS_OF[error.code] ?? 500): Reply {
  const reply = json(error, status);
  const headers = {
    ...reply.headers,
    ...(error.retryable && { "retry-after": error.code === "DISK_FULL" ? "30" : "1" }),
    ...(status === 401 && { "www-authenticate": 'Bearer realm="hopmq"' }),
  };
  return { ...reply, headers };
}

export async function writeReply(response: ServerResponse, { status, headers, body }: Reply): Promise<void> {
  const head: OutgoingHttpHeaders = { ...DEFAULT_HEADERS, ...headers };
  if (body !== undefined && !(body instanceof Readable)) head["content-length"] = Buffer.byteLength(body);
  response.writeHead(status ?? (body === undefined ? 204 : 200), head);
  if (body instanceof Readable) await pipeline(body, response);
  else response.end(body);
}
