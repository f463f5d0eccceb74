import { MiB } from "../../model/units.js";

/** Local queues in one node's report. */
export const MAX_REPORTED_QUEUES = 20;

/** How long `status` waits for other nodes, and the longest that it or `trace` can be told to. */
export const DEFAULT_STATUS_WAIT_MS = 1500;
export const MAX_STATUS_WAIT_MS = 60_000;

/** Names and patterns in one request. Each is tried against every node. */
export const MAX_STATUS_PATTERNS = 1000;

/** These three keep an answer within the fields of one frame, even for the largest network. */
export const MAX_TROUBLES = 1000;
export const MAX_LISTED = 5000;
export const MAX_REPORT_FIELDS = 100_000;

/** Administrators for whom a node remembers the reports of the others. */
export const MAX_DESKS = 8;

/** Destinations that one trace sends probes to. At the longest route, their stations still fit a frame. */
export const MAX_TRAILS = 500;

/** What a leaf adds to an answer of many nodes: more than the longest extract of a logbook, and well within a frame. */
export const MAX_LEAF_ANSWER_BYTES = MiB;
export const MAX_LEAF_ANSWER_VALUES = 50_000;
