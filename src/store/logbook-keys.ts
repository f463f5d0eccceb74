import { sortable } from "./keys.js";

/** LogbookPage */
export const LOGBOOK_PAGES = "n/";
/** LogbookRecord */
export const LOGBOOK_KEY = "m/logbook";

export function logbookPageKey(page: number): string {
  return LOGBOOK_PAGES + sortable(page);
}
