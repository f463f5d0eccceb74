import { once } from "node:events";
import { isIP } from "node:net";
import type { Socket } from "node:net";
import { connect } from "node:tls";
import type { TLSSocket } from "node:tls";
import { domainToASCII } from "node:url";
import { formatEndpoint } from "../../model/endpoint.js";
import type { Endpoint } from "../../model/endpoint.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import type { Credentials } from "./credentials.js";
import { certify, reasonOf } from "./peer.js";
import type { Certified } from "./peer.js";
import { complain } from "./refusals.js";
import { refusal } from "./trust.js";

export interface DialSecurity {
  readonly credentials: Credentials;
  /** The nodes that may answer. Default: any. */
  readonly nodes?: readonly string[] | undefined;
  /** Is shown each node that is accepted. */
  readonly met?: (peer: Certified) => void;
}

/** What OpenSSL makes of an answer that is not TLS. */
const NOT_TLS = /wrong version number|packet length too long/;

/** The dialler's side of the handshake. Nothing is sent over the socket until the node has been accepted. */
export async function shakeHands(
  plain: Socket,
  endpoint: Endpoint,
  security: DialSecurity,
): Promise<{ socket: TLSSocket; peer: Certified }> {
  plain.on("error", () => {});
  await security.credentials.refresh();
  if (plain.destroyed) throw failure(formatEndpoint(endpoint), new Error("It was closed."));
  const socket = connect({
    socket: plain,
    secureContext: security.credentials.context,
    ALPNProtocols: ["h2"],
    // The host's name is only for a proxy to route by. A node is known by the name in its certificate.
    servername: isIP(endpoint.host) ? "" : domainToASCII(endpoint.host),
    checkServerIdentity: () => undefined,
    rejectUnauthorized: false,
  });
  socket.on("error", () => {});
  const closed = new AbortController();
  socket.once("close", () => closed.abort());
  await once(socket, "secureConnect", { signal: closed.signal }).catch((error: Error) => {
    throw failure(formatEndpoint(endpoint), error);
  });
  try {
    const peer = recognise(socket, security);
    security.met?.(peer);
    return { socket, peer };
  } catch (error) {
    const reason = toHopmqError(error, "BAD_CERTIFICATE");
    await complain(socket, reason);
    throw reason;
  }
}

function recognise(socket: TLSSocket, { credentials, nodes }: DialSecurity): Certified {
  const peer = certify(socket, credentials);
  const { kind, name } = peer.identity;
  if (kind === "node" && (nodes?.includes(name) ?? true)) return peer;
  const explanation = `it has the wrong name, for ${nodes?.join(" or ") ?? "a node"} was to answer. Check the address.`;
  throw refusal(peer.chain, credentials.holder, { kind: "unusable", explanation });
}

function failure(remote: string, error: NodeJS.ErrnoException): HopmqError {
  const reason = reasonOf(error);
  if (NOT_TLS.test(reason)) {
    const remedy = 'Check the port, and that the node was started with "tls:" in its topology.';
    return new HopmqError("REFUSED", `${remote} answered in plain text, not TLS. ${remedy}`);
  }
  const what = reason === error.message ? "hung up during the TLS handshake" : `failed at TLS: ${reason}`;
  return new HopmqError("UNREACHABLE", `${remote} ${what}. Check that it is a hopmq node, and see its log.`);
}
