import type { ErrorCode, HopmqError } from "../model/errors.js";

export const EXIT = { done: 0, fault: 1, usage: 2, timedOut: 3, refused: 4, unreachable: 5 } as const;

/**
 * UNKNOWN_NODE is a node's verdict on an address. A name in `--node` or `--from` that the topology
 * lacks is a mistake in the command, and so a BAD_ARGUMENT.
 */
const STATUS: Record<ErrorCode, number> = {
  BAD_ARGUMENT: EXIT.usage,
  BAD_ADDRESS: EXIT.usage,
  BAD_TOPOLOGY: EXIT.usage,
  BAD_CERTIFICATE: EXIT.refused,
  BAD_TOKEN: EXIT.refused,
  TIMEOUT: EXIT.timedOut,
  UNKNOWN_NODE: EXIT.refused,
  NO_ROUTE: EXIT.refused,
  HOP_LIMIT: EXIT.refused,
  NO_MATCH: EXIT.refused,
  NO_RESPONDER: EXIT.refused,
  REQUEST_FAILED: EXIT.fault,
  LEASE_LOST: EXIT.fault,
  ALREADY_DECIDED: EXIT.refused,
  RETRIES_EXHAUSTED: EXIT.refused,
  REJECTED: EXIT.refused,
  INVALID: EXIT.refused,
  EXPIRED: EXIT.refused,
  NOT_FOUND: EXIT.refused,
  TOO_LARGE: EXIT.refused,
  REFUSED: EXIT.refused,
  ACCESS_DENIED: EXIT.refused,
  QUEUE_FULL: EXIT.refused,
  DISK_FULL: EXIT.refused,
  BUFFER_FULL: EXIT.refused,
  LIMIT_REACHED: EXIT.refused,
  UNREACHABLE: EXIT.unreachable,
  OUTCOME_UNKNOWN: EXIT.fault,
  CLOSED: EXIT.fault,
  PROTOCOL_ERROR: EXIT.fault,
  PORT_IN_USE: EXIT.fault,
  MESSAGES_LOST: EXIT.fault,
  STORE_LOCKED: EXIT.fault,
  STORE_FOREIGN: EXIT.fault,
  STORE_DAMAGED: EXIT.fault,
  STORE_FAILED: EXIT.fault,
  INTERNAL: EXIT.fault,
};

export function exitStatusOf({ code }: HopmqError): number {
  return STATUS[code];
}
