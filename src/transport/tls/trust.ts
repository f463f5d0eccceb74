import type { X509Certificate } from "node:crypto";
import { HopmqError, messageOf } from "../../model/errors.js";
import type { Identity } from "../../model/identity.js";
import { expiryOf, formatTime, holderOf, identityOf, isSignedBy, issuerOf } from "./certificate.js";
import type { Chain } from "./certificate.js";
import { MAX_CHAIN_LENGTH } from "./limits.js";
import { Revocations } from "./revocations.js";
import type { RevocationList } from "./revocations.js";

/** Why a certificate is not accepted. */
export interface Flaw {
  readonly kind: "unknown authority" | "revoked" | "expired" | "not yet valid" | "unusable";
  /** The cause and the remedy. It follows a colon. */
  readonly explanation: string;
}

/** Whose word is taken, and which certificates have been withdrawn. */
export class Trust {
  readonly authorities: readonly X509Certificate[];
  readonly revocations: Revocations;
  #signedLists: readonly RevocationList[] | undefined;

  constructor(authorities: readonly X509Certificate[], revocations: Revocations) {
    this.authorities = authorities;
    this.revocations = revocations;
  }

  /** The lists that an authority has signed, which can therefore be taken from anybody. */
  get signedLists(): readonly RevocationList[] {
    return (this.#signedLists ??= this.revocations.lists.filter((list) =>
      list.isSignedByOneOf(this.authorities),
    ));
  }

  with(lists: readonly RevocationList[]): Trust {
    return new Trust(this.authorities, new Revocations([...lists, ...this.revocations.lists]));
  }

  equals({ authorities, revocations }: Trust): boolean {
    return this.authorities.join("") === authorities.join("") && this.revocations.equals(revocations);
  }

  /** Whom the chain names. Throws BAD_CERTIFICATE, in which `judge` is who refuses, if it has a flaw. */
  verify(chain: Chain, judge: string, wallMs?: number): Identity {
    const flaw = this.flawOf(chain, wallMs);
    const identity = identityOf(chain[0]);
    if (flaw || !identity) throw refusal(chain, judge, flaw ?? NAMELESS);
    return identity;
  }

  /** Without `wallMs`, dates are not looked at. */
  flawOf(chain: Chain, wallMs?: number): Flaw | undefined {
    const path = this.pathOf(chain);
    if (!path) {
      const cause = `it comes from an unknown authority, ${issuerOf(chain[0])}.`;
      const remedy = "Give both ends the same ca.crt, and certificates from an authority in it.";
      return { kind: "unknown authority", explanation: `${cause} ${remedy}` };
    }
    for (const certificate of path) {
      const subject = certificate === chain[0] ? "it" : `that of ${holderOf(certificate)}`;
      const flaw = this.#revocationOf(certificate, subject) ?? untimely(certificate, subject, wallMs);
      if (flaw) return flaw;
    }
    return undefined;
  }

  /** From the chain's first certificate to a trusted one that signed itself, if there is a way. */
  pathOf([first, ...others]: Chain): X509Certificate[] | undefined {
    // An authority that was renewed with the same key may be here twice.
    const trusted = [...this.authorities].sort((a, b) => expiryOf(b) - expiryOf(a));
    const candidates = [...trusted, ...others.slice(0, MAX_CHAIN_LENGTH)];
    const path: X509Certificate[] = [];
    for (let next = first; path.length < MAX_CHAIN_LENGTH;) {
      const certificate = next;
      path.push(certificate);
      if (trusted.includes(certificate) && certificate.checkIssued(certificate)) return path;
      const issuer = candidates.find((candidate) => isSignedBy(certificate, candidate));
      if (!issuer) break;
      next = issuer;
    }
    return undefined;
  }

  #revocationOf(certificate: X509Certificate, subject: string): Flaw | undefined {
    try {
      if (!this.revocations.has(certificate)) return undefined;
      return { kind: "revoked", explanation: `${subject} has been revoked. Issue a new one.` };
    } catch (error) {
      return { kind: "unusable", explanation: `${messageOf(error)}. Issue a new one.` };
    }
  }
}

/** Both ends may show it, so it names both. */
export function refusal([certificate]: Chain, judge: string, { explanation }: Flaw): HopmqError {
  const verdict = `The certificate of ${holderOf(certificate)} is refused by ${judge}`;
  return new HopmqError("BAD_CERTIFICATE", `${verdict}: ${explanation}`);
}

export const NAMELESS: Flaw = {
  kind: "unusable",
  explanation: "it names nobody. It needs one common name (CN) that is a valid name, and no CA:TRUE.",
};

function untimely(certificate: X509Certificate, subject: string, wallMs?: number): Flaw | undefined {
  if (wallMs === undefined) return undefined;
  const [from, to] = [Date.parse(certificate.validFrom), expiryOf(certificate)];
  if (wallMs >= from && wallMs <= to) return undefined;
  const clock = `by a clock that says ${formatTime(wallMs)}`;
  if (wallMs < from) {
    const cause = `${subject} is not valid until ${formatTime(from)}, ${clock}.`;
    return {
      kind: "not yet valid",
      explanation: `${cause} That machine's clock is probably behind: set it.`,
    };
  }
  const cause = `${subject} expired at ${formatTime(to)}, ${clock}.`;
  return { kind: "expired", explanation: `${cause} Renew it, or set that clock if it is wrong.` };
}
