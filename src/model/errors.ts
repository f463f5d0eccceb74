import { inspect } from "node:util";

/** Every error code, and whether the same call may succeed if it is simply made again later. */
const RETRYABLE = {
  BAD_ARGUMENT: false,
  BAD_ADDRESS: false,
  BAD_TOPOLOGY: false,
  BAD_CERTIFICATE: false,
  BAD_TOKEN: false,
  UNKNOWN_NODE: false,
  NO_ROUTE: false,
  HOP_LIMIT: false,
  NO_MATCH: false,
  NO_RESPONDER: true,
  REQUEST_FAILED: false,
  LEASE_LOST: false,
  ALREADY_DECIDED: false,
  RETRIES_EXHAUSTED: false,
  REJECTED: false,
  INVALID: false,
  EXPIRED: false,
  NOT_FOUND: false,
  TOO_LARGE: false,
  REFUSED: false,
  ACCESS_DENIED: false,
  QUEUE_FULL: true,
  DISK_FULL: true,
  BUFFER_FULL: true,
  LIMIT_REACHED: true,
  TIMEOUT: true,
  UNREACHABLE: true,
  OUTCOME_UNKNOWN: false,
  CLOSED: false,
  PROTOCOL_ERROR: false,
  PORT_IN_USE: false,
  MESSAGES_LOST: false,
  STORE_LOCKED: false,
  STORE_FOREIGN: false,
  STORE_DAMAGED: false,
  STORE_FAILED: true,
  INTERNAL: false,
} as const;

export type ErrorCode = keyof typeof RETRYABLE;

export const ERROR_CODES = Object.keys(RETRYABLE) as readonly ErrorCode[];

/** The one class of error that hopmq throws. Branch on `code`: the message is for people. */
export class HopmqError extends Error {
  override readonly name = "HopmqError";
  readonly code: ErrorCode;
  /** Whether the same call may succeed later. */
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    this.retryable = RETRYABLE[code];
  }

  toJSON(): { code: ErrorCode; message: string; retryable: boolean } {
    return { code: this.code, message: this.message, retryable: this.retryable };
  }
}

/** A code that only a newer release knows is read as a plain refusal. */
export function toErrorCode(code: string): ErrorCode {
  return ERROR_CODES.find((known) => known === code) ?? "REFUSED";
}

export function toHopmqError(error: unknown, fallback: ErrorCode = "INTERNAL"): HopmqError {
  return error instanceof HopmqError ? error : new HopmqError(fallback, messageOf(error), { cause: error });
}

/** An application's handler may throw anything at all. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  return "message" in error && typeof error.message === "string" ? error.message : inspect(error);
}

/** Such as ENOENT. Empty if it has none. */
export function systemCodeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

/** Refuses what no correct peer would send. It costs the peer its stream. */
export function demand(condition: boolean, violation: string): asserts condition {
  if (!condition) throw new HopmqError("PROTOCOL_ERROR", `The peer broke the protocol: ${violation}.`);
}
