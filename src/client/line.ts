import type {
  DescMessage,
  DescMethodBiDiStreaming,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { redialDelayMs } from "../model/backoff.js";
import type { Cancel, Clock } from "../model/clock.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import type { Random } from "../model/random.js";
import { formatDuration } from "../model/units.js";
import { Heartbeat, SILENT_BEATS } from "../transport/heartbeat.js";
import type { Network } from "../transport/network.js";
import { Stream } from "../transport/stream.js";

/** Long, because an application that keeps its event loop busy for three of these loses its streams. */
export const HEARTBEAT_MS = 15_000;

const HANDSHAKE_MS = 5000;

/** A stream that is lost sooner than this counts as a failed attempt, so a flapping node is not hammered. */
const STEADY_MS = 1000;

/** Which bodies go in chunks, and how large those are. */
export interface Chunking {
  readonly aboveBytes: number;
  readonly chunkBytes: number;
}

/** All that the library knows of the world. A simulator supplies its own. */
export interface World {
  readonly network: Network;
  readonly clock: Clock;
  readonly random: Random;
  /** A simulator makes both sizes small, so that large messages are cheap. */
  readonly chunking?: Chunking | undefined;
}

/** The nodes that a client may use. */
export interface Nodes extends World {
  readonly endpoints: readonly Endpoint[];
  /** The index of the one that sends go through. New lines begin there, so a bare queue name means one queue. */
  preferred: number;
  /** In place of `HEARTBEAT_MS`. */
  readonly heartbeatMs?: number;
}

export interface LineListener<Request extends DescMessage, Response extends DescMessage> {
  /** The first request of each stream. It has to tell the node the interval of heartbeats. */
  opening(heartbeatMs: number): MessageInitShape<Request>;
  /** Takes the first response of each stream, which then goes to `response` like the rest. */
  opened(response: MessageShape<Response>): void;
  response(response: MessageShape<Response>): void;
  /** A stream, or an attempt at one, has ended. Another follows unless this is `final` or the line is stopped. */
  lost(reason: HopmqError, final: boolean): void;
}

/** A stream to a node that is kept open: handshake, heartbeats and redialling. */
export class Line<Request extends DescMessage, Response extends DescMessage> {
  readonly #nodes: Nodes;
  readonly #method: DescMethodBiDiStreaming<Request, Response>;
  readonly #listener: LineListener<Request, Response>;
  readonly #heartbeatMs: number;
  #running = false;
  #stream: Stream<Response, Request> | undefined;
  #heartbeat: Heartbeat | undefined;
  #cancelTimer: Cancel = () => {};
  #index = 0;
  #openedAt: number | undefined;
  #everOpened = false;
  #failures = 0;
  #refusals = 0;

  constructor(
    nodes: Nodes,
    method: DescMethodBiDiStreaming<Request, Response>,
    listener: LineListener<Request, Response>,
  ) {
    this.#nodes = nodes;
    this.#method = method;
    this.#listener = listener;
    this.#heartbeatMs = nodes.heartbeatMs ?? HEARTBEAT_MS;
  }

  /** The nodes, beginning with this line's. */
  get nodes(): Nodes {
    return { ...this.#nodes, preferred: this.#index };
  }

  get up(): boolean {
    return this.#openedAt !== undefined;
  }

  /** Makes this line's node the one that new lines try first. */
  prefer(): void {
    this.#nodes.preferred = this.#index;
  }

  start(): void {
    if (this.#running) return;
    this.#running = true;
    this.#index = this.#nodes.preferred;
    this.#refusals = 0;
    this.#dial();
  }

  send(request: MessageInitShape<Request>): void {
    this.#heartbeat?.sent();
    this.#stream?.send(request);
  }

  /** The listener hears nothing more. */
  stop(): void {
    this.#running = false;
    this.#drop();
  }

  #dial(): void {
    const { network, clock, endpoints } = this.#nodes;
    const pipe = network.dial(endpoints[this.#index] ?? DEFAULT_ENDPOINT, this.#method);
    const stream = new Stream(pipe, this.#method.output, this.#method.input);
    this.#stream = stream;
    this.#cancelTimer = clock.after(HANDSHAKE_MS, () => stream.close(silence(stream.remote, HANDSHAKE_MS)));
    stream.listen({
      message: (response) => {
        if (!this.up) this.#open(stream, response);
        this.#heartbeat?.heard();
        this.#listener.response(response);
      },
      closed: (reason) => {
        if (this.#stream === stream) this.#lose(reason);
      },
    });
    stream.send(this.#listener.opening(this.#heartbeatMs));
  }

  #open(stream: Stream<Response, Request>, response: MessageShape<Response>): void {
    this.#cancelTimer();
    this.#openedAt = this.#nodes.clock.now();
    this.#everOpened = true;
    this.#heartbeat = new Heartbeat(this.#nodes.clock, this.#heartbeatMs, {
      beat: () => stream.send({} as MessageInitShape<Request>),
      silent: () => stream.close(silence(stream.remote, SILENT_BEATS * this.#heartbeatMs)),
    });
    this.#listener.opened(response);
  }

  #lose(reason: HopmqError): void {
    const { clock, random, endpoints } = this.#nodes;
    const openedAt = this.#openedAt;
    this.#drop();
    // A newcomer is told that the node is full. One that had a place waits to get it back.
    const refused =
      reason.code === "LIMIT_REACHED" ? !this.#everOpened : !reason.retryable && reason.code !== "CLOSED";
    this.#refusals = refused ? this.#refusals + 1 : 0;
    // Another node of the list may take what this one refuses at the door.
    const final = refused && (openedAt !== undefined || this.#refusals >= endpoints.length);
    // The node that was lost is tried first: only it knows what became of the sends in doubt.
    if (openedAt === undefined) this.#index = (this.#index + 1) % endpoints.length;
    else if (clock.now() - openedAt >= STEADY_MS) this.#failures = 0;
    if (final) this.#running = false;
    else this.#cancelTimer = clock.after(redialDelayMs(this.#failures++, random()), () => this.#dial());
    this.#listener.lost(reason, final);
  }

  #drop(): void {
    const stream = this.#stream;
    this.#cancelTimer();
    this.#heartbeat?.stop();
    this.#stream = this.#heartbeat = this.#openedAt = undefined;
    stream?.close();
  }
}

function silence(remote: string, ms: number): HopmqError {
  return new HopmqError(
    "UNREACHABLE",
    `${remote} has said nothing for ${formatDuration(ms)}. Check that it is a hopmq node and not overloaded.`,
  );
}
