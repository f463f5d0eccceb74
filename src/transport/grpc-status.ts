import { Metadata, status } from "@grpc/grpc-js";
import type { StatusObject } from "@grpc/grpc-js";
import { HopmqError } from "../model/errors.js";
import type { ErrorCode } from "../model/errors.js";
import { quote } from "../model/text.js";
import { readFailure } from "../model/wire.js";

const CODE_TRAILER = "hopmq-code";

/** Percent-encoding may triple this, and stock clients refuse trailers above 8 KiB. */
const MAX_DETAILS_BYTES = 2000;

const STATUS_OF: Partial<Record<ErrorCode, status>> = {
  BAD_ARGUMENT: status.INVALID_ARGUMENT,
  BAD_ADDRESS: status.INVALID_ARGUMENT,
  PROTOCOL_ERROR: status.INVALID_ARGUMENT,
  TOO_LARGE: status.INVALID_ARGUMENT,
  BAD_CERTIFICATE: status.UNAUTHENTICATED,
  ACCESS_DENIED: status.PERMISSION_DENIED,
  UNKNOWN_NODE: status.NOT_FOUND,
  NOT_FOUND: status.NOT_FOUND,
  QUEUE_FULL: status.RESOURCE_EXHAUSTED,
  DISK_FULL: status.RESOURCE_EXHAUSTED,
  BUFFER_FULL: status.RESOURCE_EXHAUSTED,
  LIMIT_REACHED: status.RESOURCE_EXHAUSTED,
  TIMEOUT: status.DEADLINE_EXCEEDED,
  UNREACHABLE: status.UNAVAILABLE,
  STORE_FAILED: status.UNAVAILABLE,
  STORE_DAMAGED: status.DATA_LOSS,
  OUTCOME_UNKNOWN: status.UNKNOWN,
  CLOSED: status.ABORTED,
  INTERNAL: status.INTERNAL,
};

/** grpc-js passes on what the system said only as text. */
const LINE_FAULTS: readonly (readonly [sign: RegExp, explanation: string])[] = [
  [/ECONNREFUSED/, "refused the connection. Check that the node is running and listens there."],
  [/AggregateError/, "took no connection at any of its addresses. Check that the node is running there."],
  [/ENOTFOUND/, "cannot be found: there is no such host. Check its spelling."],
  [/EAI_/, "cannot be found: no name server answered. Check the host's spelling and this machine's DNS."],
  [/E(HOST|NET)UNREACH|ETIMEDOUT/, "cannot be reached. Check the network and any firewall on the way."],
  [/EMFILE|ENFILE/, "cannot be dialled: too many files are open here. Raise the limit (ulimit -n)."],
  [/Protocol error|HTTP status code/, "answered, but it is not a hopmq node. Check the port."],
  [/No connection established/, "hung up at once. Check that it is a hopmq node, and that it is running."],
];

export function writeStatus({ code, message }: HopmqError): StatusObject {
  const metadata = new Metadata();
  metadata.set(CODE_TRAILER, code);
  // The trip through UTF-8 also mends half a surrogate pair, on which grpc-js would throw.
  const details = Buffer.from(message).toString("utf8", 0, MAX_DETAILS_BYTES);
  return { code: STATUS_OF[code] ?? status.FAILED_PRECONDITION, details, metadata };
}

/** The whole answer to a call that is refused without the help of grpc-js. */
export function trailersOf(reason: HopmqError): Record<string, string | number> {
  const { code, details } = writeStatus(reason);
  return {
    ":status": 200,
    "content-type": "application/grpc",
    "grpc-status": code,
    "grpc-message": encodeURI(details),
    [CODE_TRAILER]: reason.code,
  };
}

/** Why a call that was dialled has ended. */
export function readStatus({ code, details, metadata }: StatusObject, remote: string): HopmqError {
  const [stated] = metadata.get(CODE_TRAILER);
  if (typeof stated === "string") return readFailure({ code: stated, message: details });
  if (code === status.OK) return closedBy(remote);
  if (code === status.UNIMPLEMENTED) {
    return new HopmqError(
      "UNREACHABLE",
      `${remote} answered, but it is not a hopmq node, or is too old for this call. Check the port, or upgrade the node.`,
    );
  }
  if (code === status.RESOURCE_EXHAUSTED && details.includes("larger than max")) {
    return new HopmqError("TOO_LARGE", `A frame to or from ${remote} was too large: ${quote(details)}.`);
  }
  const explanation = LINE_FAULTS.find(([sign]) => sign.test(details))?.[1];
  return explanation === undefined
    ? lostLine(remote)
    : new HopmqError("UNREACHABLE", `${remote} ${explanation}`);
}

export function closedBy(remote: string): HopmqError {
  return new HopmqError("CLOSED", `${remote} ended the call.`);
}

export function lostLine(remote: string): HopmqError {
  return new HopmqError("UNREACHABLE", `The connection with ${remote} was lost.`);
}
