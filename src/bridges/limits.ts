import { MiB } from "../model/units.js";

export const MAX_BRIDGE_URL_LENGTH = 4096;
export const MAX_TEMPLATE_LENGTH = 1024;

/** A file with a password, a key or certificates. A system's whole list of authorities fits. */
export const MAX_SECRET_FILE_BYTES = MiB;

/** Messages of one source that are taken and not yet confirmed by the other side. MQTT and AMQP count them in 16 bits. */
export const MAX_BRIDGE_WINDOW = 65_535;
export const DEFAULT_BRIDGE_WINDOW = 1000;

/** Their bodies, in each direction, not counting the last. */
export const MAX_BRIDGE_HELD_BYTES = 64 * MiB;

export const MAX_WEBHOOK_CONCURRENCY = 1024;

/** The most that a webhook's `Retry-After` is obeyed for. */
export const MAX_RETRY_AFTER_MS = 3_600_000;

/** How long a bridge that is told to stop waits for confirmations. */
export const BRIDGE_STOP_MS = 5000;
