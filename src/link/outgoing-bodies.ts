import assert from "node:assert";
import type { Grant } from "../gen/hopmq/v1/link_pb.js";
import type { Cancel, Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";
import { writeLargeBody, writePiece } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { MAX_HAULS } from "../model/limits.js";
import { readFailure, readNumber } from "../model/wire.js";
import type { Lane } from "../queues/lane.js";
import type { Consignment, Hauler, Standing, TransmitQueue } from "../queues/transmit-queue.js";
import { ChunkReader } from "../store/chunks.js";
import type { Flight } from "./flight.js";
import type { OutgoingParcel } from "./frames.js";
import type { LinkHost } from "./host.js";

/** The carrying of one large body over one session. */
interface Haul extends Consignment {
  readonly id: bigint;
  readonly body: LargeBody;
  readonly askedAt: number;
  /** Once the neighbour has said where to begin. */
  reader?: ChunkReader;
  /** The neighbour has all of it, or will never take it. */
  outcome?: "across" | HopmqError;
}

/** How soon the neighbour hears that a message has left its lane, and may delete what it has of the body. */
const REVIEW_MS = 1000;

/**
 * Sends large bodies ahead of their messages. A message stays waiting at the head of its lane until the neighbour
 * has the whole body, and then goes like any other. So custody of it is never divided, and until then it can
 * expire, be purged or change its route without anybody having to know that it is large.
 */
export class OutgoingBodies implements Hauler {
  readonly #host: LinkHost;
  readonly #clock: Clock;
  readonly #queue: TransmitQueue;
  readonly #flight: Flight;
  readonly #wake: () => void;
  readonly #hauls = new Map<Lane, Haul>();
  /** Lanes that wait for another haul to end. */
  readonly #crowdedOut = new Set<Lane>();
  readonly #notices: OutgoingParcel[] = [];
  #nextId = 1n;
  #cancelReview: Cancel | undefined;

  constructor(host: LinkHost, queue: TransmitQueue, flight: Flight, wake: () => void) {
    this.#host = host;
    this.#clock = host.scope.clock;
    this.#queue = queue;
    this.#flight = flight;
    this.#wake = wake;
  }

  /** If the neighbour seems to have no room for a body, the bytes of all that waits for it. */
  get blockedBytes(): number {
    const isBlocked = ({ reader, outcome, askedAt }: Haul): boolean =>
      !reader && !outcome && this.#clock.now() - askedAt > REVIEW_MS;
    return [...this.#hauls.values()].some(isBlocked) ? this.#queue.bytes : 0;
  }

  isHauling(lane: Lane): boolean {
    const haul = this.#hauls.get(lane);
    return haul !== undefined && haul.entry.position === lane.nextPosition;
  }

  standingOf(next: Consignment, body: LargeBody): Standing {
    const haul = this.isHauling(next.lane) ? this.#hauls.get(next.lane) : this.#ask(next, body);
    if (haul?.outcome) return "settled";
    if (haul?.reader?.isDamaged) return "damaged";
    return haul?.reader?.isReady && this.#flight.hasRoomForBulk ? "ready" : "waiting";
  }

  /** The line may have room again. The haul that has waited longest goes first. */
  carryOn(): void {
    for (const { lane, reader } of this.#hauls.values()) if (reader?.isReady) this.#offer(lane);
  }

  /** What has to be said before any more pieces. */
  nextNotice(): OutgoingParcel | undefined {
    return this.#notices.shift();
  }

  /** The next bytes of a lane whose standing is "ready". */
  nextPiece(lane: Lane, mostBytes: number): { parcel: OutgoingParcel; bytes: number } {
    const haul = this.#hauls.get(lane);
    assert(haul?.reader?.isReady, "took a piece of a body that is not ready");
    const piece = haul.reader.take(mostBytes);
    this.#hauls.delete(lane);
    this.#hauls.set(lane, haul);
    return { parcel: { haul: { id: haul.id, piece: writePiece(piece) } }, bytes: piece.length };
  }

  /** The message of a lane whose standing is "settled" has been taken. Returns the refusal, if there was one. */
  finish(lane: Lane): HopmqError | undefined {
    const outcome = this.#hauls.get(lane)?.outcome;
    this.#end(lane);
    return outcome === "across" ? undefined : outcome;
  }

  hear({ haul: id, offset, whole, refusal }: Grant): void {
    // It may have crossed with a withdrawal.
    const haul = [...this.#hauls.values()].find((each) => each.id === id);
    if (!haul) return;
    const offer = (): void => this.#offer(haul.lane);
    if (refusal || whole) {
      haul.outcome = refusal ? readFailure(refusal) : "across";
      return offer();
    }
    demand(!haul.reader && offset < haul.body.bytes, "a body is granted twice, or beyond its end");
    haul.reader = new ChunkReader(this.#host.committer, haul.body, readNumber(offset), offer);
  }

  stop(): void {
    this.#cancelReview?.();
  }

  #ask({ lane, entry }: Consignment, body: LargeBody): undefined {
    this.#withdraw(lane);
    if (this.#hauls.size === MAX_HAULS) return void this.#crowdedOut.add(lane);
    const id = this.#nextId++;
    this.#hauls.set(lane, { id, lane, entry, body, askedAt: this.#clock.now() });
    this.#notify({ haul: { id, ask: writeLargeBody(body) } });
    this.#reviewLater();
    return undefined;
  }

  #reviewLater(): void {
    this.#cancelReview ??= this.#clock.after(REVIEW_MS, () => {
      this.#cancelReview = undefined;
      for (const lane of this.#hauls.keys()) {
        if (this.isHauling(lane) && this.#queue.lane(lane.target, lane.priority) === lane) continue;
        this.#withdraw(lane);
        // The lane has stood aside for a message that is gone, and no grant will come to bring it back.
        this.#offer(lane);
      }
      if (this.#hauls.size > 0) this.#reviewLater();
    });
  }

  #withdraw(lane: Lane): void {
    const haul = this.#hauls.get(lane);
    if (!haul) return;
    this.#notify({ haul: { id: haul.id, withdrawn: true } });
    this.#end(lane);
  }

  #end(lane: Lane): void {
    this.#hauls.delete(lane);
    for (const waiting of this.#crowdedOut) this.#offer(waiting);
    this.#crowdedOut.clear();
  }

  #notify(notice: OutgoingParcel): void {
    this.#notices.push(notice);
    this.#wake();
  }

  #offer({ target, priority }: Lane): void {
    const outbound = this.#queue.outbound(target, priority);
    if (outbound) this.#queue.offer(outbound);
  }
}
