import { LinkService } from "../gen/hopmq/v1/link_pb.js";
import { redialDelayMs } from "../model/backoff.js";
import type { Cancel } from "../model/clock.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import type { Neighbour } from "../topology/topology.js";
import { SILENT_BEATS } from "../transport/heartbeat.js";
import { frameStream } from "./frames.js";
import type { FrameStream } from "./frames.js";
import { awaitHello, sayHello } from "./handshake.js";
import type { Peer } from "./handshake.js";
import type { LinkHost } from "./host.js";
import type { Snapshot } from "./directory/records.js";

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

/**
 * Dials one neighbour, for as long as it takes. Each attempt goes to the next of its addresses, even after a
 * session: a standby refuses at once, where a process that has hung would use up the handshake's time.
 */
export class Dialler {
  readonly #host: LinkHost;
  readonly #neighbour: Neighbour;
  readonly #endpoints: readonly Endpoint[];
  /** Why each address has failed since the last session. */
  readonly #reasons = new Map<Endpoint, HopmqError>();
  readonly #listener: DialListener;
  #wanted = true;
  #dialling = false;
  #cancelWait: Cancel | undefined;
  #attempts = 0;
  #failures = 0;
  #restingSince = Infinity;

  constructor(host: LinkHost, neighbour: Neighbour, endpoints: readonly Endpoint[], listener: DialListener) {
    this.#host = host;
    this.#neighbour = neighbour;
    this.#endpoints = endpoints;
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
    // It backs off between rounds of the addresses, and not within one.
    const rounds = this.#failures++ / this.#endpoints.length;
    const delayMs = Number.isInteger(rounds) ? redialDelayMs(rounds, random()) : 0;
    this.#cancelWait = scope.clock.after(delayMs, () => this.#dial());
  }

  #dial(): void {
    const host = this.#host;
    const { name, link } = this.#neighbour;
    const endpoint = this.#endpoints[this.#attempts++ % this.#endpoints.length] ?? DEFAULT_ENDPOINT;
    const stream = frameStream(host.network.dial(endpoint, LinkService.method.session), host.scope);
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
          this.#reasons.clear();
          this.#listener.answered(stream, peer, snapshot);
        },
        failed: (reason) => {
          this.#dialling = false;
          this.#listener.failed(together([...this.#reasons.set(endpoint, reason).values()], reason));
          this.#wait();
        },
      },
    );
  }
}

/** A refusal at one address needs a person, so another's being away must not hide it. */
function together(reasons: readonly HopmqError[], latest: HopmqError): HopmqError {
  if (reasons.length === 1) return latest;
  const { code } = reasons.find(({ retryable }) => !retryable) ?? latest;
  return new HopmqError(code, reasons.map(({ message }) => message).join(" "));
}
