// The only file that makes certificates. Its libraries are slow to load, so nothing but `hopmq cert` imports it.
// oxlint-disable-next-line import/no-unassigned-import -- @peculiar/x509 refuses to load without it.
import "reflect-metadata";
import { KeyObject, randomBytes, webcrypto } from "node:crypto";
import type { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { domainToASCII } from "node:url";
import * as x509 from "@peculiar/x509";
import type { Identity } from "../../model/identity.js";
import { CLIENT_AUTH, expiryOf, SERVER_AUTH } from "../../transport/tls/certificate.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A certificate begins this long before it is made, for the clocks that are behind, or set to another zone. */
const BACKDATED_MS = 86_400_000;

/** The library's own limit is a few thousand revocations. The size of the file has been checked. */
const ANY_SIZE = { berOptions: { maxNodes: Infinity } };

export interface Signer {
  readonly certificate: X509Certificate;
  readonly key: KeyObject;
}

/** A new certificate and its key, as PEM. */
export interface Made {
  readonly certificate: string;
  readonly key: string;
}

export async function makeAuthority(name: string, untilMs: number): Promise<Made> {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...basics(untilMs),
    name: commonName(name),
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return made(certificate, keys);
}

/** hopmq ignores `hosts`. They are for other gRPC clients, which check a node by its address. */
export async function makeCertificate(
  signer: Signer,
  { kind, name }: Identity,
  { untilMs, hosts }: { untilMs: number; hosts: readonly string[] },
): Promise<Made> {
  const keys = await newKeys();
  const { issuer, signingKey, keyIdentifier } = await signing(signer);
  const others = kind === "node" ? [...new Set([name, ...hosts])].flatMap(alternativeName) : [];
  const certificate = await x509.X509CertificateGenerator.create({
    ...basics(Math.min(untilMs, expiryOf(signer.certificate))),
    subject: commonName(name),
    issuer,
    publicKey: keys.publicKey,
    signingKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(kind === "node" ? [SERVER_AUTH, CLIENT_AUTH] : [CLIENT_AUTH]),
      keyIdentifier,
      ...(others.length > 0 ? [new x509.SubjectAlternativeNameExtension(others)] : []),
    ],
  });
  return made(certificate, keys);
}

/** The `lists` as one file, with `revoked` added to the signer's own. Nothing that was revoked is left out. */
export async function makeRevocationLists(
  signer: Signer,
  revoked: readonly X509Certificate[],
  lists: readonly Uint8Array[] = [],
): Promise<string> {
  const { issuer, signingKey, keyIdentifier } = await signing(signer);
  const dates = new Map(revoked.map(({ serialNumber }) => [serialNumber.toLowerCase(), new Date()]));
  const others: ArrayBuffer[] = [];
  for (const list of lists.map((der) => new x509.X509Crl(new Uint8Array(der), ANY_SIZE))) {
    if (list.issuer !== issuer.toString()) others.push(list.rawData);
    else for (const { serialNumber, revocationDate } of list.entries) dates.set(serialNumber, revocationDate);
  }
  const own = await x509.X509CrlGenerator.create({
    issuer,
    signingKey,
    signingAlgorithm: ALGORITHM,
    thisUpdate: new Date(Date.now() - BACKDATED_MS),
    nextUpdate: new Date(expiryOf(signer.certificate)),
    extensions: [keyIdentifier],
    entries: Array.from(dates, ([serialNumber, revocationDate]) => ({ serialNumber, revocationDate })),
  });
  return `${x509.PemConverter.encode([...others, own.rawData], "X509 CRL")}\n`;
}

async function signing({ certificate, key }: Signer): Promise<{
  issuer: x509.Name;
  signingKey: webcrypto.CryptoKey;
  keyIdentifier: x509.Extension;
}> {
  const { subjectName, publicKey } = new x509.X509Certificate(new Uint8Array(certificate.raw));
  const der = key.export({ type: "pkcs8", format: "der" });
  return {
    issuer: subjectName,
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]),
    keyIdentifier: await x509.AuthorityKeyIdentifierExtension.create(publicKey),
  };
}

function basics(untilMs: number): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
  signingAlgorithm: typeof ALGORITHM;
} {
  return {
    // The first byte keeps it positive, and always of one length.
    serialNumber: `01${randomBytes(15).toString("hex")}`,
    notBefore: new Date(Date.now() - BACKDATED_MS),
    notAfter: new Date(untilMs),
    signingAlgorithm: ALGORITHM,
  };
}

function commonName(name: string): x509.Name {
  return new x509.Name([{ CN: [{ utf8String: name }] }]);
}

function alternativeName(host: string): x509.JsonGeneralName[] {
  if (isIP(host)) return [{ type: "ip", value: host }];
  const value = domainToASCII(host);
  return value === "" || isIP(value) ? [] : [{ type: "dns", value }];
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
}

function made(certificate: x509.X509Certificate, { privateKey }: webcrypto.CryptoKeyPair): Made {
  const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" });
  return { certificate: `${certificate.toString("pem")}\n`, key: key.toString() };
}
