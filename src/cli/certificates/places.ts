import type { X509Certificate } from "node:crypto";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { HopmqError } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { loadEndpoints } from "../../topology/load-endpoints.js";
import type { Whereabouts } from "../../topology/load-endpoints.js";
import { readCertificates } from "../../transport/tls/certificate.js";
import type { Chain } from "../../transport/tls/certificate.js";
import { fileOf, namesIn, readPemFile } from "../../transport/tls/files.js";
import type { GlobalOptions } from "../options.js";

export interface CertOptions extends GlobalOptions {
  readonly authority?: string;
}

export const DEFAULT_DIR = "certs";

/** Where the `cert` commands work. */
export interface Places extends Whereabouts {
  /** What is copied to sites. It has a place even before the topology gives it one. */
  readonly dir: string;
  /** What never is. */
  readonly authority: string;
}

export async function findPlaces(options: CertOptions): Promise<Places> {
  const whereabouts = await loadEndpoints(options.topology);
  const beside = (name: string): string => join(dirname(options.topology), name);
  const dir = whereabouts.tls?.dir ?? beside(DEFAULT_DIR);
  return { ...whereabouts, dir, authority: options.authority ?? beside("authority") };
}

export function demandApart({ dir, authority }: Places): void {
  const way = relative(dir, authority);
  if (way.split(sep)[0] === ".." || isAbsolute(way)) return;
  throw new HopmqError(
    "BAD_ARGUMENT",
    `The authority's key would be in ${printable(dir)}, from which files are copied to sites. ` +
      "Name another place with --authority, or give tls.dir a directory of its own.",
  );
}

export function readChain(dir: string, name: string): Promise<Chain> {
  return readPemFile(fileOf(dir, name, "crt"), readCertificates, "Replace it, or move it away.");
}

export async function certificatesIn(dir: string): Promise<X509Certificate[]> {
  const certificates: X509Certificate[] = [];
  for (const name of await namesIn(dir, "crt")) certificates.push((await readChain(dir, name))[0]);
  return certificates;
}
