import type { Frame } from "../gen/hopmq/v1/link_pb.js";
import { coalesce } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { writeSignal } from "../model/signal.js";
import { formatDuration } from "../model/units.js";
import { readFailure } from "../model/wire.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { Heartbeat, SILENT_BEATS } from "../transport/heartbeat.js";
import type { Arrivals } from "./arrivals.js";
import { DirectoryExchange } from "./directory/directory-exchange.js";
import { EarlyCargo } from "./early-cargo.js";
import { packCargo, sayGoodbye, unpackCargo, WHOLE_LINK } from "./frames.js";
import type { FrameStream, OutgoingFrame, OutgoingParcel } from "./frames.js";
import type { Peer } from "./handshake.js";
import type { LinkHost } from "./host.js";
import { IncomingBodies } from "./incoming-bodies.js";
import { leafGuardOf } from "./leaf-guard.js";
import { Receiver } from "./receiver.js";
import type { Snapshot } from "./directory/records.js";
import { Sender } from "./sender.js";
import type { HoldUp } from "./sender.js";
import type { Shipments } from "./shipments.js";
import type { VersionExchange } from "./versions.js";

export interface Traffic {
  bytesSent: number;
  bytesReceived: number;
}

/** What a session borrows from its link, and tells it. */
export interface SessionOwner {
  readonly queue: TransmitQueue;
  readonly shipments: Shipments;
  readonly arrivals: Arrivals;
  readonly snapshot: Snapshot;
  readonly traffic: Traffic;
  /** The neighbour has answered a probe. */
  alive(): void;
  /** The neighbour has spoken for the first time, or its pauses have changed. */
  changed(): void;
  /** One end has acknowledged something. */
  carried(): void;
  closed(reason: HopmqError): void;
}

/** One stream between two neighbours, from the end of its handshake. It carries both directions. */
export class Session {
  readonly peer: Peer;
  /** Looks again for something to say. */
  readonly wake: () => void;
  readonly #host: LinkHost;
  readonly #stream: FrameStream;
  readonly #owner: SessionOwner;
  readonly #sender: Sender;
  readonly #receiver: Receiver;
  readonly #directory: DirectoryExchange;
  readonly #versions: VersionExchange;
  readonly #heartbeat: Heartbeat;
  #paused = false;
  #answered = false;

  constructor(host: LinkHost, stream: FrameStream, peer: Peer, owner: SessionOwner) {
    const { clock } = host.scope;
    const { name, link } = peer.neighbour;
    this.peer = peer;
    this.wake = coalesce(clock, () => this.#flush());
    this.#host = host;
    this.#stream = stream;
    this.#owner = owner;
    const guard = leafGuardOf(host, name);
    this.#directory = new DirectoryExchange(host, peer, owner.snapshot, guard, this.wake);
    this.#versions = host.versions.exchangeWith(name, peer.version, this.wake);
    this.#sender = new Sender(host, link, owner.queue, owner.shipments, this.wake);
    const bodies = new IncomingBodies(host, name, () => this.#sender.blockedBytes, this.wake);
    const early = new EarlyCargo(host, guard, () =>
      this.close(new HopmqError("UNREACHABLE", `${host.plan.node} keeps its topology after all.`)),
    );
    this.#receiver = new Receiver(host, owner.arrivals, this.#directory, bodies, guard, early, this.wake);
    this.#heartbeat = new Heartbeat(clock, peer.heartbeatMs, {
      beat: () => void this.#send({}),
      silent: () => {
        const silence = formatDuration(SILENT_BEATS * peer.heartbeatMs);
        this.close(
          new HopmqError(
            "UNREACHABLE",
            `The line between ${host.plan.node} and ${name} was silent for ${silence}.`,
          ),
        );
      },
    });
    const detach = host.signals.attach(name, this.wake);
    stream.listen({
      message: (frame, frameBytes) => this.#hear(frame, frameBytes),
      closed: (reason) => {
        detach();
        this.#heartbeat.stop();
        this.#directory.stop();
        this.#versions.stop();
        this.#receiver.stop();
        this.#sender.stop();
        owner.closed(reason);
      },
    });
  }

  /** Whether the neighbour has said anything since its Hello. */
  get answered(): boolean {
    return this.#answered;
  }

  get holdUp(): HoldUp | undefined {
    return this.#sender.holdUp;
  }

  /** Stops or restarts cargo in both directions. */
  setPaused(paused: boolean): void {
    this.#paused = paused;
    this.#receiver.setPause(
      WHOLE_LINK,
      paused ? `An operator paused it at ${this.#host.plan.node}.` : undefined,
    );
  }

  probe(): void {
    this.#send({ probe: true });
  }

  /** Acknowledges what is on disk first, which spares the neighbour sending it again. */
  close(reason: HopmqError): void {
    const news = this.#receiver.news();
    if (news) this.#send(news);
    sayGoodbye(this.#stream, reason);
  }

  #hear(frame: Frame, frameBytes: number): void {
    this.#owner.traffic.bytesReceived += frameBytes;
    this.#heartbeat.heard(frame.silentMs);
    demand(frame.hello === undefined, "it said Hello twice");
    if (frame.goodbye) return this.#stream.close(readFailure(frame.goodbye));
    this.#sender.hear(frame);
    if (frame.committed.length + frame.rejections.length > 0) this.#owner.carried();
    const first = !this.#answered;
    this.#answered = true;
    if (first || frame.pauses) this.#owner.changed();
    if (frame.probe) this.#send({ alive: true });
    if (frame.alive) this.#owner.alive();
    const parcels = unpackCargo(frame);
    for (const { versions } of parcels ?? []) if (versions) this.#versions.hear(versions);
    if (parcels) this.#receiver.receive(parcels.filter(({ versions }) => !versions));
    if (frame.received > 0n || frame.credit !== undefined || frame.resume || frame.pauses) this.wake();
  }

  /** What there is to say about the other direction goes with the first frame, ahead of its cargo. */
  #flush(): void {
    if (!this.#stream.open) return;
    let news = this.#receiver.news();
    if (news?.committed) this.#owner.carried();
    for (let parcels = this.#nextCargo(); parcels; parcels = this.#nextCargo()) {
      this.#sender.sent(this.#send({ ...news, ...packCargo(parcels, this.peer.neighbour.link.compress) }));
      news = undefined;
    }
    if (news) this.#send(news);
  }

  /**
   * The directory goes ahead of messages, or a neighbour that had yet to hear of a failure would send them back.
   * It is kept up even on a paused link, and so are signals.
   */
  #nextCargo(): OutgoingParcel[] | undefined {
    const sliceBytes = this.#sender.room();
    if (sliceBytes === 0) return undefined;
    const news = this.#directory.nextSlice(sliceBytes);
    if (news) return [{ news }];
    const versions = this.#versions.next(sliceBytes);
    if (versions) return [{ versions }];
    if (!this.#directory.isTelling) return undefined;
    const signals = this.#host.signals.take(this.peer.neighbour.name, sliceBytes / 2);
    if (signals.length > 0) return signals.map((signal) => ({ signal: writeSignal(signal) }));
    return this.#paused ? undefined : this.#sender.nextCargo(sliceBytes);
  }

  #send(frame: OutgoingFrame): number {
    const frameBytes = this.#stream.send({ silentMs: this.#heartbeat.overdueMs, ...frame });
    this.#heartbeat.sent();
    this.#owner.traffic.bytesSent += frameBytes;
    return frameBytes;
  }
}
