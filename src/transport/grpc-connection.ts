import type { Http2Stream, ServerHttp2Session } from "node:http2";
import type { Socket } from "node:net";
import type { HopmqError } from "../model/errors.js";
import { describeIdentity } from "../model/identity.js";
import type { Log } from "../model/log.js";
import { answerCall } from "./grpc-answer.js";
import type { IncomingCall } from "./grpc-answer.js";
import type { GrpcPipe } from "./grpc-pipe.js";
import type { Door, Party } from "./network.js";
import { partyAt, remoteOf } from "./socket-party.js";
import type { Credentials } from "./tls/credentials.js";
import { dismissal } from "./tls/peer.js";
import type { Certified } from "./tls/peer.js";
import { onComplaint } from "./tls/refusals.js";

/** How long a peer that is dismissed has to take its last frames. */
const GRACE_MS = 1000;

/** What nghttp2 makes of a first word that is not HTTP/2. */
const BAD_CLIENT_MAGIC = -903;

interface Terms {
  readonly peer: Certified | undefined;
  readonly idleMs: number;
  readonly log: Log;
}

/** A connection that was accepted, and its calls. */
export class Connection {
  readonly #socket: Socket;
  readonly #session: ServerHttp2Session;
  readonly #terms: Terms;
  readonly #party: Party;
  readonly #remote: string;
  readonly #pipes = new Set<GrpcPipe>();
  /** Cuts it if it stays without a call. grpc-js's own idle limit only asks the peer to leave. */
  readonly #idle: NodeJS.Timeout;
  #grace: NodeJS.Timeout | undefined;
  #calls = 0;
  #dismissal: HopmqError | undefined;

  constructor(socket: Socket, session: ServerHttp2Session, terms: Terms) {
    this.#socket = socket;
    this.#session = session;
    this.#terms = terms;
    this.#party = partyAt(socket, terms.peer?.identity);
    this.#remote = remoteOf(socket);
    this.#idle = setTimeout(() => this.#calls === 0 && socket.destroy(), terms.idleMs);
    socket.once("close", () => [this.#idle, this.#grace].forEach((timer) => clearTimeout(timer)));
    session.on("stream", (stream: Http2Stream) => {
      this.#calls++;
      stream.once("close", () => {
        if (--this.#calls > 0 || socket.destroyed) return;
        if (this.#dismissal) session.close();
        else this.#idle.refresh();
      });
    });
    this.#logFailedHandshakes();
  }

  answer(call: IncomingCall, door: Door): void {
    const reason = this.#dismissal;
    const shut: Door | undefined = reason && { method: door.method, accept: (pipe) => pipe.end(reason) };
    const pipe = answerCall(call, shut ?? door, this.#party, this.#terms.idleMs);
    this.#pipes.add(pipe);
    call.once("close", () => this.#pipes.delete(pipe));
  }

  /** Dismisses the peer if it is no longer trusted. */
  review(credentials: Credentials): void {
    const { peer } = this.#terms;
    const reason = peer && dismissal(peer, credentials);
    if (reason) this.distrust(reason);
  }

  distrust(reason: HopmqError): void {
    if (this.#dismissal) return;
    this.#terms.log.warn(
      { code: "BAD_CERTIFICATE", remote: this.#remote },
      `Ended a connection. ${reason.message}`,
    );
    this.dismiss(reason);
  }

  /** Ends its calls at once, and the connection soon. */
  dismiss(reason: HopmqError): void {
    if (this.#dismissal) return;
    this.#dismissal = reason;
    this.#grace = setTimeout(() => this.#socket.destroy(), GRACE_MS);
    for (const pipe of this.#pipes) pipe.fail(reason);
    if (this.#calls === 0) this.#session.close();
  }

  #logFailedHandshakes(): void {
    const { peer, log } = this.#terms;
    const remote = this.#remote;
    if (peer) {
      const caller = describeIdentity(peer.identity);
      return onComplaint(this.#session, (complaint) =>
        log.warn(
          { code: "BAD_CERTIFICATE", remote },
          `A call was given up, and ${caller} says: ${complaint}`,
        ),
      );
    }
    this.#session.once("error", ({ errno }: NodeJS.ErrnoException) => {
      if (errno !== BAD_CLIENT_MAGIC) return;
      const cause = 'It did not speak plain gRPC. If it spoke TLS, this node\'s topology lacks "tls:".';
      log.warn({ code: "REFUSED", remote }, `Refused a connection. ${cause}`);
    });
  }
}
