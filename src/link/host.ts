import type { Bundle } from "../model/bundle.js";
import type { Cancel } from "../model/clock.js";
import type { HopmqError } from "../model/errors.js";
import type { Void } from "../model/flow.js";
import type { Log } from "../model/log.js";
import type { Random } from "../model/random.js";
import type { Scope } from "../model/scope.js";
import type { Pauses } from "../queues/pauses.js";
import type { Consignment, TransmitQueue } from "../queues/transmit-queue.js";
import type { Change } from "../routing/directory/binding-set.js";
import type { Committer } from "../store/committer.js";
import type { Staging } from "../store/staging.js";
import type { Network } from "../transport/network.js";
import type { Canvass } from "./directory/canvass.js";
import type { Hearsay } from "./directory/hearsay.js";
import type { Keepsake, Keepsakes } from "./directory/keepsakes.js";
import type { GuardHost } from "./leaf-guard.js";
import type { Records } from "./directory/records.js";
import type { Revoker } from "./directory/revocation-exchange.js";
import type { Signals } from "./signals/signals.js";
import type { Verdicts } from "./directory/verdicts.js";
import type { Versions } from "./versions.js";

/** A node's run-time bindings, as its neighbours keep them. */
export interface OwnBindings {
  /** The last change to them that is on disk and has been announced, if there is one. */
  readonly latest: Change | undefined;
  hasSeen(change: Change): boolean;
  encode(): Uint8Array;
  /** `announced` is called once the record and the keepsake of this node include what came back. */
  adopt(keepsake: Keepsake, announced: () => void): void;
  /** `listener` is called when `latest` may have changed. */
  onKeepsake(listener: () => void): Cancel;
}

export interface DirectoryHost {
  readonly node: string;
  readonly records: Records;
  readonly hearsay: Hearsay;
  readonly canvass: Canvass;
  readonly keepsakes: Keepsakes;
  readonly bindings: OwnBindings;
  readonly verdicts: Verdicts;
}

/** What the node's disk can take. */
export interface Room {
  readonly roomForSends: number;
  /** Why a message of this size could not be held even if nothing else were, if that is so. */
  neverFits(bytes: number): HopmqError | undefined;
  /** Whether `bytes` may be taken beyond max_disk for now, since that lets `leavingBytes` leave. */
  mayBorrow(bytes: number, leavingBytes: number): boolean;
  /** Follows what has been stored. */
  review(): void;
}

/** A bundle that was sent, and of which the legs to these `nodes` were not taken. */
export interface Bounce {
  readonly queue: TransmitQueue;
  readonly consignment: Consignment;
  readonly nodes: ReadonlySet<string>;
  readonly reason: HopmqError;
}

/** What a link needs of the node that it belongs to. */
export interface LinkHost extends GuardHost {
  readonly run: string;
  readonly scope: Scope;
  readonly network: Network;
  readonly random: Random;
  readonly log: Log;
  readonly committer: Committer;
  readonly pauses: Pauses;
  readonly staging: Staging;
  readonly room: Room;
  readonly directory: DirectoryHost;
  readonly signals: Signals;
  readonly versions: Versions;
  /** Absent without TLS. */
  readonly revoker: Revoker | undefined;
  /** How much each neighbour may send beyond what is on disk here. */
  creditBytes(): number;
  /** Hands a parcel to the intake. `committed` is called once it is on disk. */
  takeIn(cargo: Bundle | Void, committed: () => void): void;
  /** Dead-letters a bundle of this node's that the neighbour will not take. The caller then removes its entry. */
  turnBack(bundle: Bundle, reason: HopmqError, committed: () => void): void;
  /** Dead-letters what the neighbour has rejected, and removes its entry. */
  bounce(bounce: Bounce): void;
  /** Runs `task` once all that was handed to the intake so far is on disk. */
  afterIntake(task: () => void): void;
}
