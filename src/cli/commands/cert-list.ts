// It is apart from cert.ts because it needs no library for making certificates.
import type { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { toHopmqError } from "../../model/errors.js";
import { commonNameOf, expiryOf, formatTime, identityOf } from "../../transport/tls/certificate.js";
import type { Chain } from "../../transport/tls/certificate.js";
import { AUTHORITY, fileOf, namesIn, readPair, readTrust } from "../../transport/tls/files.js";
import { EXPIRY_WARNING_MS } from "../../transport/tls/limits.js";
import { NAMELESS } from "../../transport/tls/trust.js";
import type { Flaw, Trust } from "../../transport/tls/trust.js";
import { findPlaces, readChain } from "../certificates/places.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

export interface CertificateRow {
  readonly name: string;
  readonly kind?: "authority" | "node" | "client";
  readonly state: "valid" | "expiring" | Flaw["kind"];
  readonly reason?: string;
  readonly expiresAt?: string;
  readonly serial?: string;
  readonly file: string;
}

export async function list(options: GlobalOptions): Promise<void> {
  const { dir } = await findPlaces(options);
  const trust = await readTrust(dir);
  const file = fileOf(dir, AUTHORITY, "crt");
  const rows = trust.authorities.map((authority) => rowOf([authority], file, trust));
  rows.push(...(await rowsOf(dir, await namesIn(dir, "crt"), trust)));
  await printResult(options, rows, formatRows(rows));
}

/** A file that cannot be used is a row like the others. */
export async function rowsOf(dir: string, names: readonly string[], trust: Trust): Promise<CertificateRow[]> {
  const rows: CertificateRow[] = [];
  for (const name of names) {
    const file = fileOf(dir, name, "crt");
    try {
      const hasKey = existsSync(fileOf(dir, name, "key"));
      rows.push(rowOf(hasKey ? (await readPair(dir, name)).chain : await readChain(dir, name), file, trust));
    } catch (error) {
      rows.push({ name, state: "unusable", reason: toHopmqError(error).message, file });
    }
  }
  return rows;
}

export function formatRows(rows: readonly CertificateRow[]): string {
  return formatTable(rows, [
    { title: "NAME", text: ({ name }) => name, style: () => "bold" },
    { title: "KIND", text: ({ kind }) => kind ?? "" },
    {
      title: "STATE",
      text: ({ state }) => state,
      style: ({ state }) => (state === "valid" ? "green" : state === "expiring" ? "yellow" : "red"),
    },
    { title: "EXPIRES", text: ({ expiresAt }) => (expiresAt ? formatTime(Date.parse(expiresAt)) : "") },
    { title: "FILE", text: ({ file }) => file },
    { title: "", text: ({ state, reason }) => (state === "unusable" ? (reason ?? "") : "") },
  ]);
}

function rowOf(chain: Chain, file: string, trust: Trust): CertificateRow {
  const [certificate] = chain;
  const kind = certificate.ca ? "authority" : identityOf(certificate)?.kind;
  const flaw = kind ? trust.flawOf(chain, Date.now()) : NAMELESS;
  return {
    name: commonNameOf(certificate) ?? "",
    ...(kind && { kind }),
    state: flaw?.kind ?? (trust.pathOf(chain)?.some(isExpiring) ? "expiring" : "valid"),
    ...(flaw && { reason: flaw.explanation }),
    expiresAt: new Date(expiryOf(certificate)).toISOString(),
    serial: certificate.serialNumber,
    file,
  };
}

function isExpiring(certificate: X509Certificate): boolean {
  return expiryOf(certificate) - Date.now() <= EXPIRY_WARNING_MS;
}
