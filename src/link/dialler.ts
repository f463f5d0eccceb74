import { LinkService } from "../gen/hopmq/v1/link_pb.js";
import { redialDelayMs } from "../model/backoff.js";
import type { Cancel } from "../model/clock.js";
import type { Endpoint } from "../model/endpoint.js";
import type { HopmqError } from "../model/errors.js";
import type { Neighbour } from "../topology/topology.js";
import { SILENT_BEATS } from "../transport/heartbeat.js";
import { frameStream } from "./frames.js";
import type { FrameStream } from "./frames.js";
import { awaitHello, sayHello } from "./handshake.js";
import type { Peer } from "./handshake.js";
import type { LinkHost } from "./host.js";
import type { Snapshot } from "./records.js";

export interface DialListener {
  /** `snapshot` is what our Hello described. */
  answered(stream: FrameStream, peer: Peer, snapshot: Snapshot): void;
  failed(reason: HopmqError): void;
}

/** A handshake has three heartbeats, within these bounds. The longer allows for a satellite and a probe. */
const MIN_HANDSHAKE_MS = 2000;
export const MAX_HANDSHAKE_MS = 15_000;

/** A session that is lost sooner than this counts as a failed attempt, so a flapping neighbour is not hammered. */
const STEADY_MS = 1000;

/** Dials one neighbour, for as long as it takes. */
export class Dialler {
  readonly #host: LinkHost;
  readonly #neighbour: Neighbour;
  readonly #endpoint: Endpoint;
  readonly #listener: DialListener;
  #wanted = true;
  #dialling = false;
  #cancelWait: Cancel | undefined;
  #failures = 0;
  #restingSince = Infinity;

  constructor(host: LinkHost, neighbour: Neighbour, endpoint: Endpoint, listener: DialListener) {
    this.#host = host;
    this.#neighbour = neighbour;
    this.#endpoint = endpoint;
    this.#listener = listener;
    this.#dial();
  }

  /** The link has a session. An attempt that is under way still runs its course. */
  rest(): void {
    this.#wanted = false;
    this.#restingSince = this.#host.scope.clock.now();
    this.#cancelWait?.();
  }

  /** The link has lost its session. */
  redial(): void {
    this.#wanted = true;
    if (this.#host.scope.clock.now() - this.#restingSince >= STEADY_MS) this.#failures = 0;
    this.#wait();
  }

  #wait(): void {
    if (!this.#wanted || this.#dialling) return;
    const { scope, random } = this.#host;
    this.#cancelWait?.();
    this.#cancelWait = scope.clock.after(redialDelayMs(this.#failures++, random()), () => this.#dial());
  }

  #dial(): void {
    const host = this.#host;
    const { name, link } = this.#neighbour;
    const stream = frameStream(host.network.dial(this.#endpoint, LinkService.method.session), host.scope);
    const deadlineMs = Math.min(
      Math.max(SILENT_BEATS * link.heartbeatMs, MIN_HANDSHAKE_MS),
      MAX_HANDSHAKE_MS,
    );
    const snapshot = sayHello(host, stream, this.#neighbour);
    this.#dialling = true;
    awaitHello(
      host,
      stream,
      { deadlineMs, expected: name },
      {
        greeted: (peer) => {
          this.#dialling = false;
          this.#listener.answered(stream, peer, snapshot);
        },
        failed: (reason) => {
          this.#dialling = false;
          this.#listener.failed(reason);
          this.#wait();
        },
      },
    );
  }
}
