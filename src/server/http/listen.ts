import { createServer } from "node:http";
import type { Server, ServerOptions, ServerResponse } from "node:http";
import { createServer as createSecureServer, Server as SecureServer } from "node:https";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { systemClock } from "../../model/clock.js";
import { formatEndpoint } from "../../model/endpoint.js";
import type { Endpoint } from "../../model/endpoint.js";
import { openPort } from "../../transport/open-port.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { plainOf, serverOptionsOf } from "../../transport/tls/gate.js";
import type { Host } from "./call.js";
import { QueueHistory } from "./console/queue-history.js";
import * as limits from "./limits.js";
import { Reception } from "./reception.js";
import type { HttpOptions } from "./reception.js";

export interface HttpListener {
  readonly endpoint: Endpoint;
  /** As in `http://127.0.0.1:7480`. */
  readonly url: string;
  /** Lets answers leave, and frees the port. The node has stopped by then. */
  close(): Promise<void>;
}

const NOT_HTTPS =
  "HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\nThe network has TLS. Call it by https://.\n";

export async function listenHttp(
  endpoint: Endpoint,
  host: Host,
  options: HttpOptions,
): Promise<HttpListener> {
  const { credentials } = options;
  const server = serverOf(credentials);
  const history = new QueueHistory(systemClock);
  const reception = new Reception({ ...host, history, keyring: credentials }, options);
  server.on("connection", (socket: Socket) => reception.greet(socket));
  // Whoever asks before it sends a body is told to go on only once it has been let in.
  for (const event of ["request", "checkContinue"])
    server.on(event, (_request, response: ServerResponse) => void reception.serve(response));
  const bound = await openPort(server, endpoint, "http");
  const stopSampling = history.follow(() => host.node.run.queues);
  const stopWatching = credentials?.onChange(() => {
    if (server instanceof SecureServer) server.setSecureContext(serverOptionsOf(credentials));
    reception.authenticator.forget();
  });
  return {
    endpoint: bound,
    url: `${credentials ? "https" : "http"}://${formatEndpoint(bound)}`,
    async close() {
      stopSampling();
      stopWatching?.();
      const closed = new Promise((resolve) => server.close(resolve));
      reception.close();
      const cancel = systemClock.after(limits.HTTP_FAREWELL_MS, () => server.closeAllConnections());
      await closed.finally(cancel);
    },
  };
}

function serverOf(credentials: Credentials | undefined): Server | SecureServer {
  const options: ServerOptions = {
    maxHeaderSize: limits.MAX_HTTP_HEADER_BYTES,
    headersTimeout: limits.MAX_HTTP_GREETING_MS,
    keepAliveTimeout: limits.MAX_HTTP_IDLE_MS,
    // A large body on a slow line takes as long as it takes. One that stalls is cut off.
    requestTimeout: 0,
    connectionsCheckingInterval: 5000,
    noDelay: true,
  };
  // A caller without a certificate may have a token, and one with a bad certificate is told why.
  const demands = { requestCert: true, rejectUnauthorized: false };
  const server = credentials
    ? createSecureServer({ ...options, ...serverOptionsOf(credentials), ...demands })
    : createServer(options);
  server.prependListener("tlsClientError", (error: NodeJS.ErrnoException, socket: TLSSocket) => {
    if (error.code === "ERR_SSL_HTTP_REQUEST") plainOf(socket).write(NOT_HTTPS);
  });
  server.maxConnections = limits.MAX_HTTP_CONNECTIONS;
  // Node drops the headers beyond this in silence, so a request is refused well before it.
  server.maxHeadersCount = 2 * limits.MAX_HTTP_HEADERS;
  return server;
}
