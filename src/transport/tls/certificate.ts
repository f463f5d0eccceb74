import { X509Certificate } from "node:crypto";
import { describeIdentity } from "../../model/identity.js";
import type { Identity } from "../../model/identity.js";
import { isName } from "../../model/names.js";
import { quote } from "../../model/text.js";

/** A certificate, and then whichever others came with it to lead to an authority. */
export type Chain = readonly [X509Certificate, ...X509Certificate[]];

export const SERVER_AUTH = "1.3.6.1.5.5.7.3.1";
export const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";

/** The blocks of one kind in a PEM file. Throws unless there is one, and unless all are whole. */
export function readPem(text: string, label: "CERTIFICATE" | "X509 CRL"): [Buffer, ...Buffer[]] {
  const pieces = text.split(`-----BEGIN ${label}-----`).slice(1);
  const [first, ...rest] = pieces.map((piece) => {
    const end = piece.indexOf(`-----END ${label}-----`);
    if (end < 0) throw new Error("it is cut short");
    return Buffer.from(piece.slice(0, end), "base64");
  });
  if (!first) throw new Error(`it has no line "-----BEGIN ${label}-----"`);
  return [first, ...rest];
}

export function readCertificates(pem: string): Chain {
  const [first, ...rest] = readPem(pem, "CERTIFICATE");
  return [new X509Certificate(first), ...rest.map((der) => new X509Certificate(der))];
}

/** The name is the one common name. It is a node's only if it may both answer and dial. */
export function identityOf(certificate: X509Certificate): Identity | undefined {
  const name = commonNameOf(certificate)?.normalize("NFC");
  if (name === undefined || !isName(name) || certificate.ca) return undefined;
  // Despite its name, this is the extended key usage.
  const usages: readonly string[] = certificate.keyUsage ?? [];
  const isNode = usages.includes(SERVER_AUTH) && usages.includes(CLIENT_AUTH);
  return { kind: isNode ? "node" : "client", name };
}

/** Whose it claims to be, for people. */
export function holderOf(certificate: X509Certificate): string {
  const identity = identityOf(certificate);
  if (identity) return describeIdentity(identity);
  const name = quote(commonNameOf(certificate) ?? oneLine(certificate.subject));
  return certificate.ca ? `the authority ${name}` : name;
}

export function issuerOf({ issuer }: X509Certificate): string {
  return quote(oneLine(issuer).replace(/^CN=/, ""));
}

export function commonNameOf(certificate: X509Certificate): string | undefined {
  const name: unknown = certificate.toLegacyObject().subject?.CN;
  return typeof name === "string" ? name : undefined;
}

export function isSignedBy(certificate: X509Certificate, issuer: X509Certificate): boolean {
  return issuer.ca && certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
}

export function expiryOf({ validTo }: X509Certificate): number {
  return Date.parse(validTo);
}

/** To the minute, so that a complaint which is repeated reads the same. */
export function formatTime(wallMs: number): string {
  return Number.isNaN(wallMs) ? "an unreadable date" : `${new Date(wallMs).toISOString().slice(0, 16)}Z`;
}

function oneLine(name: string | undefined = ""): string {
  return name.replaceAll("\n", ", ");
}
