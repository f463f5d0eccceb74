import type { ErrorCode } from "../../src/model/errors.js";
import type { Inventory } from "./inventory.js";

/** One call of `send`, and all that applications saw of it. */
export interface Send {
  readonly serial: number;
  readonly sender: string;
  readonly origin: string;
  /** Where it should arrive. */
  readonly node: string;
  readonly queue: string;
  readonly priority: number;
  readonly bytes: number;
  /** Whether its client waits for an absent node for as long as it takes. */
  readonly patient: boolean;
  readonly sentAtMs: number;
  answer?: { readonly atMs: number; readonly id?: string; readonly refusal?: ErrorCode };
  readonly receipts: Receipt[];
}

/** One delivery to a consumer. */
export interface Receipt {
  /** Counts up over all deliveries of the run. */
  readonly turn: number;
  readonly node: string;
  readonly queue: string;
  readonly id: string;
  readonly attempt: number;
  readonly path: readonly string[];
  /** Why it is a dead letter. */
  readonly reason: ErrorCode | undefined;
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
  readonly sends: Send[] = [];
  readonly replacements: Replacement[] = [];
  /** The queues that an operator tried to purge, as `NAME@NODE`. */
  readonly purged = new Set<string>();
  rerouted = false;
  turns = 0;
}
