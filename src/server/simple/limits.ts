import { MAX_CONSUMERS } from "../../model/limits.js";
import { MiB } from "../../model/units.js";

/** Callers for which the node has a client of its own open. The one that has rested longest makes room. */
export const MAX_AGENTS = 1024;

/** How long a send waits for the node to open its store again. */
export const AGENT_PATIENCE_MS = 10_000;

/** Receives that are waiting, and receipts that are open. Each is a consumer, and half are left for the library. */
export const MAX_RECEIPTS = MAX_CONSUMERS / 2;

/** The bodies behind open receipts, which are in memory. */
export const MAX_RECEIPT_BYTES = 256 * MiB;

/** Settled receipts that are remembered, so that a verdict whose answer was lost can be repeated. */
export const MAX_SETTLED_RECEIPTS = 10_000;

/** How long a receive or a request may wait. */
export const MAX_WAIT_MS = 3_600_000;

/** Requests that wait for their replies, those of callers that have hung up included. */
export const MAX_OPEN_REQUESTS = 4096;
