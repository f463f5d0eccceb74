import { sign, verify } from "node:crypto";
import type { KeyObject } from "node:crypto";
import type { FileKind, Section } from "../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../model/errors.js";
import { describeIdentity } from "../model/identity.js";
import type { Identity } from "../model/identity.js";
import { readCertificates } from "../transport/tls/certificate.js";
import type { Chain } from "../transport/tls/certificate.js";
import type { Pair } from "../transport/tls/files.js";
import type { Trust } from "../transport/tls/trust.js";
import { openFile, statementOf } from "./sections.js";
import type { OpenFile, Signer } from "./sections.js";

/** A node's certificate and whom it trusts, as they are now. A network without TLS has none. */
export interface Keyring {
  readonly pair: Pair;
  readonly trust: Trust;
}

export function signerOf({ pair: { chain, key } }: Keyring): Signer {
  return { certificates: chain.join(""), sign: (statement) => sign(null, statement, key) };
}

/**
 * Like `openFile`, but holds the file's maker to what a handshake would demand of it, and each section to its key.
 * `judge` is the node that opens it.
 */
export async function openSigned(
  sections: AsyncIterable<Section>,
  { trust, judge, wallMs }: { trust: Trust; judge: string; wallMs: number },
  ...kinds: FileKind[]
): Promise<OpenFile> {
  let signer: { readonly identity: Identity; readonly key: KeyObject } | undefined;
  async function* verified(): AsyncGenerator<Section> {
    for await (const section of sections) {
      if (!signer) {
        const chain = chainOf(section);
        signer = { identity: trust.verify(chain, `the node ${judge}`, wallMs), key: chain[0].publicKey };
      }
      if (!verify(null, statementOf(section.digest), signer.key, section.signature))
        throw refused("has been changed since it was signed");
      yield section;
    }
  }
  const file = await openFile(verified(), ...kinds);
  const { node } = file.head;
  if (signer?.identity.kind === "node" && signer.identity.name === node) return file;
  throw refused(
    `names ${node} as its maker, but is signed by ${signer ? describeIdentity(signer.identity) : "nobody"}`,
  );
}

function chainOf({ certificates }: Section): Chain {
  if (certificates === "") throw refused("is not signed, and this network uses TLS");
  try {
    return readCertificates(certificates);
  } catch {
    throw refused("has a certificate that cannot be read");
  }
}

function refused(fault: string): HopmqError {
  return new HopmqError("BAD_CERTIFICATE", `The file ${fault}. Have the neighbour make it again.`);
}
