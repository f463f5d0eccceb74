import { X509Certificate } from "node:crypto";
import type { DetailedPeerCertificate, TLSSocket } from "node:tls";
import { HopmqError } from "../../model/errors.js";
import type { Identity } from "../../model/identity.js";
import { MAX_CHAIN_LENGTH } from "./limits.js";
import type { Chain } from "./certificate.js";
import type { Credentials } from "./credentials.js";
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

/**
 * Why an open connection must end, if it must. Expiry is no reason: the holder may have renewed since, and a
 * clock that jumps must not cut a site off. The holder may have a better certificate by now, so it may redial.
 */
export function dismissal({ chain }: Certified, { trust, holder }: Credentials): HopmqError | undefined {
  const flaw = trust.flawOf(chain);
  return flaw && new HopmqError("UNREACHABLE", refusal(chain, holder, flaw).message);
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
