import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import type { SecureContext, SecureContextOptions } from "node:tls";
import type { Cancel } from "../../model/clock.js";
import { toHopmqError } from "../../model/errors.js";
import { describeIdentity } from "../../model/identity.js";
import type { Identity } from "../../model/identity.js";
import { silentLog } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { plural } from "../../model/text.js";
import { expiryOf, formatTime } from "./certificate.js";
import {
  AUTHORITY,
  fileOf,
  pemOf,
  readAuthorities,
  readPair,
  readRevocations,
  readTrust,
  unusable,
} from "./files.js";
import type { Pair } from "./files.js";
import { RevocationList } from "./revocations.js";
import { Trust } from "./trust.js";

/** The files are polled, since notices of change miss network disks, and links that are swapped. */
const POLL_MS = 1000;

interface Source {
  readonly dir: string;
  readonly name: string;
  readonly log: Log;
  readonly pollMs: number;
}

/** One holder's certificate and key, and whom it trusts, as they were when the files were last good. */
export class Credentials {
  readonly #source: Source;
  readonly #listeners = new Set<() => void>();
  #pair: Pair;
  #trust: Trust;
  #context: SecureContext | undefined;
  /** The state of the files when all were last taken. */
  #stamp: string;
  #faults: { readonly stamp: string; logged: boolean } | undefined;
  #refreshing: Promise<void> | undefined;
  #poll: NodeJS.Timeout | undefined;

  private constructor(source: Source, stamp: string, pair: Pair, trust: Trust) {
    this.#source = source;
    this.#stamp = stamp;
    this.#pair = pair;
    this.#trust = trust;
  }

  /** Reads NAME.crt, NAME.key, ca.crt and any ca.crl. Whether the certificate is good is for others to say. */
  static async load(
    dir: string,
    name: string,
    { log = silentLog, pollMs = POLL_MS } = {},
  ): Promise<Credentials> {
    const source = { dir: resolve(dir), name, log, pollMs };
    const stamp = await stampOf(source);
    const trust = await readTrust(dir);
    return new Credentials(source, stamp, await readPair(dir, name), trust);
  }

  get pair(): Pair {
    return this.#pair;
  }

  get trust(): Trust {
    return this.#trust;
  }

  /** The holder, for people. */
  get holder(): string {
    return describeIdentity(this.#pair.identity);
  }

  get tlsOptions(): SecureContextOptions {
    return { ...pemOf(this.#pair), ca: this.#trust.authorities.join(""), minVersion: "TLSv1.3" };
  }

  get context(): SecureContext {
    return (this.#context ??= createSecureContext(this.tlsOptions));
  }

  /** The files are polled for as long as anybody listens. */
  onChange(listener: () => void): Cancel {
    this.#listeners.add(listener);
    this.#poll ??= setInterval(() => void this.refresh(), this.#source.pollMs).unref();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#poll);
      this.#poll = undefined;
    };
  }

  /** Takes whatever has changed and is good. */
  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#reload().finally(() => (this.#refreshing = undefined)));
  }

  /** Takes a revocation list from anybody. Returns false unless it is whole, and an authority has signed it. */
  heed(der: Uint8Array): boolean {
    let list: RevocationList;
    try {
      list = new RevocationList(Buffer.from(der));
    } catch {
      return false;
    }
    if (!list.isSignedByOneOf(this.#trust.authorities)) return false;
    this.#adopt(this.#pair, this.#trust.with([list]));
    return true;
  }

  /** Each part is taken by itself, so that a bad key does not hold up a revocation. */
  async #reload(): Promise<void> {
    const { dir, log } = this.#source;
    const stamp = await stampOf(this.#source);
    if (stamp === this.#stamp) return;
    const faults: string[] = [];
    const keeping =
      <T>(old: T) =>
      (error: unknown): T => {
        faults.push(toHopmqError(error).message);
        return old;
      };
    const filed = new Trust(
      await readAuthorities(dir).catch(keeping(this.#trust.authorities)),
      await readRevocations(dir).catch(keeping(this.#trust.revocations)),
    );
    const pair = await this.#readSuccessor(this.#withKnownLists(filed)).catch(keeping(this.#pair));
    this.#adopt(pair, this.#withKnownLists(filed));

    // What was refused is tried again, since time alone may mend it. A copy under way is not worth a complaint.
    if (faults.length === 0) this.#stamp = stamp;
    else if (this.#faults?.stamp !== stamp) this.#faults = { stamp, logged: false };
    else if (!this.#faults.logged) {
      this.#faults.logged = true;
      for (const fault of faults) log.error({ code: "BAD_CERTIFICATE" }, `${fault} The old one is kept.`);
    }
  }

  /** What an authority has revoked stays so for as long as it is trusted, whatever becomes of the file. */
  #withKnownLists(filed: Trust): Trust {
    return filed.with(this.#trust.signedLists.filter((list) => list.isSignedByOneOf(filed.authorities)));
  }

  async #readSuccessor(trust: Trust): Promise<Pair> {
    const { dir, name } = this.#source;
    const pair = await readPair(dir, name);
    if (pair.chain.join("") === this.#pair.chain.join("")) return this.#pair;
    const file = fileOf(dir, name, "crt");
    demandIdentity(pair, this.#pair.identity, file);
    const flaw = trust.flawOf(pair.chain, Date.now());
    if (flaw) throw unusable(file, flaw.explanation);
    return pair;
  }

  #adopt(pair: Pair, trust: Trust): void {
    const { log } = this.#source;
    const [newPair, newTrust] = [pair !== this.#pair, !trust.equals(this.#trust)];
    if (!newPair && !newTrust) return;
    this.#pair = pair;
    this.#trust = trust;
    this.#context = undefined;
    if (newPair) {
      const [certificate] = pair.chain;
      const until = formatTime(expiryOf(certificate));
      log.info({ serial: certificate.serialNumber }, `Reloaded the certificate. It is valid until ${until}.`);
    }
    if (newTrust) {
      const certificates = plural(trust.authorities.length, "certificate");
      const revocations = plural(trust.revocations.size, "revocation");
      log.info({}, `Reloaded whom to trust: ${certificates} in ca.crt, and ${revocations}.`);
    }
    for (const listener of this.#listeners) listener();
  }
}

export function demandIdentity({ identity }: Pair, wanted: Identity, file: string): void {
  if (identity.kind === wanted.kind && identity.name === wanted.name) return;
  const remedy =
    identity.name === wanted.name
      ? "A node's has the extended key usages serverAuth and clientAuth, and a client's has not both."
      : "Copy the right files, or issue new ones.";
  throw unusable(file, `it names ${describeIdentity(identity)}, not ${describeIdentity(wanted)}. ${remedy}`);
}

async function stampOf({ dir, name }: Source): Promise<string> {
  const files = [
    fileOf(dir, AUTHORITY, "crt"),
    fileOf(dir, AUTHORITY, "crl"),
    fileOf(dir, name, "crt"),
    fileOf(dir, name, "key"),
  ];
  const stats = await Promise.all(files.map((file) => stat(file).catch(() => undefined)));
  return stats.map((found) => found && `${found.ino} ${found.size} ${found.ctimeMs}`).join();
}
