import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { systemClock } from "../../model/clock.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { quote } from "../../model/text.js";
import { remoteOf } from "../../transport/socket-party.js";
import type { Credentials } from "../../transport/tls/credentials.js";
import { plainOf } from "../../transport/tls/gate.js";
import { Lobby } from "../../transport/tls/lobby.js";
import { PUBLIC } from "../rule.js";
import { Authenticator } from "./authenticate.js";
import { Bearers } from "./bearers.js";
import { Call } from "./call.js";
import type { ServedHost } from "./call.js";
import * as limits from "./limits.js";
import { Body } from "./read-body.js";
import type { Load } from "./read-body.js";
import { failure, writeReply } from "./reply.js";
import type { Reply } from "./reply.js";
import { routeFinder } from "./route.js";
import type { Match } from "./route.js";
import { routesOf } from "./routes.js";

export interface HttpOptions {
  /** With these it takes only HTTPS. */
  readonly credentials: Credentials | undefined;
  /** The file of tokens. */
  readonly tokens: string;
  readonly log: Log;
}

/** Takes each request to its route, if its caller meets the rule. */
export class Reception {
  readonly authenticator: Authenticator;
  readonly #host: ServedHost;
  readonly #log: Log;
  readonly #find: (path: string) => Match[];
  readonly #lobby = new Lobby(
    { maxHandshakes: limits.MAX_HTTP_STRANGERS, handshakeMs: limits.MAX_HTTP_GREETING_MS },
    () => {},
  );
  /** The connections on which a caller has been let in. Only they are kept open. */
  readonly #admitted = new WeakSet<Socket>();
  readonly #pipelined = new WeakMap<Socket, number>();
  readonly #load: Load = { bytes: 0 };
  #closing = false;

  constructor(host: ServedHost, { credentials, tokens, log }: HttpOptions) {
    this.#host = host;
    this.#log = sparingly(log, systemClock);
    this.authenticator = new Authenticator(credentials, new Bearers(tokens, this.#log));
    this.#find = routeFinder(routesOf());
  }

  greet(socket: Socket): void {
    this.#lobby.enter(socket);
  }

  async serve(response: ServerResponse): Promise<void> {
    const { req: request } = response;
    const { socket } = request;
    const body = new Body(response, this.#load);
    try {
      if (!response.socket) await this.#awaitTurn(response);
      const reply = await this.#answer(response, body).catch((error: unknown) =>
        this.#refuse(error, request),
      );
      if (!request.complete) linger(request);
      else if (this.#closing || !this.#admitted.has(socket)) response.setHeader("connection", "close");
      response.setTimeout(limits.MAX_HTTP_STALL_MS);
      await writeReply(response, reply);
    } catch {
      // Half of the answer may have left, so only a cut can tell the caller that it is not whole.
      socket.destroy();
    } finally {
      body.release();
    }
  }

  close(): void {
    this.#closing = true;
    this.#lobby.clear();
  }

  /** A response has no socket until those before it on its connection have left. */
  async #awaitTurn(response: ServerResponse): Promise<void> {
    const { socket } = response.req;
    const count = (by: number): number => {
      const waiting = (this.#pipelined.get(socket) ?? 0) + by;
      this.#pipelined.set(socket, waiting);
      return waiting;
    };
    if (count(+1) > limits.MAX_HTTP_PIPELINED) socket.destroy();
    await once(response, "socket");
    count(-1);
    // The time that the last answer had to leave.
    socket.setTimeout(0);
  }

  async #answer(response: ServerResponse, body: Body): Promise<Reply> {
    const { method = "", url = "", socket, rawHeaders } = response.req;
    if (rawHeaders.length > 2 * limits.MAX_HTTP_HEADERS)
      return failure(
        new HopmqError("TOO_LARGE", `A request may have ${limits.MAX_HTTP_HEADERS} headers.`),
        431,
      );
    const [path = ""] = url.split("?", 1);
    const matches = this.#find(path);
    const match = matches.find(({ route }) => route.method === (method === "HEAD" ? "GET" : method));
    if (!match) return noRoute(method, path, matches);
    const { route, params } = match;
    const call = new Call(this.#host, response, body, params, url.slice(path.length));
    const visit = route.rule === PUBLIC ? undefined : await this.authenticator.visitOf(response.req);
    if (this.#host.node.interlude) await this.#host.node.interlude;
    if (visit) {
      call.admit(visit, route.rule);
      this.#lobby.leave(socket instanceof TLSSocket ? plainOf(socket) : socket);
      this.#admitted.add(socket);
    }
    return route.answer(call);
  }

  #refuse(thrown: unknown, request: IncomingMessage): Reply {
    const error = toHopmqError(thrown);
    const { code, message, cause } = error;
    if (code === "INTERNAL")
      this.#log.error(
        { code, stack: cause instanceof Error && cause.stack },
        `An HTTP call failed. ${message}`,
      );
    if (code === "BAD_TOKEN" || code === "BAD_CERTIFICATE")
      this.#log.warn(
        { audit: "refusal", code, remote: remoteOf(request.socket) },
        `Refused an HTTP call. ${message}`,
      );
    // Any other timeout is a responder's.
    return code === "TIMEOUT" && !request.complete ? failure(error, 408) : failure(error);
  }
}

/** To hang up on a body that is still coming would reset the connection, and the answer could be lost with it. */
function linger(request: IncomingMessage): void {
  request.removeAllListeners("readable").resume();
  setTimeout(() => request.complete || request.socket.destroy(), limits.HTTP_LINGER_MS).unref();
}

function noRoute(method: string, path: string, others: readonly Match[]): Reply {
  const allow = others.map(({ route }) => route.method).join(", ");
  if (allow === "")
    return failure(new HopmqError("NOT_FOUND", `There is nothing at ${quote(path)}. See /openapi.json.`));
  const reply = failure(new HopmqError("BAD_ARGUMENT", `${quote(path)} takes ${allow}, not ${method}.`), 405);
  return { ...reply, headers: { ...reply.headers, allow } };
}
