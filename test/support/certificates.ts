import { createPrivateKey, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { makeAuthority, makeCertificate, makeRevocationLists } from "../../src/cli/certificates/x509.js";
import type { Made, Signer } from "../../src/cli/certificates/x509.js";
import type { Identity } from "../../src/model/identity.js";
import { Credentials } from "../../src/transport/tls/credentials.js";

export const DAY_MS = 86_400_000;

/** An authority in memory. */
export class TestAuthority {
  private constructor(readonly signer: Signer) {}

  static async create(name = "test authority", days = 3650) {
    const { certificate, key } = await makeAuthority(name, Date.now() + days * DAY_MS);
    return new TestAuthority({ certificate: new X509Certificate(certificate), key: createPrivateKey(key) });
  }

  /** It is made `inDays` from now, and lasts for `days` from then. */
  async issue(kind: Identity["kind"], name: string, { days = 365, inDays = 0 } = {}) {
    const madeAt = Date.now() + inDays * DAY_MS;
    const clock = vi.spyOn(Date, "now").mockReturnValue(madeAt);
    const terms = { untilMs: madeAt + days * DAY_MS, hosts: ["127.0.0.1"] };
    return makeCertificate(this.signer, { kind, name }, terms).finally(() => clock.mockRestore());
  }

  revoking(...pairs: Made[]) {
    const certificates = pairs.map(({ certificate }) => new X509Certificate(certificate));
    return makeRevocationLists(this.signer, certificates);
  }
}

/** The directory of one node or client, for the rest of the test. */
export class Holder {
  readonly dir = mkdtempSync(join(tmpdir(), "hopmq-test-"));
  readonly logged: string[] = [];
  readonly log = { debug() {}, info: this.#note(), warn: this.#note(), error: this.#note() };

  constructor(
    readonly name: string,
    pair: Made,
    ...authorities: TestAuthority[]
  ) {
    onTestFinished(() => rmSync(this.dir, { recursive: true }));
    this.hold(pair);
    this.trust(...authorities);
  }

  write(file: string, text: string) {
    writeFileSync(join(this.dir, file), text, { mode: 0o600 });
  }

  hold({ certificate, key }: Made) {
    this.write(`${this.name}.crt`, certificate);
    this.write(`${this.name}.key`, key);
  }

  trust(...authorities: TestAuthority[]) {
    this.write("ca.crt", authorities.map(({ signer }) => signer.certificate).join(""));
  }

  load() {
    return Credentials.load(this.dir, this.name, { log: this.log, pollMs: 10 });
  }

  #note() {
    return (_fields: object, message: string) => void this.logged.push(message);
  }
}
