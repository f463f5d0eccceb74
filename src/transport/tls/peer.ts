import { X509Certificate } from "node:crypto";
import type { DetailedPeerCertificate, TLSSocket } from "node:tls";
import { systemClock } from "../../model/clock.js";
import type { Cancel } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { describeIdentity } from "../../model/identity.js";
import type { Identity } from "../../model/identity.js";
import { expiryOf, formatTime } from "./certificate.js";
import type { Chain } from "./certificate.js";
import type { Credentials } from "./credentials.js";
import { MAX_CHAIN_LENGTH } from "./limits.js";
import { refusal } from "./trust.js";

/** The other end of a connection, once it has proved who it is. */
export interface Certified {
  readonly identity: Identity;
  readonly chain: Chain;
}

/**
 * Throws BAD_CERTIFICATE unless both OpenSSL and our own check accept the other end. OpenSSL is told not to
 * hang up by itself, since it would say nothing of why. Ours adds revocations, and has the better words.
 */
export function certify(socket: TLSSocket, { trust, holder }: Credentials): Certified {
  const [first, ...others] = certificatesOf(socket);
  if (!first) {
    const remedy = 'Give the client one, made by "hopmq cert issue NAME".';
    throw new HopmqError("BAD_CERTIFICATE", `A caller showed no certificate to ${holder}. ${remedy}`);
  }
  const chain: Chain = [first, ...others];
  const identity = trust.verify(chain, holder, Date.now());
  if (socket.authorized) return { identity, chain };
  const code = String(socket.authorizationError);
  const remedy =
    code === "INVALID_PURPOSE"
      ? "A client's needs the extended key usage clientAuth, and a node's serverAuth too."
      : "openssl verify tells more.";
  throw refusal(chain, holder, { kind: "unusable", explanation: `OpenSSL says ${code}. ${remedy}` });
}

/** Why an open connection must end, if it must. The holder may have a better certificate by now, so it may redial. */
export function dismissal({ chain }: Certified, { trust, holder }: Credentials): HopmqError | undefined {
  const flaw = trust.flawOf(chain);
  return flaw && new HopmqError("UNREACHABLE", refusal(chain, holder, flaw).message);
}

/**
 * Calls `listener` when a certificate that has just been accepted runs out. The time is counted from now, so that a
 * clock which jumps cuts no site off. A holder that has renewed loses nothing: it redials.
 */
export function onExpiry(
  { chain, identity }: Certified,
  { trust }: Credentials,
  listener: (reason: HopmqError) => void,
): Cancel {
  const expiry = Math.min(...(trust.pathOf(chain) ?? chain).map(expiryOf));
  const message = `The certificate that ${describeIdentity(identity)} connected with expired at ${formatTime(expiry)}.`;
  // A certificate is good throughout its last second.
  return systemClock.after(expiry + 1000 - Date.now(), () =>
    listener(new HopmqError("UNREACHABLE", message)),
  );
}

/** OpenSSL's words for a failure of the protocol, without its file names and line numbers. */
export function reasonOf(error: Error): string {
  return "reason" in error && typeof error.reason === "string"
    ? error.reason
    : (/SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? error.message);
}

function certificatesOf(socket: TLSSocket): X509Certificate[] {
  const seen = new Set<DetailedPeerCertificate>();
  // With no certificate this is an empty object. The last one is its own issuer, or has none.
  let next: DetailedPeerCertificate | undefined = socket.getPeerCertificate(true);
  for (; next?.raw && !seen.has(next) && seen.size < MAX_CHAIN_LENGTH; next = next.issuerCertificate)
    seen.add(next);
  return Array.from(seen, ({ raw }) => new X509Certificate(raw));
}
