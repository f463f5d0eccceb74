import type { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP } from "node:net";
import type { Socket } from "node:net";
import { connect } from "node:tls";
import type { TLSSocket } from "node:tls";
import { domainToASCII } from "node:url";
import { formatEndpoint, isLoopback } from "../../model/endpoint.js";
import type { Endpoint } from "../../model/endpoint.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import type { Credentials } from "./credentials.js";
import { certify, reasonOf } from "./peer.js";
import type { Certified } from "./peer.js";
import { complain } from "./refusals.js";
import { refusal } from "./trust.js";

export interface DialSecurity {
  readonly credentials: Credentials;
  /** The nodes that may answer. Default: one whose certificate lists the host that is dialled, or any on loopback. */
  readonly nodes?: readonly string[] | "any" | undefined;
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
    const peer = recognise(socket, endpoint, security);
    security.met?.(peer);
    return { socket, peer };
  } catch (error) {
    const reason = toHopmqError(error, "BAD_CERTIFICATE");
    await complain(socket, reason);
    throw reason;
  }
}

function recognise(socket: TLSSocket, endpoint: Endpoint, { credentials, nodes }: DialSecurity): Certified {
  const peer = certify(socket, credentials);
  const { kind, name } = peer.identity;
  const refuse = (explanation: string): HopmqError =>
    refusal(peer.chain, credentials.holder, { kind: "unusable", explanation });
  const named = typeof nodes === "object" ? nodes : undefined;
  if (kind !== "node" || named?.includes(name) === false)
    throw refuse(
      `it has the wrong name, for ${named?.join(" or ") ?? "a node"} was to answer. Check the address.`,
    );
  // Otherwise any stolen site could stand in for the hub.
  if (nodes === undefined && !isLoopback(endpoint) && !listsHost(peer.chain[0], endpoint))
    throw refuse(
      `it does not list the host ${endpoint.host}. ` +
        "Name the node that must answer there, with --tls-node, or with tls.node in connect().",
    );
  return peer;
}

function listsHost(certificate: X509Certificate, { host }: Endpoint): boolean {
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(domainToASCII(host))) !== undefined;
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
