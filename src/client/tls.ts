import { parseName } from "../model/names.js";
import { Credentials } from "../transport/tls/credentials.js";
import type { DialSecurity } from "../transport/tls/handshake.js";
import { badArgument, checkOptions, checkText, isRecord } from "./arguments.js";

export interface TlsOptions {
  /** The directory with ca.crt, any ca.crl, and the client's two files. They are read again when they change. */
  readonly dir: string;
  /** The NAME of NAME.crt and NAME.key. */
  readonly identity: string;
  /** The node that must answer, or those that may. Default: one whose certificate lists the host, or any on loopback. */
  readonly node?: string | readonly string[];
}

export async function loadSecurity(options: TlsOptions): Promise<DialSecurity> {
  if (!isRecord(options))
    throw badArgument('tls must be an object, such as { dir: "certs", identity: "till" }.');
  checkOptions(options, ["dir", "identity", "node"], "connect");
  const dir = checkText(options.dir, "tls.dir");
  const identity = parseName(checkText(options.identity, "tls.identity"), "client");
  const nodes =
    options.node === undefined
      ? undefined
      : [options.node].flat().map((node) => parseName(checkText(node, "tls.node"), "node"));
  if (nodes?.length === 0) throw badArgument("tls.node is an empty list. Name a node, or leave it out.");
  return { credentials: await Credentials.load(dir, identity), nodes };
}
