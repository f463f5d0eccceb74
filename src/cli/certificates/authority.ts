import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Identity } from "../../model/identity.js";
import { randomToken, systemRandom } from "../../model/random.js";
import { commonNameOf, isSignedBy, readCertificates, readPem } from "../../transport/tls/certificate.js";
import {
  AUTHORITY,
  fileOf,
  readKey,
  readPemFile,
  readRevocations,
  unusable,
} from "../../transport/tls/files.js";
import { certificatesIn } from "./places.js";
import { writeWhole } from "./write-file.js";
import { makeAuthority, makeCertificate, makeRevocationLists } from "./x509.js";
import type { Made, Signer } from "./x509.js";

/**
 * The directory that signs: ca.key and ca.crt, a copy of each certificate in issued/, and another in revoked/
 * once it is. With those copies, revoking a name reaches the certificates that have since been replaced.
 */
export class Authority {
  readonly #dir: string;
  readonly #signer: Signer;

  private constructor(dir: string, signer: Signer) {
    this.#dir = dir;
    this.#signer = signer;
  }

  static async create(dir: string, untilMs: number): Promise<Authority> {
    // Two that are trusted at once must not have one name.
    const { certificate, key } = await makeAuthority(`hopmq authority ${randomToken(systemRandom)}`, untilMs);
    await writeWhole(fileOf(dir, AUTHORITY, "key"), key);
    await writeWhole(fileOf(dir, AUTHORITY, "crt"), certificate);
    return Authority.open(dir);
  }

  static async open(dir: string): Promise<Authority> {
    const remedy = 'Run this where "hopmq cert init" was run, or name the directory with --authority.';
    const keyFile = fileOf(dir, AUTHORITY, "key");
    const key = await readPemFile(keyFile, readKey, remedy);
    const [certificate] = await readPemFile(fileOf(dir, AUTHORITY, "crt"), readCertificates, remedy);
    if (!certificate.checkPrivateKey(key))
      throw unusable(keyFile, "it does not match the ca.crt beside it. Restore both from a backup.");
    if (key.asymmetricKeyDetails?.namedCurve !== "prime256v1")
      throw unusable(keyFile, "hopmq signs only with P-256 keys. Use that authority's own tools.");
    return new Authority(dir, { certificate, key });
  }

  get certificate(): X509Certificate {
    return this.#signer.certificate;
  }

  /** It is on record before anybody has it. */
  async issue(identity: Identity, terms: { untilMs: number; hosts: readonly string[] }): Promise<Made> {
    const made = await makeCertificate(this.#signer, identity, terms);
    await this.#record("issued", new X509Certificate(made.certificate));
    return made;
  }

  /** All that it has signed for `name`: those on record, and any of `others`. */
  async issuedTo(name: string, others: readonly X509Certificate[]): Promise<X509Certificate[]> {
    const named = [...(await certificatesIn(join(this.#dir, "issued"))), ...others].filter(
      (certificate) => commonNameOf(certificate) === name && isSignedBy(certificate, this.certificate),
    );
    return [...new Map(named.map((certificate) => [certificate.serialNumber, certificate])).values()];
  }

  /** Writes its whole list into the ca.crl of `dir`, beside those of other authorities. */
  async revoke(certificates: readonly X509Certificate[], dir: string): Promise<void> {
    const file = fileOf(dir, AUTHORITY, "crl");
    // This refuses a damaged file, which must not be written over: it may hold another authority's list.
    await readRevocations(dir);
    const lists = existsSync(file) ? await readPemFile(file, (pem) => readPem(pem, "X509 CRL"), "") : [];
    for (const certificate of certificates) await this.#record("revoked", certificate);
    const revoked = await certificatesIn(join(this.#dir, "revoked"));
    await writeWhole(file, await makeRevocationLists(this.#signer, revoked, lists));
  }

  #record(state: "issued" | "revoked", certificate: X509Certificate): Promise<void> {
    return writeWhole(
      fileOf(join(this.#dir, state), certificate.serialNumber, "crt"),
      certificate.toString(),
    );
  }
}
