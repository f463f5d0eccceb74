import { MiB } from "../model/units.js";

/** The file of tokens. It holds some 35,000. */
export const MAX_TOKEN_FILE_BYTES = 4 * MiB;

/** The log takes so many lines a minute about each caller, and then one with the count of the rest. */
export const MAX_LOGGED_REFUSALS = 20;
export const MAX_LOGGED_ACTS = 1000;

/** Callers in one minute that have such a share to themselves. Any more have one between them. */
export const MAX_LOGGED_CALLERS = 50;

/** How long after its last request a consumer may still answer to a durable queue that it has no right to. */
export const INVITATION_MS = 86_400_000;

/** Pairs of a consumer and such a queue that a node remembers. The oldest is forgotten. */
export const MAX_INVITATIONS = 10_000;
