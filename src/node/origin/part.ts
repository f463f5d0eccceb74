import { HopmqError } from "../../model/errors.js";
import type { Range } from "../../model/ranges.js";
import type { Resolution } from "../../routing/addresses/resolve.js";
import type { Audience } from "../router/audience.js";
import type { Screening } from "../router/screening.js";

/** Consecutive messages that are to be one bundle. */
export interface Batch extends Range {
  readonly way: Resolution;
  readonly priority: number;
  readonly keepLatest: boolean;
  readonly audience: Audience | undefined;
  readonly screening: Screening | undefined;
  readonly pass: string | undefined;
  /** With this they have no legs, and become dead letters here. */
  readonly failure?: HopmqError;
}

/** Consecutive messages of a submission that go one way, or are refused for one reason. */
export type Part = Batch | (Range & { readonly way: HopmqError });

export function isBatch(part: Part): part is Batch {
  return !(part.way instanceof HopmqError);
}

/** A repeat is answered as such even if a new message would now be refused, but not to one who may not know. */
export function mayHearOfOriginal({ way }: Part): boolean {
  return !(way instanceof HopmqError && way.code === "ACCESS_DENIED");
}
