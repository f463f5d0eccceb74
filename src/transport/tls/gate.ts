import { constants } from "node:crypto";
import type { Socket } from "node:net";
import { createServer } from "node:tls";
import type { SecureContextOptions, Server, TLSSocket } from "node:tls";
import { systemClock } from "../../model/clock.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { withCommas } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import { remoteOf } from "../socket-party.js";
import type { Credentials } from "./credentials.js";
import { Lobby } from "./lobby.js";
import type { LobbyLimits } from "./lobby.js";
import { certify, reasonOf } from "./peer.js";
import type { Certified } from "./peer.js";
import { turnAway } from "./refusals.js";
import { Turnstile } from "./turnstile.js";

/** The first byte that a caller sends if it speaks TLS. */
const TLS_HANDSHAKE = 0x16;

/** Lets through the connections that show a good certificate, and tells the rest why not. */
export class Gate {
  readonly #credentials: Credentials;
  readonly #log: Log;
  readonly #server: Server;
  readonly #lobby: Lobby;
  readonly #turnstile: Turnstile;
  /** A socket that has failed no longer knows its address. */
  readonly #remotes = new WeakMap<Socket, string>();

  /** Outsiders decide how often `log` is called. */
  constructor(
    credentials: Credentials,
    limits: LobbyLimits & { readonly handshakeRate: number },
    log: Log,
    admit: (socket: TLSSocket, peer: Certified) => void,
  ) {
    this.#credentials = credentials;
    this.#log = log;
    this.#lobby = new Lobby(limits, (socket, why) => {
      const message =
        why === "late"
          ? `It did not finish its handshake within ${formatDuration(limits.handshakeMs)}.`
          : `${withCommas(limits.maxHandshakes)} have not finished their handshakes, which is the most allowed.`;
      this.#note(socket, new HopmqError(why === "late" ? "TIMEOUT" : "LIMIT_REACHED", message));
    });
    this.#turnstile = new Turnstile(systemClock, limits.handshakeRate);
    const demands = { requestCert: true, rejectUnauthorized: false, ALPNProtocols: ["h2"] };
    this.#server = createServer({ ...serverOptionsOf(credentials), ...demands });
    this.#server.on("tlsClientError", (error: NodeJS.ErrnoException, socket) => {
      socket.destroy();
      // Whoever only hangs up, as a health check does, has not been refused.
      if (error.code === "ECONNRESET") return;
      const message = `Its TLS handshake failed: ${reasonOf(error)}. It must use TLS 1.3, and trust ca.crt.`;
      this.#note(plainOf(socket), new HopmqError("REFUSED", message));
    });
    this.#server.on("secureConnection", (socket) => {
      socket.on("error", () => {});
      const peer = this.#examine(socket);
      if (peer) admit(socket, peer);
    });
  }

  accept(socket: Socket): void {
    this.#remotes.set(socket, remoteOf(socket));
    this.#lobby.enter(socket);
    socket.once("data", (first: Buffer) => {
      socket.pause().unshift(first);
      this.#turnstile.enter(socket, () => {
        if (socket.destroyed) return;
        if (first[0] === TLS_HANDSHAKE) return void this.#server.emit("connection", socket);
        const reason = plainCaller();
        this.#note(socket, reason);
        turnAway(socket, reason);
      });
    });
  }

  /** New connections get the credentials as they are now. */
  renew(): void {
    this.#server.setSecureContext(serverOptionsOf(this.#credentials));
  }

  close(): void {
    this.#turnstile.clear();
    this.#lobby.clear();
  }

  /** One that is refused stays in the lobby, so its time and its number are still bounded. */
  #examine(socket: TLSSocket): Certified | undefined {
    try {
      const peer = certify(socket, this.#credentials);
      this.#lobby.leave(plainOf(socket));
      this.#turnstile.giveBack(plainOf(socket));
      return peer;
    } catch (error) {
      const reason = toHopmqError(error, "BAD_CERTIFICATE");
      this.#note(plainOf(socket), reason);
      turnAway(socket, reason);
      return undefined;
    }
  }

  #note(socket: Socket, { code, message }: HopmqError): void {
    this.#log.warn({ code, remote: this.#remotes.get(socket) }, `Refused a connection. ${message}`);
  }
}

export function serverOptionsOf({ tlsOptions }: Credentials): SecureContextOptions {
  // A session that is resumed shows no chain, so it could not be checked against the revocations.
  return { ...tlsOptions, secureOptions: constants.SSL_OP_NO_TICKET };
}

/** Node has no public way from a TLS socket to the one that it wraps. */
export function plainOf(socket: TLSSocket): Socket {
  return (socket as unknown as { _parent: Socket })["_parent"];
}

function plainCaller(): HopmqError {
  return new HopmqError(
    "REFUSED",
    "The node takes only TLS, and was called in plain text. " +
      'The caller needs the topology with its "tls:" line, or --identity, or the tls option of connect().',
  );
}
