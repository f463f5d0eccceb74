import { HopmqError } from "../model/errors.js";

/** The version of a store's files, keys and records. docs/compatibility.md says when it has to rise. */
export const STORE_FORMAT = 1;

/** To a release that does not know them, the records of a later one would look like damage, and be repaired away. */
export function demandKnownFormat(format: number, place: string): void {
  if (format <= STORE_FORMAT) return;
  throw new HopmqError(
    "STORE_FOREIGN",
    `${place} has store format ${format}, and this release reads format ${STORE_FORMAT}. ` +
      "Nothing was changed. Upgrade hopmq.",
  );
}
