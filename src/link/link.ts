import { LinkPauseRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { every } from "../model/clock.js";
import type { Cancel } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { sparingly } from "../model/log.js";
import type { Log } from "../model/log.js";
import { formatDuration } from "../model/units.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { linkName } from "../routing/graph.js";
import { PREFIX } from "../store/keys.js";
import type { Neighbour } from "../topology/topology.js";
import { Arrivals } from "./arrivals.js";
import { Dialler } from "./dialler.js";
import { sayGoodbye } from "./frames.js";
import type { FrameStream } from "./frames.js";
import { sayHello } from "./handshake.js";
import type { Peer } from "./handshake.js";
import type { LinkHost } from "./host.js";
import { Judge } from "./judge.js";
import { LapseTimer } from "./lapse-timer.js";
import { LinkStatus } from "./link-status.js";
import type { LinkState } from "./link-status.js";
import type { Snapshot } from "./directory/records.js";
import { Session } from "./session.js";
import type { Traffic } from "./session.js";
import { Shipments } from "./shipments.js";
import { skewWarner } from "./skew.js";

export interface LinkReport extends Traffic {
  readonly peer: string;
  readonly state: LinkState;
  readonly reason: string;
  readonly sinceMs: number;
  readonly backup: boolean;
  readonly failedOver: boolean;
  readonly messagesSent: number;
}

/** A stream that has finished its handshake, and would like to be the session. */
interface Candidate {
  readonly stream: FrameStream;
  readonly peer: Peer;
  readonly dialledHere: boolean;
  /** What our Hello described, if it has been said. */
  readonly snapshot?: Snapshot;
}

/** How long a session has to answer a probe, unless its heartbeat is shorter. */
const MAX_PROBE_MS = 5000;

/** The transport agent for one neighbour. It keeps one session, whichever end dials. */
export class Link {
  readonly #host: LinkHost;
  readonly #neighbour: Neighbour;
  readonly #queue: TransmitQueue;
  readonly #shipments: Shipments;
  readonly #status: LinkStatus;
  readonly #judge: Judge;
  readonly #lapseTimer: LapseTimer;
  readonly #noteSkew: (skewMs: number) => void;
  readonly #quietLog: Log;
  readonly #traffic: Traffic = { bytesSent: 0, bytesReceived: 0 };
  readonly #dialler: Dialler | undefined;
  #arrivals: Arrivals | undefined;
  #session: Session | undefined;
  #dialledHere = false;
  /** Whether the line was known to work both ways when the session began. A Hello shows only one. */
  #proven = false;
  /** A newcomer that waits while the session is probed. */
  #waiting: (Candidate & { readonly cancel: Cancel }) | undefined;
  #failure: HopmqError | undefined;
  #paused: boolean;

  constructor(host: LinkHost, neighbour: Neighbour, queue: TransmitQueue, paused: boolean) {
    this.#host = host;
    this.#neighbour = neighbour;
    this.#queue = queue;
    this.#shipments = new Shipments(queue);
    this.#status = new LinkStatus(neighbour.name, host.scope.clock, host.log);
    this.#judge = new Judge(neighbour, host.directory.verdicts, host.scope.clock, host.log);
    this.#lapseTimer = new LapseTimer(host.scope.clock, () =>
      host.directory.records.lapseBeyond(neighbour.name),
    );
    this.#noteSkew = skewWarner(host.plan.node, neighbour.name, host.log);
    this.#quietLog = sparingly(host.log, host.scope.clock);
    this.#paused = paused;
    this.#dialler =
      neighbour.dial &&
      new Dialler(host, neighbour, neighbour.dial, {
        answered: (stream, peer, snapshot) => this.#consider({ stream, peer, dialledHere: true, snapshot }),
        failed: (reason) => this.#fail(reason),
      });
    host.plan.onChange(() => this.#lapseTimer.routesChanged());
    this.#review();
  }

  get report(): LinkReport {
    this.#review();
    const { state, sinceMs } = this.#status;
    const { name: peer, link } = this.#neighbour;
    const { failures, node } = this.#host.plan;
    const failedOver = failures.has(linkName(node, peer));
    const reason = `${failedOver ? this.#whyFailedOver() : ""} ${this.#status.reason}`.trim();
    const messagesSent = this.#queue.tally.acknowledged;
    return { peer, state, reason, sinceMs, backup: link.backup, failedOver, messagesSent, ...this.#traffic };
  }

  /** The neighbour has dialled, and said Hello. */
  accept(stream: FrameStream, peer: Peer): void {
    this.#consider({ stream, peer, dialledHere: false });
  }

  setPaused(paused: boolean): void {
    const key = PREFIX.linkPause + this.#neighbour.name;
    if (paused) this.#host.committer.put(key, LinkPauseRecordSchema, () => ({}));
    else this.#host.committer.delete(key);
    this.#paused = paused;
    this.#session?.setPaused(paused);
    this.#review();
  }

  /** Looks again at how much the neighbour may send. */
  reviseCredit(): void {
    this.#session?.wake();
  }

  /** Says goodbye. It is for the end of the host's scope to stop the rest. */
  close(reason: HopmqError): void {
    this.#turnAway(reason);
    this.#endSession(reason);
  }

  #whyFailedOver(): string {
    if (!this.#isEstablished) return "Failed over.";
    const leftMs = this.#judge.holdDownLeftMs;
    if (leftMs === undefined) return `Held down by ${this.#neighbour.name}.`;
    return `Held down for another ${formatDuration(Math.ceil(leftMs / 1000) * 1000)}.`;
  }

  #consider(candidate: Candidate): void {
    const session = this.#session;
    if (!session) return this.#adopt(candidate);
    // When both ends dial at once, both keep the stream that the lower name dialled.
    const crossed = candidate.peer.run === session.peer.run && candidate.dialledHere !== this.#dialledHere;
    const lowerHere = this.#host.plan.node < this.#neighbour.name;
    if (crossed && candidate.dialledHere === lowerHere) return this.#adopt(candidate, this.#isEstablished);
    if (candidate.dialledHere) return sayGoodbye(candidate.stream, replaced());

    // The session is dead, or else the newcomer is a copy of the node that has it. Only a probe can tell.
    const probeMs = Math.min(session.peer.heartbeatMs, MAX_PROBE_MS);
    this.#turnAway(replaced());
    this.#waiting = {
      ...candidate,
      cancel: this.#host.scope.clock.after(probeMs, () => this.#adoptWaiting()),
    };
    candidate.stream.listen({ message() {}, closed() {} });
    session.probe();
  }

  #probeAnswered(): void {
    if (!this.#waiting) return;
    if (this.#waiting.peer.run === this.#session?.peer.run) return this.#turnAway(replaced());
    const { name } = this.#neighbour;
    const clone = new HopmqError(
      "REFUSED",
      `Two nodes call themselves ${name}, and ${this.#host.plan.node} keeps the one that it had. The other keeps ` +
        "its messages, and sends them once it is alone. Stop one, or give it a name and a data directory of its own.",
    );
    this.#quietLog.error(
      { peer: name, code: clone.code, remote: this.#waiting.stream.remote },
      clone.message,
    );
    this.#turnAway(clone);
  }

  #takeWaiting(): Candidate | undefined {
    const waiting = this.#waiting;
    this.#waiting = undefined;
    waiting?.cancel();
    return waiting?.stream.open ? waiting : undefined;
  }

  #turnAway(reason: HopmqError): void {
    const waiting = this.#takeWaiting();
    if (waiting) sayGoodbye(waiting.stream, reason);
  }

  #adoptWaiting(): void {
    const waiting = this.#takeWaiting();
    if (!waiting) return;
    if (this.#session)
      this.#failure = new HopmqError("UNREACHABLE", `${this.#neighbour.name} has dialled again.`);
    this.#adopt(waiting);
  }

  #adopt({ stream, peer, dialledHere, snapshot }: Candidate, proven = false): void {
    this.#turnAway(replaced());
    this.#endSession(replaced());
    if (this.#arrivals?.run !== peer.run) this.#arrivals = new Arrivals(peer.run);
    this.#noteSkew(peer.skewMs);
    const { clock } = this.#host.scope;
    const beganAt = clock.now();
    const stopReviews = every(clock, peer.heartbeatMs, () => this.#review());
    const session: Session = new Session(this.#host, stream, peer, {
      queue: this.#queue,
      shipments: this.#shipments,
      arrivals: this.#arrivals,
      snapshot: snapshot ?? sayHello(this.#host, stream, this.#neighbour),
      traffic: this.#traffic,
      alive: () => this.#probeAnswered(),
      changed: () => this.#review(),
      carried: () => this.#judge.carried(),
      closed: (reason) => {
        stopReviews();
        if (session.answered) this.#judge.lasted((session.holdUp?.since ?? clock.now()) - beganAt);
        if (this.#session === session) this.#lose(reason);
      },
    });
    this.#session = session;
    this.#dialledHere = dialledHere;
    this.#proven = proven || dialledHere;
    if (this.#paused) session.setPaused(true);
    this.#dialler?.rest();
    this.#review();
  }

  /** Ends the session on purpose, so it does not count as lost. */
  #endSession(reason: HopmqError): void {
    const session = this.#session;
    this.#session = undefined;
    session?.close(reason);
  }

  #lose(reason: HopmqError): void {
    const unheard = !this.#isEstablished && reason.code === "CLOSED";
    this.#session = undefined;
    this.#dialler?.redial();
    this.#adoptWaiting();
    this.#fail(unheard ? hungUp(this.#neighbour.name, this.#host.plan.node) : reason);
  }

  #fail(reason: HopmqError): void {
    this.#failure = reason;
    this.#review();
  }

  get #isEstablished(): boolean {
    return this.#session !== undefined && (this.#proven || this.#session.answered);
  }

  #review(): void {
    const session = this.#isEstablished ? this.#session : undefined;
    if (session) this.#lapseTimer.up();
    else this.#lapseTimer.down();
    if (session) this.#judge.up();
    else if (this.#failure) this.#judge.down();
    this.#status.update({
      pausedHere: this.#paused,
      pauses: this.#queue.paused,
      session: session && { heartbeatMs: session.peer.heartbeatMs, holdUp: session.holdUp },
      failure: this.#failure,
    });
  }
}

function hungUp(peer: string, node: string): HopmqError {
  return new HopmqError(
    "UNREACHABLE",
    `${peer} dials and hangs up, as if it cannot hear ${node}. Check the line from ${node} to ${peer}.`,
  );
}

function replaced(): HopmqError {
  return new HopmqError("UNREACHABLE", "Another stream between the two nodes took this one's place.");
}
