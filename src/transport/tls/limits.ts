import { MiB } from "../../model/units.js";

/** Connections that have not yet shown a good certificate. Each holds some tens of KiB. */
export const MAX_HANDSHAKES = 1024;

/** How long one may take over it. A handshake is one round trip, and this allows for several losses. */
export const MAX_TLS_HANDSHAKE_MS = 10_000;

/** Handshakes begun in a second that do not succeed. At this rate a full lobby is through in half of its time. */
export const MAX_HANDSHAKE_RATE = 200;

/** Certificates from a holder's to the root's, both included. */
export const MAX_CHAIN_LENGTH = 8;

/** Of one file of certificates, keys or revocations. It holds some 80,000 revocations. */
export const MAX_PEM_BYTES = 4 * MiB;

/** In one list. No file has room for more. */
export const MAX_REVOCATIONS = 200_000;

/** Lists that a node passes on. An authority needs one, since each that it makes overtakes the last. */
export const MAX_SHARED_LISTS = 64;

/** How long before a certificate expires the warnings begin. */
export const EXPIRY_WARNING_MS = 30 * 86_400_000;
