import type { Http2Session } from "node:http2";
import { createServer } from "node:net";
import type { Socket } from "node:net";
import { systemClock } from "../model/clock.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { MAX_CALLS_PER_CONNECTION, MAX_CONNECTIONS, MAX_IDLE_MS } from "../model/limits.js";
import { silentLog, sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import type { IncomingCall } from "./grpc-answer.js";
import { Connection } from "./grpc-connection.js";
import { createSocketServer, http2StreamOf } from "./grpc-internals.js";
import { asBuffer, COMMON_OPTIONS, pathOf } from "./grpc-pipe.js";
import type { Door, Listener } from "./network.js";
import { openPort } from "./open-port.js";
import type { Credentials } from "./tls/credentials.js";
import { Gate } from "./tls/gate.js";
import { MAX_HANDSHAKE_RATE, MAX_HANDSHAKES, MAX_TLS_HANDSHAKE_MS } from "./tls/limits.js";
import { onExpiry } from "./tls/peer.js";
import type { Certified } from "./tls/peer.js";

export interface ListenOptions {
  /** With these, it takes only TLS. */
  readonly credentials?: Credentials;
  /** Is shown each caller that is accepted. */
  readonly met?: (peer: Certified) => void;
  readonly log?: Log;
  readonly maxConnections?: number;
  readonly idleMs?: number;
  readonly maxHandshakes?: number;
  readonly handshakeMs?: number;
  readonly handshakeRate?: number;
}

export async function listenGrpc(
  endpoint: Endpoint,
  doors: readonly Door[],
  options: ListenOptions = {},
): Promise<Listener> {
  const { credentials, maxConnections = MAX_CONNECTIONS, idleMs = MAX_IDLE_MS } = options;
  const { log = silentLog, maxHandshakes = MAX_HANDSHAKES, handshakeMs = MAX_TLS_HANDSHAKE_MS } = options;
  const { handshakeRate = MAX_HANDSHAKE_RATE } = options;
  const quietLog = sparingly(log, systemClock);
  const grpc = createSocketServer({
    ...COMMON_OPTIONS,
    "grpc.max_concurrent_streams": MAX_CALLS_PER_CONNECTION,
  });
  const connections = new Map<Http2Session | undefined, Connection>();

  for (const door of doors) {
    const answer = (call: IncomingCall): void => {
      const stream = http2StreamOf(call);
      const connection = connections.get(stream.session);
      if (connection) connection.answer(call, door);
      else stream.destroy();
    };
    // On the wire a unary call is a stream with one frame each way.
    grpc.server.register(pathOf(door.method), answer, asBuffer, asBuffer, "bidi");
  }

  const admit = (socket: Socket, peer?: Certified): void => {
    const session = grpc.adopt(socket);
    if (session === undefined) return void socket.destroy();
    const connection = new Connection(socket, session, { peer, idleMs, log: quietLog });
    connections.set(session, connection);
    socket.once("close", () => connections.delete(session));
    if (!peer || !credentials) return;
    socket.once(
      "close",
      onExpiry(peer, credentials, (reason) => connection.distrust(reason)),
    );
    options.met?.(peer);
  };
  const gate =
    credentials && new Gate(credentials, { maxHandshakes, handshakeMs, handshakeRate }, quietLog, admit);

  // The port is ours and not grpc-js's, which would print its own errors and cannot limit or cut connections.
  const port = createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {});
    if (gate) gate.accept(socket);
    else admit(socket);
  });
  port.maxConnections = maxConnections;
  const bound = await openPort(port, endpoint, "listen");
  const stopWatching = credentials?.onChange(() => {
    gate?.renew();
    for (const connection of connections.values()) connection.review(credentials);
  });

  return {
    endpoint: bound,
    async close() {
      const closed = new Promise((resolve) => port.close(resolve));
      stopWatching?.();
      gate?.close();
      for (const connection of connections.values()) connection.dismiss(stopping());
      await closed;
    },
  };
}

function stopping(): HopmqError {
  return new HopmqError("UNREACHABLE", "The node is stopping.");
}
