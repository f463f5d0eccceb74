// Reading the errors of other people's libraries, and saying them in our words.
import { HopmqError, messageOf } from "../model/errors.js";
import { printable } from "../model/text.js";

export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** A name with several addresses fails with an error for each, and no message of its own. */
export function explain(error: unknown): string {
  return printable(
    error instanceof AggregateError ? error.errors.map(messageOf).join(", ") : messageOf(error),
  );
}

/** A certificate that is not accepted is a refusal. Any other failure to connect is returned as it is. */
export function judgeCertificate(error: unknown, remote: string): unknown {
  if (!/CERT|^UNABLE_TO_/.test(String(codeOf(error)))) return error;
  return new HopmqError(
    "BAD_CERTIFICATE",
    `TLS with ${remote} failed: ${explain(error).trim()}. Check the host's name, --ca and --cert.`,
  );
}

export function loginRefused(remote: string, error: unknown): HopmqError {
  return new HopmqError(
    "ACCESS_DENIED",
    `${remote} refuses the bridge: ${explain(error).replace(/\.$/, "")}. Check the user, its password and its rights.`,
  );
}
