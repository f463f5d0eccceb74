import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Haul, Parcel, RejectionSchema } from "../gen/hopmq/v1/link_pb.js";
import type { Bundle } from "../model/bundle.js";
import type { Cancel } from "../model/clock.js";
import { demand } from "../model/errors.js";
import type { Void } from "../model/flow.js";
import { Lag } from "../model/lag.js";
import { Ranges } from "../model/ranges.js";
import { readSignal } from "../model/signal.js";
import type { Signal } from "../model/signal.js";
import { readNumber, writeFailure, writeRanges } from "../model/wire.js";
import type { Arrivals } from "./arrivals.js";
import type { DirectoryExchange } from "./directory/directory-exchange.js";
import type { EarlyCargo } from "./early-cargo.js";
import { costOf, costOfPiece, VOID_COST } from "./frames.js";
import type { OutgoingFrame } from "./frames.js";
import type { LinkHost } from "./host.js";
import type { IncomingBodies } from "./incoming-bodies.js";
import type { LeafGuard } from "./leaf-guard.js";
import { readCargoHeader, readCargoVoid } from "./read-cargo.js";

/** Keeps a frame of pauses well within the limits of a frame. */
const PAUSES_PER_FRAME = 4096;
const REJECTIONS_PER_FRAME = 256;

type Rejection = MessageInitShape<typeof RejectionSchema>;

/** The receiving half of a session: hands parcels to the intake, and tells the neighbour what it may send. */
export class Receiver {
  readonly #host: LinkHost;
  readonly #arrivals: Arrivals;
  readonly #directory: DirectoryExchange;
  readonly #bodies: IncomingBodies;
  readonly #guard: LeafGuard | undefined;
  readonly #early: EarlyCargo;
  readonly #lag: Lag;
  readonly #wake: () => void;
  readonly #stopWatching: Cancel;
  /** Changes that the neighbour has not been told. A lifted pause has no reason. */
  readonly #pauses: Map<string, string | undefined>;
  readonly #rejections: Rejection[] = [];
  #acknowledgements = new Ranges();
  #state: "settling" | "settled" | "resumed" = "settling";
  #frames = 0;
  #framesTold = 0;
  #begunCost = 0;
  #uncommittedCost = 0;
  #credit = 0;
  #highestCredit = 0;

  /** `wake` is called whenever there is something to tell the neighbour. */
  constructor(
    host: LinkHost,
    arrivals: Arrivals,
    directory: DirectoryExchange,
    bodies: IncomingBodies,
    guard: LeafGuard | undefined,
    early: EarlyCargo,
    wake: () => void,
  ) {
    this.#host = host;
    this.#arrivals = arrivals;
    this.#directory = directory;
    this.#bodies = bodies;
    this.#guard = guard;
    this.#early = early;
    this.#lag = new Lag(host.scope.clock);
    this.#wake = wake;
    this.#pauses = new Map(host.pauses);
    this.#stopWatching = host.pauses.onChange((lane, reason) => this.setPause(lane, reason));
    // What the last session brought may still be on its way to the disk.
    host.afterIntake(() => {
      this.#state = "settled";
      wake();
    });
  }

  /** With no reason, lifts the pause. */
  setPause(lane: string, reason: string | undefined): void {
    this.#pauses.set(lane, reason);
    this.#wake();
  }

  /** Takes the cargo of one frame. */
  receive(parcels: readonly Parcel[]): void {
    this.#frames++;
    let awaitsCommit = false;
    for (const parcel of parcels) {
      const serial = readNumber(parcel.serial);
      if (parcel.news) this.#directory.receive(parcel.news);
      if (parcel.haul) this.#haul(parcel.haul);
      if (parcel.signal) this.#signal(readSignal(parcel.signal));
      const cargo = parcel.news || parcel.haul || parcel.signal ? undefined : this.#unpack(serial, parcel);
      if (cargo) this.#takeIn(serial, cargo);
      awaitsCommit = cargo !== undefined || parcel.haul !== undefined;
    }
    // Otherwise the receipt goes after the commit. So a large body comes no faster than it is stored, and leaves
    // the commits short for whatever is urgent.
    if (!awaitsCommit) this.#wake();
  }

