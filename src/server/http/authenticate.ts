import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { isLoopback } from "../../model/endpoint.js";
import { HopmqError } from "../../model/errors.js";
import type { Identity } from "../../model/identity.js";
import { partyAt, remoteOf } from "../../transport/socket-party.js";
import { expiryOf } from "../../transport/tls/certificate.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { certify } from "../../transport/tls/peer.js";
import type { Visit } from "../rule.js";
import { badToken } from "./bearers.js";
import type { Bearers } from "./bearers.js";

/** Tells who has sent a request. */
export class Authenticator {
  readonly #credentials: Credentials | undefined;
  readonly #bearers: Bearers;
  #certified = new WeakMap<Socket, { readonly identity: Identity; readonly untilMs: number }>();

  constructor(credentials: Credentials | undefined, bearers: Bearers) {
    this.#bearers = bearers;
    this.#credentials = credentials;
  }

  /** Throws if it is nobody, unless the network has no TLS and the request is plainly from this machine. */
  async visitOf({ socket, headers }: IncomingMessage): Promise<Visit> {
    const remote = remoteOf(socket);
    const loopback = partyAt(socket).loopback && isMeantForLoopback(headers);
    if (headers.authorization !== undefined) {
      const name = await this.#bearers.nameOf(tokenIn(headers.authorization));
      return { party: { identity: { kind: "client", name }, loopback }, remote };
    }
    // A browser shows its certificate, and its place on this machine, for any page that asks.
    if (isCrossSite(headers))
      throw new HopmqError("ACCESS_DENIED", "A page of another site may not call this node.");
    const identity = this.#holderOf(socket);
    if (identity || (loopback && !this.#credentials)) return { party: { identity, loopback }, remote };
    const cause = this.#credentials
      ? "In a network with TLS a caller needs a token or a client certificate."
      : "A caller needs a token, unless it is on the node's machine and calls it by 127.0.0.1 or localhost.";
    throw badToken(`${cause} Send "Authorization: Bearer" with one from "hopmq token issue".`);
  }

  /** Certificates are checked again, as they must be when whom to trust has changed. */
  forget(): void {
    this.#certified = new WeakMap();
  }

  #holderOf(socket: Socket): Identity | undefined {
    const known = this.#certified.get(socket);
    if (known && Date.now() <= known.untilMs) return known.identity;
    if (!this.#credentials || !(socket instanceof TLSSocket)) return undefined;
    if (!socket.getPeerCertificate().raw) return undefined;
    const { identity, chain } = certify(socket, this.#credentials);
    this.#certified.set(socket, { identity, untilMs: Math.min(...chain.map(expiryOf)) });
    return identity;
  }
}

function tokenIn(authorization: string): string {
  const [, token] = /^Bearer +(\S+)$/i.exec(authorization) ?? [];
  if (token === undefined) throw badToken('Authorization must be "Bearer", a space, and a token.');
  return token;
}

function isCrossSite({ origin, host, "sec-fetch-site": site }: IncomingHttpHeaders): boolean {
  if (site !== undefined && site !== "same-origin" && site !== "none") return true;
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}

/** A page that has rebound its own name to 127.0.0.1 still sends that name. A proxy says whom it speaks for. */
function isMeantForLoopback(headers: IncomingHttpHeaders): boolean {
  if (["forwarded", "x-forwarded-for", "x-real-ip", "via"].some((name) => name in headers)) return false;
  const host = (headers.host ?? "").replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
  return isLoopback({ host, port: 0 });
}
