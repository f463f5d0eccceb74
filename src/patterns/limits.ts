import { MiB } from "../model/units.js";

/** The states of one step are spread over this many messages. It is part of what is stored, and can never change. */
export const PAGES = 64;

/** Half of what a transaction holds, so that a step can always send on all that it has kept. */
export const MAX_PAGE_BYTES = 8 * MiB;

/** A group leaves in one transaction, and this is half of what that can send. */
export const MAX_GROUP_ITEMS = 5000;

export const MAX_KEY_LENGTH = 1024;
