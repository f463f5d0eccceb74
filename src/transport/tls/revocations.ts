// Node reads certificates but not revocation lists, and its TLS would refuse everybody once a list is out of
// date. A few fields of each are all that is needed here (RFC 5280, sections 4.1 and 5.1).
import { createHash, verify } from "node:crypto";
import type { X509Certificate } from "node:crypto";
import { readPem } from "./certificate.js";
import { MAX_REVOCATIONS } from "./limits.js";

const INTEGER = 0x02;
const SEQUENCE = 0x30;

/** What a signature may be made over. Ed25519 names no hash. */
const HASHES = ["sha256", "sha384", "sha512", null];

interface Element {
  readonly tag: number;
  readonly content: Buffer;
  /** With its tag and its length. */
  readonly whole: Buffer;
}

/** What one authority had revoked at one time. */
export class RevocationList {
  readonly der: Buffer;
  readonly digest: string;
  readonly keys = new Set<string>();

  /** Throws unless it is whole. */
  constructor(der: Buffer) {
    this.der = der;
    this.digest = createHash("sha256").update(der).digest("hex");
    // The version and the dates are not sequences, and the extensions have a tag of their own.
    const [, issuer, entries] = signedFields(der).filter(({ tag }) => tag === SEQUENCE);
    if (!issuer) throw malformed();
    for (const entry of entries ? inside(entries) : []) this.keys.add(keyOf(issuer, inside(entry)[0]));
  }

  isSignedByOneOf(authorities: readonly X509Certificate[]): boolean {
    const [signed, , bits] = inside(elementsOf(this.der)[0]);
    if (!signed || !bits) return false;
    // The first byte counts unused bits.
    const signature = bits.content.subarray(1);
    return authorities.some(({ ca, publicKey }) =>
      HASHES.some((hash) => {
        try {
          return ca && verify(hash, signed.whole, publicKey, signature);
        } catch {
          // This kind of key does not go with that hash.
          return false;
        }
      }),
    );
  }

  covers(other: RevocationList): boolean {
    return [...other.keys].every((key) => this.keys.has(key));
  }
}

export function readRevocationLists(pem: string): RevocationList[] {
  return readPem(pem, "X509 CRL").map((der) => new RevocationList(der));
}

/** The certificates that any of some lists names. Dates play no part, so an old list can undo nothing. */
export class Revocations {
  /** Without those that another has overtaken. */
  readonly lists: readonly RevocationList[] = [];
  readonly #keys: ReadonlySet<string>;

  constructor(lists: readonly RevocationList[] = []) {
    for (const list of lists)
      if (list.keys.size > 0 && !this.lists.some((kept) => kept.covers(list)))
        this.lists = [...this.lists.filter((kept) => !list.covers(kept)), list];
    this.#keys = new Set(this.lists.flatMap(({ keys }) => [...keys]));
  }

  get size(): number {
    return this.#keys.size;
  }

  equals(other: Revocations): boolean {
    return this.size === other.size && [...this.#keys].every((key) => other.#keys.has(key));
  }

  has(certificate: X509Certificate): boolean {
    if (this.#keys.size === 0) return false;
    const fields = signedFields(certificate.raw);
    const [serial, , issuer] = fields.slice(fields.findIndex(({ tag }) => tag === INTEGER));
    return this.#keys.has(keyOf(issuer, serial));
  }
}

function keyOf(issuer: Element | undefined, serial: Element | undefined): string {
  if (issuer?.tag !== SEQUENCE || serial?.tag !== INTEGER) throw malformed();
  return `${serial.content.toString("hex")} ${issuer.content.toString("base64")}`;
}

function signedFields(der: Buffer): Element[] {
  return inside(inside(elementsOf(der)[0])[0]);
}

function inside(sequence: Element | undefined): Element[] {
  if (sequence?.tag !== SEQUENCE) throw malformed();
  return elementsOf(sequence.content);
}

/** Splits DER into its elements: a tag, a length, and that many bytes. */
function elementsOf(der: Buffer): Element[] {
  const elements: Element[] = [];
  for (let at = 0; at < der.length;) {
    const [tag = 0, first = 0x80] = der.subarray(at, at + 2);
    const lengthBytes = first < 0x80 ? 0 : first - 0x80;
    const start = at + 2 + lengthBytes;
    if (first === 0x80 || lengthBytes > 4 || start > der.length) throw malformed();
    const end = start + (lengthBytes === 0 ? first : der.readUIntBE(at + 2, lengthBytes));
    if (end > der.length || elements.length === MAX_REVOCATIONS) throw malformed();
    elements.push({ tag, content: der.subarray(start, end), whole: der.subarray(at, end) });
    at = end;
  }
  return elements;
}

function malformed(): Error {
  return new Error("it is not well formed");
}