  /** What the neighbour has not yet been told, if anything. */
  news(): OutgoingFrame | undefined {
    if (this.#state === "settling") return undefined;
    const news: OutgoingFrame = {};
    if (this.#state === "settled") news.resume = this.#arrivals.resume;
    this.#state = "resumed";
    if (this.#acknowledgements.size > 0) {
      news.committed = writeRanges(this.#acknowledgements);
      this.#acknowledgements = new Ranges();
    }
    if (this.#rejections.length > 0) news.rejections = this.#takeRejections();
    if (this.#frames > this.#framesTold) news.received = BigInt((this.#framesTold = this.#frames));
    const grants = this.#bodies.takeGrants();
    if (grants.length > 0) news.grants = grants;
    if (this.#pauses.size > 0) news.pauses = this.#takePauses();
    // Credit never goes ahead of a pause, or it would be spent on the lane that is to be held back.
    if (this.#pauses.size > 0) this.#wake();
    else if (this.#directory.restored && this.#reviseCredit()) news.credit = BigInt(this.#credit);
    return Object.keys(news).length > 0 ? news : undefined;
  }

  stop(): void {
    this.#stopWatching();
    this.#bodies.stop();
    this.#early.stop();
  }

  #signal(signal: Signal | undefined): void {
    const mayPass = (node: string): boolean => this.#guard?.speaksFor(node, "a signal") ?? true;
    if (signal && [signal.from, ...signal.way].every(mayPass)) this.#host.signals.receive(signal);
  }

  #haul(haul: Haul): void {
    const cost = haul.piece ? costOfPiece(haul.piece.bytes.length) : 0;
    if (cost > 0) this.#spend(cost);
    this.#bodies.receive(haul);
    this.#uncommittedCost += cost;
    this.#host.committer.afterCommit(() => {
      this.#uncommittedCost -= cost;
      this.#wake();
    });
  }

  #unpack(serial: number, parcel: Parcel): Bundle | Void | undefined {
    if (parcel.void) {
      this.#spend(VOID_COST);
      return readCargoVoid(parcel.void);
    }
    if (!parcel.header) return this.#arrivals.extend(serial, parcel.slice);
    const header = readCargoHeader(parcel.header, this.#lag.sentAt(parcel.postmark));
    this.#spend(costOf(header));
    return this.#arrivals.begin(serial, header, parcel.slice);
  }

  #spend(cost: number): void {
    // A credit that was lowered may have crossed with cargo sent under the earlier one.
    demand(this.#begunCost < this.#highestCredit, "it sent beyond its credit");
    this.#begunCost += cost;
  }

  #takeIn(serial: number, cargo: Bundle | Void): void {
    const cost = "block" in cargo ? costOf(cargo.header) : VOID_COST;
    this.#uncommittedCost += cost;
    // It keeps its part of the credit, which bounds what the neighbour has on the line.
    if (this.#early.leaves(cargo)) return this.#wake();
    const large = "block" in cargo && cargo.header.large;
    const staged = large && this.#bodies.collect(large);
    const ours = staged ? { ...cargo, header: { ...cargo.header, large: staged.body } } : cargo;
    const { taken, rejection } = this.#judge(ours);
    const answer = (): void => {
      if (staged) this.#host.staging.release(staged);
      this.#uncommittedCost -= cost;
      if (rejection) this.#rejections.push({ ...rejection, serial: BigInt(serial) });
      else {
        this.#arrivals.committed(serial);
        this.#acknowledgements.add(serial);
      }
      this.#wake();
    };
    // Either answer lets the neighbour delete its copy, so ours must be on disk first.
    if (taken) this.#host.takeIn(taken, answer);
    else this.#host.afterIntake(answer);
  }

  /** What is refused of a bundle stays with the leaf. A void has no messages to lose, and is only acknowledged. */
  #judge(cargo: Bundle | Void): { taken?: Bundle | Void; rejection?: Rejection } {
    const guard = this.#guard;
    if (!guard) return { taken: cargo };
    if (!("block" in cargo)) return guard.speaksFor(cargo.flow.origin, "a void") ? { taken: cargo } : {};
    const rebuff = guard.rebuff(cargo);
    if (!rebuff) return { taken: cargo };
    const reason = writeFailure(rebuff.reason);
    const nodes = new Set(rebuff.legs.map(({ node }) => node));
    const legs = cargo.header.legs.filter(({ node }) => !nodes.has(node));
    if (legs.length === 0) return { rejection: { reason } };
    return {
      taken: { ...cargo, header: { ...cargo.header, legs } },
      rejection: { reason, nodes: [...nodes] },
    };
  }

  /** One that names nodes may be as large as a header, so it is the last of its frame. */
  #takeRejections(): Rejection[] {
    const first = this.#rejections.slice(0, REJECTIONS_PER_FRAME);
    const large = first.findIndex(({ nodes }) => nodes !== undefined);
    const taken = this.#rejections.splice(0, large === -1 ? first.length : large + 1);
    if (this.#rejections.length > 0) this.#wake();
    return taken;
  }

  #takePauses(): OutgoingFrame["pauses"] {
    const paused: { lane: string; reason: string }[] = [];
    const resumed: string[] = [];
    for (const [lane, reason] of this.#pauses) {
      if (paused.length + resumed.length === PAUSES_PER_FRAME) break;
      this.#pauses.delete(lane);
      if (reason === undefined) resumed.push(lane);
      else paused.push({ lane, reason });
    }
    return { paused, resumed };
  }

  /** Whether it has changed. An unfinished bundle does not count against it, so an urgent one can pass. */
  #reviseCredit(): boolean {
    const before = this.#credit;
    this.#credit = Math.max(0, this.#begunCost - this.#uncommittedCost + this.#host.creditBytes());
    this.#highestCredit = Math.max(this.#highestCredit, this.#credit);
    return this.#credit !== before;
  }
}
