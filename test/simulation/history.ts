import type { ErrorCode } from "../../src/model/errors.js";
import { Consignments } from "./consignments.js";
import type { Inventory } from "./inventory.js";
import type { Facts, Reach, Want } from "./routing.js";
import { Timings } from "./timings.js";

/** One call of `send`, and all that applications saw of it. */
export interface Posting {
  readonly serial: number;
  readonly sender: string;
  readonly origin: string;
  readonly address: string;
  readonly priority: number;
  readonly bytes: number;
  /** Whether it was sent as a large message. */
  readonly chunked?: boolean;
  /** Whether its client waits for an absent node for as long as it takes. */
  readonly patient: boolean;
  readonly sentAtMs: number;
  answer?: {
    readonly atMs: number;
    readonly id?: string;
    readonly recipients?: number;
    readonly refusal?: ErrorCode;
  };
  readonly receipts: Receipt[];
}

export interface Place {
  readonly node: string;
  readonly queue: string;
}

/** A posting, and the one place where it should arrive. */
export interface Send extends Posting, Place {
  /** Which of several clients with the same name sent it. There is no order between them. */
  readonly colleague?: number;
}

/** A posting to any address but a single queue. */
export interface Publication extends Posting {
  readonly facts: Facts;
  readonly reach: Reach;
  /** Whether it was sent after the directories had agreed, when nothing changed any more. */
  readonly last: boolean;
  /** Whether, besides, no store and no link failed until it had arrived. */
  undisturbed: boolean;
}

/** A posting to a service, a name or both. The answer to a request is its reply. */
export interface Errand extends Posting {
  readonly request: boolean;
  readonly ttlMs: number | undefined;
  /** When responders began on it. */
  readonly begunAtMs: number[];
}

/** A posting to a queue whose consumers use every verdict. */
export interface Job extends Posting {
  readonly key: string | undefined;
  readonly colour: string;
  readonly tries: Try[];
}

/** One delivery of a job, and what its worker made of it. */
export interface Try {
  readonly receipt: Receipt;
  /** The colour that the worker selects, if it does. */
  readonly selected: string | undefined;
  readonly verdict: "ack" | "retry" | "dead-letter" | "invalid" | "hang";
  decidedAtMs?: number;
  confirmed: boolean;
}

/** The life of a subscription or a membership. A change of its filter begins another. */
export interface Tenure extends Want {
  /** For a watch, the host of its client. */
  readonly watcher?: string;
  readonly askedAtMs: number;
  granted?: Answer;
  /** When its node first said that every node knew of it. */
  learnedAtMs?: number;
  /** When its end was asked for, and the messages that other nodes held then. */
  ending?: { readonly atMs: number; readonly underway: ReadonlySet<number> };
  ended?: Answer;
}

interface Answer {
  readonly atMs: number;
  readonly changed: boolean;
}

/** One delivery to a consumer. */
export interface Receipt {
  /** Counts up over all deliveries of the run. */
  readonly turn: number;
  readonly atMs: number;
  readonly node: string;
  readonly queue: string;
  readonly id: string;
  readonly attempt: number;
  readonly path: readonly string[];
  /** Why it is a dead letter. */
  readonly reason: ErrorCode | undefined;
  readonly reasonText: string;
  /** Whether it had reached its node, or is a dead letter on the way there. */
  readonly leg: "ended" | "stopped";
  /** Whether its consumer has the queue to itself. */
  readonly alone: boolean;
  /** An acknowledgement that was "sent" may or may not have taken effect. */
  ack: "none" | "sent" | "confirmed";
}

/** A disk was wiped, or put back to a backup. */
export interface Replacement {
  readonly node: string;
  readonly atMs: number;
  /** When the backup was taken. Undefined for a wipe. */
  readonly backupAtMs: number | undefined;
  readonly before: Inventory;
  readonly after: Inventory;
  /** What the other disks held at that moment. */
  readonly elsewhere: readonly Inventory[];
}

/** What workloads and faults did and saw. The audits judge by this, and never by a node's memory. */
export class History {
  /** By serial. */
  readonly postings: Posting[] = [];
  readonly sends: Send[] = [];
  readonly publications: Publication[] = [];
  readonly tenures: Tenure[] = [];
  /** By serial. */
  readonly errands = new Map<number, Errand>();
  /** By serial. */
  readonly jobs = new Map<number, Job>();
  /** Those sent once the name had settled, and where it had. */
  readonly lastErrands = new Map<Errand, string>();
  /** What the nodes had when their directories agreed. */
  lastWants: readonly Want[] = [];
  readonly replacements: Replacement[] = [];
  readonly timings = new Timings();
  readonly consignments = new Consignments();
  /** The queues that an operator tried to purge, as `NAME@NODE`. */
  readonly purged = new Set<string>();
  /** The hosts at either end of a line that was cut or black-holed. */
  readonly harmed = new Set<string>();
  rerouted = false;
  /** Messages set out while the nodes were learning the network, over whichever links they learned of first. */
  learning = false;
  faults = 0;
  turns = 0;
}
