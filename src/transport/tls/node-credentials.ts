import type { X509Certificate } from "node:crypto";
import { stat } from "node:fs/promises";
import { every } from "../../model/clock.js";
import type { Cancel, Clock } from "../../model/clock.js";
import type { Log } from "../../model/log.js";
import { printable } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import { expiryOf, formatTime, holderOf } from "./certificate.js";
import { Credentials, demandIdentity } from "./credentials.js";
import { fileOf, unusable } from "./files.js";
import { EXPIRY_WARNING_MS } from "./limits.js";

const DAY_MS = 86_400_000;

/**
 * Refuses files that can never work. A certificate that is out of date does not keep a node from starting:
 * its clock may be what is wrong, and a new file mends it with nobody there.
 */
export async function loadNodeCredentials(dir: string, node: string, log: Log): Promise<Credentials> {
  const credentials = await Credentials.load(dir, node, { log });
  const { pair, trust } = credentials;
  const [certificateFile, keyFile] = [fileOf(dir, node, "crt"), fileOf(dir, node, "key")];
  demandIdentity(pair, { kind: "node", name: node }, certificateFile);
  const flaw = trust.flawOf(pair.chain);
  if (flaw?.kind === "unknown authority") throw unusable(certificateFile, flaw.explanation);
  if (process.platform !== "win32" && (await stat(keyFile)).mode & 0o004)
    log.warn({}, `Every user of this machine may read ${printable(keyFile)}. Give it mode 600.`);
  return credentials;
}

/** Says now, daily and after each reload what is wrong with the node's own certificate, or soon will be. */
export function watchOwnCertificate(credentials: Credentials, clock: Clock, log: Log): Cancel {
  const review = (): void => {
    const { pair, trust } = credentials;
    const flaw = trust.flawOf(pair.chain, clock.wall());
    if (flaw) {
      const message = `Others will refuse the certificate of ${credentials.holder}: ${flaw.explanation}`;
      return log.error({ code: "BAD_CERTIFICATE" }, message);
    }
    for (const certificate of trust.pathOf(pair.chain) ?? []) warnOfExpiry(certificate, clock.wall(), log);
  };
  review();
  const cancels = [every(clock, DAY_MS, review), credentials.onChange(review)];
  return () => cancels.forEach((cancel) => cancel());
}

/** Warns of each certificate that others show at most once a day, since nobody may be reading their own logs. */
export function expiryWarner(clock: Clock, log: Log): (certificate: X509Certificate) => void {
  const warned = new Set<string>();
  let since = clock.now();
  return (certificate) => {
    if (clock.now() - since >= DAY_MS) {
      warned.clear();
      since = clock.now();
    }
    if (warned.has(certificate.fingerprint256)) return;
    if (warnOfExpiry(certificate, clock.wall(), log)) warned.add(certificate.fingerprint256);
  };
}

function warnOfExpiry(certificate: X509Certificate, wallMs: number, log: Log): boolean {
  const expiry = expiryOf(certificate);
  if (expiry - wallMs > EXPIRY_WARNING_MS) return false;
  const when = `in ${formatDuration(expiry - wallMs)}, at ${formatTime(expiry)}`;
  log.warn(
    { serial: certificate.serialNumber, expiresAt: new Date(expiry).toISOString() },
    `The certificate of ${holderOf(certificate)} expires ${when}. Replace it before then.`,
  );
  return true;
}
