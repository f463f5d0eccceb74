import { KiB, MiB } from "../model/units.js";

/** The content of one section of a file, and all of it with a signature and certificates. */
export const SECTION_BYTES = 256 * KiB;
export const MAX_SECTION_BYTES = SECTION_BYTES + 64 * KiB;

/** Sections that one end of a stream may send ahead of what the other has dealt with. */
export const SECTIONS_IN_FLIGHT = 16;

/** The largest block with the largest header, or a node's record in the directory. */
export const MAX_FILE_ITEM_BYTES = 64 * MiB;

/** Files that one node is making at once, and files that it is taking in. */
export const MAX_FILE_STREAMS = 4;

/** Ranges of numbers in a receipt, which is whole in memory at both ends. */
export const MAX_RECEIPT_RANGES = 100_000;

/** How long an import waits for a full queue or disk to make room. */
export const IMPORT_PATIENCE_MS = 5000;
