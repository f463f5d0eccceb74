import type { Frame, Pauses as PauseChanges, Rejection, Resume } from "../gen/hopmq/v1/link_pb.js";
import { headerBytes, writeHeader } from "../model/bundle.js";
import type { Header } from "../model/bundle.js";
import type { Cancel, Clock } from "../model/clock.js";
import { demand } from "../model/errors.js";
import { writeVoid } from "../model/flow.js";
import { postmarkOf } from "../model/lag.js";
import { MAX_NAME_LENGTH, MAX_PAUSES } from "../model/limits.js";
import { printable } from "../model/text.js";
import { readFailure, readNumber, readRanges } from "../model/wire.js";
import { Lane } from "../queues/lane.js";
import type { Consignment, TransmitQueue } from "../queues/transmit-queue.js";
import type { LinkSettings } from "../topology/topology.js";
import { Flight } from "./flight.js";
import { costOf, costOfPiece, VOID_COST, WHOLE_LINK } from "./frames.js";
import type { OutgoingParcel } from "./frames.js";
import type { LinkHost } from "./host.js";
import { OutgoingBodies } from "./outgoing-bodies.js";
import type { Shipment, Shipments } from "./shipments.js";

interface Unfinished {
  readonly shipment: Shipment;
  readonly priority: number;
  /** What is still to be sent of the block. */
  rest: Uint8Array;
  /** Until it has been sent. */
  header: Header | undefined;
}

/** Why waiting messages do not move, and since when. */
export interface HoldUp {
  readonly cause: "acknowledgement" | "credit";
  readonly since: number;
}

/** Two names, each of which may take two code units a character, a prefix such as "service:", and a priority. */
const MAX_LANE_LENGTH = 4 * MAX_NAME_LENGTH + 16;
const MAX_PAUSE_REASON_LENGTH = 400;

/** About what a void takes up in a frame, and each of its ranges. */
const VOID_BYTES = 96;
const RANGE_BYTES = 16;
/** The same for what is said about a large body. */
const NOTICE_BYTES = 64;

/** The sending half of a session: takes from the transmit queue as far as credit, pauses and the line allow. */
export class Sender {
  readonly #host: LinkHost;
  readonly #clock: Clock;
  readonly #queue: TransmitQueue;
  readonly #shipments: Shipments;
  readonly #flight: Flight;
  readonly #bodies: OutgoingBodies;
  readonly #wake: () => void;
  /** Each has a higher priority than the one before, which it has interrupted. */
  readonly #unfinished: Unfinished[] = [];
  #resumed = false;
  #credit = 0;
  #spent = 0;
  /** Of the frame that is being filled. */
  #cargoBytes = 0;
  #bulkBytes = 0;
  #progressAt: number;
  #starvedSince: number | undefined;
  #cancelPacing: Cancel | undefined;

  /** `wake` is called whenever there may be something to send. */
  constructor(
    host: LinkHost,
    link: LinkSettings,
    queue: TransmitQueue,
    shipments: Shipments,
    wake: () => void,
  ) {
    this.#host = host;
    this.#clock = host.scope.clock;
    this.#queue = queue;
    this.#shipments = shipments;
    this.#flight = new Flight(link.rateBytesPerSecond);
    this.#bodies = new OutgoingBodies(host, queue, this.#flight, wake);
    this.#wake = wake;
    this.#progressAt = this.#clock.now();
    queue.attach(wake);
  }

