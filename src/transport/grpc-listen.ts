import { once } from "node:events";
import type { Http2Stream, ServerHttp2Session } from "node:http2";
import { createServer } from "node:net";
import type { AddressInfo, Socket } from "node:net";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError, messageOf } from "../model/errors.js";
import { MAX_CALLS_PER_CONNECTION, MAX_CONNECTIONS, MAX_IDLE_MS } from "../model/limits.js";
import { answerCall } from "./grpc-answer.js";
import type { IncomingCall } from "./grpc-answer.js";
import { createSocketServer } from "./grpc-internals.js";
import { asBuffer, COMMON_OPTIONS, pathOf } from "./grpc-pipe.js";
import type { GrpcPipe } from "./grpc-pipe.js";
import type { Door, Listener } from "./network.js";

/** How long a closing listener waits for its peers to take their last frames. */
const GRACE_MS = 1000;

/** Every site and client redials at once when a hub restarts. The system may allow fewer. */
const BACKLOG = 4096;

const BIND_FAULTS: Record<string, string> = {
  EADDRINUSE: "the port is in use. Stop what is using it, which may be this node, or choose another port.",
  EADDRNOTAVAIL: "that is not an address of this machine. Set `listen` to one that is.",
  EACCES: "this user may not open that port. Choose one above 1023.",
  ENOTFOUND: "there is no such host. Check its spelling, or set `listen` to an address of this machine.",
};

export async function listenGrpc(
  endpoint: Endpoint,
  doors: readonly Door[],
  { maxConnections = MAX_CONNECTIONS, idleMs = MAX_IDLE_MS } = {},
): Promise<Listener> {
  const grpc = createSocketServer({
    ...COMMON_OPTIONS,
    "grpc.max_concurrent_streams": MAX_CALLS_PER_CONNECTION,
  });
  const pipes = new Set<GrpcPipe>();
  const connections = new Set<Connection>();

  for (const door of doors) {
    const answer = (call: IncomingCall): void => {
      const pipe = answerCall(call, door, idleMs);
      pipes.add(pipe);
      call.once("close", () => pipes.delete(pipe));
      if (!port.listening) pipe.fail(stopping());
    };
    // On the wire a unary call is a stream with one frame each way.
    grpc.server.register(pathOf(door.method), answer, asBuffer, asBuffer, "bidi");
  }

  // The port is ours and not grpc-js's, which would print its own errors and cannot limit or cut connections.
  const port = createServer({ noDelay: true }, (socket) => {
    socket.on("error", () => {});
    const session = grpc.adopt(socket);
    if (session === undefined) return void socket.destroy();
    const connection = new Connection(socket, session, idleMs);
    connections.add(connection);
    socket.once("close", () => connections.delete(connection));
  });
  port.maxConnections = maxConnections;
  try {
    await once(port.listen({ host: endpoint.host, port: endpoint.port, backlog: BACKLOG }), "listening");
  } catch (error) {
    throw cannotListen(endpoint, error);
  }
  // A connection that cannot be accepted, for want of file handles say, is no reason to stop.
  port.on("error", () => {});

  return {
    endpoint: { host: endpoint.host, port: (port.address() as AddressInfo).port },
    async close() {
      const closed = new Promise((resolve) => port.close(resolve));
      for (const pipe of pipes) pipe.fail(stopping());
      for (const connection of connections) connection.drain();
      const grace = setTimeout(() => connections.forEach((connection) => connection.cut()), GRACE_MS);
      await closed;
      clearTimeout(grace);
    },
  };
}

/** Cuts a connection that stays without a call. grpc-js's own idle limit only asks the peer to leave. */
class Connection {
  readonly #socket: Socket;
  readonly #session: ServerHttp2Session;
  readonly #idle: NodeJS.Timeout;
  #calls = 0;
  #draining = false;

  constructor(socket: Socket, session: ServerHttp2Session, idleMs: number) {
    this.#socket = socket;
    this.#session = session;
    this.#idle = setTimeout(() => this.#calls === 0 && this.cut(), idleMs);
    socket.once("close", () => clearTimeout(this.#idle));
    session.on("stream", (stream: Http2Stream) => {
      this.#calls++;
      stream.once("close", () => {
        if (--this.#calls > 0 || socket.destroyed) return;
        if (this.#draining) session.close();
        else this.#idle.refresh();
      });
    });
  }

  /** Says goodbye once the calls have ended. */
  drain(): void {
    this.#draining = true;
    if (this.#calls === 0) this.#session.close();
  }

  cut(): void {
    this.#socket.destroy();
  }
}

function stopping(): HopmqError {
  return new HopmqError("UNREACHABLE", "The node is stopping.");
}

function cannotListen(endpoint: Endpoint, error: unknown): HopmqError {
  const fault = BIND_FAULTS[(error as NodeJS.ErrnoException).code ?? ""] ?? `${messageOf(error)}.`;
  return new HopmqError("PORT_IN_USE", `Cannot listen on ${formatEndpoint(endpoint)}: ${fault}`, {
    cause: error,
  });
}
