/** How long a neighbour, or the disk, has to answer. All are asked at once, within what `--at` waits. */
export const EXAMINATION_MS = 5000;

/** How many syncs are timed. The middle one counts. */
export const SYNC_SAMPLES = 5;

/** Neighbours that are dialled, asked the time, or given a line of their own. A hub may have hundreds. */
export const MAX_NEIGHBOURS_EXAMINED = 32;