  get holdUp(): HoldUp | undefined {
    const unacknowledged = Math.max(this.#shipments.waitingSince ?? Infinity, this.#progressAt);
    const since = Math.min(unacknowledged, this.#flight.waitingSince ?? Infinity);
    if (since < Infinity) return { cause: "acknowledgement", since };
    if (this.#starvedSince === undefined || this.#queue.depth === 0) return undefined;
    return { cause: "credit", since: this.#starvedSince };
  }

  /** If the neighbour seems to have no room for a large message, the bytes of all that waits for it. */
  get blockedBytes(): number {
    return this.#bodies.blockedBytes;
  }

  /** Applies the parts of a frame that are meant for the sender. */
  hear({ resume, committed, received, pauses, credit, grants, rejections }: Frame): void {
    if (resume) this.#resume(resume);
    if (committed.length > 0) {
      this.#shipments.acknowledge(readRanges(committed));
      this.#progressAt = this.#clock.now();
    }
    this.#flight.received(readNumber(received), this.#clock.now());
    if (received > 0n) this.#bodies.carryOn();
    if (pauses) this.#applyPauses(pauses);
    if (credit !== undefined) this.#credit = readNumber(credit);
    for (const grant of grants) this.#bodies.hear(grant);
    for (const rejection of rejections) this.#bounce(rejection);
  }

  /** The most that a slice may hold, or 0 if the line takes no more cargo now. */
  room(): number {
    return this.#flight.hasRoom && !this.#isPaced() ? this.#flight.sliceBytes : 0;
  }

  /** The cargo of the next frame, if any may go now. Once it is sent, call `sent`. */
  nextCargo(sliceBytes: number): OutgoingParcel[] | undefined {
    if (this.#mayBegin) this.#starvedSince = undefined;
    else this.#starvedSince ??= this.#clock.now();
    if (this.#queue.paused.has(WHOLE_LINK)) return undefined;
    const parcels: OutgoingParcel[] = [];
    for (this.#cargoBytes = 0; this.#cargoBytes < sliceBytes / 2;) {
      const parcel = this.#nextNotice() ?? this.#nextVoid() ?? this.#nextSlice(sliceBytes);
      if (!parcel) break;
      parcels.push(parcel);
    }
    return parcels.length > 0 ? parcels : undefined;
  }

  sent(frameBytes: number): void {
    this.#flight.sent(frameBytes, this.#bulkBytes, this.#clock.now());
    this.#bulkBytes = 0;
  }

  stop(): void {
    this.#cancelPacing?.();
    this.#bodies.stop();
    this.#queue.detach();
  }

  get #mayBegin(): boolean {
    return this.#resumed && this.#spent < this.#credit;
  }

  #resume({ run, committed, partial }: Resume): void {
    demand(!this.#resumed, "a session was resumed twice");
    this.#resumed = true;
    if (run !== this.#host.run) return this.#shipments.resume([], new Map());
    const offsets = new Map(partial.map(({ serial, offset }) => [readNumber(serial), offset]));
    this.#shipments.resume(readRanges(committed), offsets);
  }

  #bounce({ serial, reason, nodes }: Rejection): void {
    demand(reason !== undefined, "a rejection gives no reason");
    const consignment = this.#shipments.rejected(readNumber(serial));
    if (!consignment) return;
    this.#progressAt = this.#clock.now();
    const refused = nodes.length > 0 ? nodes : consignment.entry.header.legs.map(({ node }) => node);
    this.#host.bounce({
      queue: this.#queue,
      consignment,
      nodes: new Set(refused),
      reason: readFailure(reason),
    });
  }

  #applyPauses({ paused, resumed }: PauseChanges): void {
    for (const { lane, reason } of paused) {
      const allowed = lane.length <= MAX_LANE_LENGTH && this.#queue.paused.size < MAX_PAUSES;
      demand(allowed, "a pause is too long, or there are too many");
      this.#queue.pause(lane, printable(reason.slice(0, MAX_PAUSE_REASON_LENGTH)));
    }
    for (const lane of resumed) this.#queue.resume(lane);
  }

  #isPaced(): boolean {
    const waitMs = this.#flight.pacedUntil - this.#clock.now();
    if (waitMs <= 0) return false;
    this.#cancelPacing ??= this.#clock.after(Math.ceil(waitMs), () => {
      this.#cancelPacing = undefined;
      this.#wake();
    });
    return true;
  }

  #nextNotice(): OutgoingParcel | undefined {
    const notice = this.#bodies.nextNotice();
    if (notice) this.#cargoBytes += NOTICE_BYTES;
    return notice;
  }

  #nextPiece(lane: Lane, sliceBytes: number): OutgoingParcel {
    const { parcel, bytes } = this.#bodies.nextPiece(lane, sliceBytes);
    this.#spent += costOfPiece(bytes);
    this.#cargoBytes += bytes;
    this.#bulkBytes += bytes;
    return parcel;
  }

  #nextVoid(): OutgoingParcel | undefined {
    const taken = this.#mayBegin ? this.#queue.voids.take() : undefined;
    if (!taken) return undefined;
    const shipment = this.#shipments.begin(taken);
    shipment.finishedAt = this.#clock.now();
    this.#spent += VOID_COST;
    this.#cargoBytes += VOID_BYTES + RANGE_BYTES * taken.numbers.length;
    return { serial: BigInt(shipment.serial), void: writeVoid(taken) };
  }

  #nextSlice(sliceBytes: number): OutgoingParcel | undefined {
    // An unfinished bundle gives way only to a higher priority.
    const floor = this.#unfinished.at(-1)?.priority ?? -1;
    const taken = this.#mayBegin ? this.#queue.take(floor, this.#bodies, this.#wake) : undefined;
    if (taken instanceof Lane) return this.#nextPiece(taken, sliceBytes);
    if (taken) this.#beginBundle(taken);
    const bundle = this.#unfinished.at(-1);
    if (!bundle) return undefined;
    const { shipment, header, rest } = bundle;
    this.#cargoBytes += Math.min(rest.length, sliceBytes) + (header ? headerBytes(header) : 0);
    bundle.header = undefined;
    bundle.rest = rest.subarray(sliceBytes);
    if (bundle.rest.length === 0) {
      shipment.finishedAt = this.#clock.now();
      this.#unfinished.pop();
    }
    return {
      serial: BigInt(shipment.serial),
      header: header && writeHeader(header, this.#clock.now()),
      postmark: header?.dueAt === undefined ? undefined : postmarkOf(this.#clock),
      slice: rest.subarray(0, sliceBytes),
    };
  }

  #beginBundle(taken: Consignment & { block: Uint8Array }): void {
    const { lane, entry, block } = taken;
    const refusal = entry.header.large && this.#bodies.finish(lane);
    if (refusal) {
      this.#host.turnBack({ header: entry.header, block }, refusal, () => this.#queue.giveUp(taken));
      return this.#wake();
    }
    const remainder = this.#shipments.remainderOf(taken);
    if (!remainder) this.#spent += costOf(entry.header);
    this.#unfinished.push({
      shipment: remainder?.shipment ?? this.#shipments.begin({ lane, entry }),
      priority: lane.priority,
      rest: block.subarray(remainder?.offset),
      header: remainder ? undefined : entry.header,
    });
  }
}
