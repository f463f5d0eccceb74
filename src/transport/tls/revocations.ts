// Node reads certificates but not revocation lists, and its TLS would refuse everybody once a list is out of
// date. Two fields of each are all that is needed here (RFC 5280, sections 4.1 and 5.1).
import type { X509Certificate } from "node:crypto";
import { readPem } from "./certificate.js";

const INTEGER = 0x02;
const SEQUENCE = 0x30;

interface Element {
  readonly tag: number;
  readonly content: Buffer;
}

/** The certificates that revocation lists name. The lists are trusted as the file of authorities is. */
export class Revocations {
  readonly #keys = new Set<string>();

  /** Throws if `pem` is anything but whole lists. Without it, nothing is revoked. */
  constructor(pem?: string) {
    for (const list of pem === undefined ? [] : readPem(pem, "X509 CRL")) {
      // The version and the dates are not sequences, and the extensions have a tag of their own.
      const [, issuer, entries] = signedFields(list).filter(({ tag }) => tag === SEQUENCE);
      if (!issuer) throw malformed();
      for (const entry of entries ? inside(entries) : []) this.#keys.add(keyOf(issuer, inside(entry)[0]));
    }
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
  for (let at = 0; at < der.length; ) {
    const [tag = 0, first = 0x80] = der.subarray(at, at + 2);
    const lengthBytes = first < 0x80 ? 0 : first - 0x80;
    const start = at + 2 + lengthBytes;
    if (first === 0x80 || lengthBytes > 4 || start > der.length) throw malformed();
    at = start + (lengthBytes === 0 ? first : der.readUIntBE(at + 2, lengthBytes));
    if (at > der.length) throw malformed();
    elements.push({ tag, content: der.subarray(start, at) });
  }
  return elements;
}

function malformed(): Error {
  return new Error("it is not well formed");
}
