import { createPrivateKey } from "node:crypto";
import type { KeyObject } from "node:crypto";
import { readdir, readFile, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { createSecureContext } from "node:tls";
import { decodeText } from "../../model/decode-text.js";
import { HopmqError, messageOf, systemCodeOf } from "../../model/errors.js";
import type { Identity } from "../../model/identity.js";
import { printable } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { identityOf, readCertificates } from "./certificate.js";
import type { Chain } from "./certificate.js";
import { MAX_PEM_BYTES } from "./limits.js";
import { readRevocationLists, Revocations } from "./revocations.js";
import { NAMELESS, Trust } from "./trust.js";

/** What the files of authorities and revocations are called, and so what no identity can be. */
export const AUTHORITY = "ca";

/** A certificate with its key. */
export interface Pair {
  readonly identity: Identity;
  readonly chain: Chain;
  readonly key: KeyObject;
}

export function fileOf(dir: string, name: string, kind: "crt" | "key" | "crl"): string {
  return join(dir, `${name}.${kind}`);
}

/** The NAME of each NAME.crt, or NAME.key, but the authority's. */
export async function namesIn(dir: string, kind: "crt" | "key"): Promise<string[]> {
  const files = await readdir(dir).catch((error: unknown) => {
    if (isMissing(error)) return [];
    throw unusable(dir, `${messageOf(error)}. Check that it is a directory, and its mode.`);
  });
  const names = files.filter((file) => file.endsWith(`.${kind}`)).map((file) => basename(file, `.${kind}`));
  return names.filter((name) => name !== AUTHORITY && !name.startsWith(".")).sort();
}

export async function readTrust(dir: string): Promise<Trust> {
  return new Trust(await readAuthorities(dir), await readRevocations(dir));
}

export function readAuthorities(dir: string): Promise<Chain> {
  const remedy = 'Run "hopmq cert init", or copy it from where that was run.';
  return readPemFile(fileOf(dir, AUTHORITY, "crt"), readCertificates, remedy);
}

export async function readRevocations(dir: string): Promise<Revocations> {
  const file = fileOf(dir, AUTHORITY, "crl");
  if (await stat(file).then(() => false, isMissing)) return new Revocations();
  return new Revocations(await readPemFile(file, readRevocationLists, "Copy it again from the authority."));
}

export async function readPair(dir: string, name: string): Promise<Pair> {
  const [certificateFile, keyFile] = [fileOf(dir, name, "crt"), fileOf(dir, name, "key")];
  const remedy = `Copy both files from where "hopmq cert issue ${printable(name)}" was run.`;
  const chain = await readPemFile(certificateFile, readCertificates, remedy);
  const key = await readPemFile(keyFile, readKey, remedy);
  const identity = identityOf(chain[0]);
  if (!identity) throw unusable(certificateFile, NAMELESS.explanation);
  if (!chain[0].checkPrivateKey(key))
    throw unusable(keyFile, `it does not match the certificate in ${name}.crt. ${remedy}`);
  try {
    createSecureContext(pemOf({ chain, key }));
  } catch (error) {
    throw unusable(certificateFile, `TLS will not take it (${messageOf(error)}). Issue a new one.`);
  }
  return { identity, chain, key };
}

export function pemOf({ chain, key }: Omit<Pair, "identity">): { cert: string; key: string | Buffer } {
  return { cert: chain.join(""), key: key.export({ type: "pkcs8", format: "pem" }) };
}

export function readKey(pem: string): KeyObject {
  if (pem.includes("ENCRYPTED")) throw new Error("it has a passphrase, which openssl pkey can take off");
  return createPrivateKey(pem);
}

/** No error quotes the file, which may hold a key. */
export async function readPemFile<T>(file: string, read: (pem: string) => T, remedy: string): Promise<T> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > MAX_PEM_BYTES) throw new Error(`it is larger than ${formatSize(MAX_PEM_BYTES)}`);
    return read(decodeText(await readFile(file)));
  } catch (error) {
    const code = systemCodeOf(error);
    if (code === "EACCES") throw unusable(file, "permission is denied. Check its owner and mode.");
    const cause = code.startsWith("ERR_OSSL") ? "it is damaged, or is not PEM" : messageOf(error);
    throw unusable(file, `${isMissing(error) ? "there is no such file" : cause}. ${remedy}`);
  }
}

export function unusable(file: string, explanation: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", printable(`Cannot use ${file}: ${explanation}`));
}

function isMissing(error: unknown): boolean {
  return systemCodeOf(error) === "ENOENT";
}
