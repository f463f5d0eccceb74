import { KiB, MiB } from "../../model/units.js";

/** Each may hold a small body, or one chunk of a large one. */
export const MAX_HTTP_CONNECTIONS = 4096;

/** Of those, the ones on which no caller has been let in yet. Anybody can make one. */
export const MAX_HTTP_STRANGERS = 512;

/** How long a connection may stay so. It is also how long any request may take over its headers. */
export const MAX_HTTP_GREETING_MS = 30_000;

/** Of a request's first line and headers. Each stranger may hold this much, and a message's own take 64 KiB. */
export const MAX_HTTP_HEADER_BYTES = 128 * KiB;
export const MAX_HTTP_HEADERS = 512;

/** Between the requests of a connection. Longer than the minute of common proxies, so that they hang up first. */
export const MAX_HTTP_IDLE_MS = 75_000;

/** How long a caller may send nothing of its body, or read nothing of its answer. */
export const MAX_HTTP_STALL_MS = 30_000;

/** A body may fall behind this many bytes a second by no more than that time. */
export const MIN_HTTP_RATE_BYTES = KiB;

/** The bodies of all requests that have not had their answers. */
export const MAX_HTTP_BODIES_BYTES = 256 * MiB;

/** Requests that a connection may send ahead. They are answered one at a time. */
export const MAX_HTTP_PIPELINED = 16;

/** How long the rest of a refused body is read and dropped, so that its sender gets to read the refusal. */
export const HTTP_LINGER_MS = 5000;

/** Transactions in one listing. */
export const MAX_HTTP_PREPARED = 10_000;

/** How long a node that is stopping waits for answers to leave. */
export const HTTP_FAREWELL_MS = 1000;

/** The JSON of an administrative call. It has room for the 10,000 ids of a selection. */
export const MAX_HTTP_ADMIN_BYTES = 2 * MiB;

/** Of each body, in a peek. */
export const MAX_HTTP_PEEKED_BYTES = 64 * KiB;

export const HISTORY_SAMPLE_MS = 10_000;
export const MAX_HISTORY_SAMPLES = 360;
export const MAX_HISTORY_QUEUES = 256;

/** Of local queues, and again of neighbours, that have series of their own in the metrics. */
export const MAX_METRIC_NAMES = 1000;
