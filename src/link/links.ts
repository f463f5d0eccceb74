import assert from "node:assert";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import type { Queues } from "../queues/queues.js";
import type { Pipe } from "../transport/network.js";
import { MAX_HANDSHAKE_MS } from "./dialler.js";
import { frameStream } from "./frames.js";
import { awaitHello } from "./handshake.js";
import type { LinkHost } from "./host.js";
import { Link } from "./link.js";

/** The link to each of a node's neighbours. */
export class Links implements Iterable<Link> {
  readonly #host: LinkHost;
  readonly #links = new Map<string, Link>();
  readonly #quietLog: Log;

  constructor(host: LinkHost, queues: Queues, paused: ReadonlySet<string>) {
    this.#host = host;
    this.#quietLog = sparingly(host.log, host.scope.clock);
    for (const [name, neighbour] of host.plan.neighbours) {
      const queue = queues.transmit(name);
      assert(queue, "a neighbour has no transmit queue");
      this.#links.set(name, new Link(host, neighbour, queue, paused.has(name)));
    }
  }

  get(peer: string): Link | undefined {
    return this.#links.get(peer);
  }

  /** Takes a call from what may be a neighbour. */
  accept(pipe: Pipe): void {
    const stream = frameStream(pipe, this.#host.scope);
    awaitHello(
      this.#host,
      stream,
      { deadlineMs: MAX_HANDSHAKE_MS },
      {
        greeted: (peer) => this.#links.get(peer.neighbour.name)?.accept(stream, peer),
        failed: ({ code, message }) => {
          if (code !== "REFUSED" && code !== "BAD_CERTIFICATE" && code !== "PROTOCOL_ERROR") return;
          this.#quietLog.warn({ code, remote: stream.remote }, `Refused a link. ${message}`);
        },
      },
    );
  }

  [Symbol.iterator](): Iterator<Link> {
    return this.#links.values();
  }
}
