import { PreparedSerialsSchema, UndecidedRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { PreparedRecord } from "../gen/hopmq/store/v1/records_pb.js";
import { Ranges } from "../model/ranges.js";
import { writeRanges } from "../model/wire.js";
import { PREFIX, PREPARED_KEY, undecidedKey } from "../store/keys.js";
import { encodeRecord } from "../store/record.js";
import { pageOf, respondentOf } from "./undecided.js";

/** What follows from the records of prepared transactions, for a repair to write afresh. */
export class PreparedSurvey {
  /** By key. */
  readonly pages = new Map<string, { respondent: string; serials: Ranges }>();
  #head = Infinity;
  #tail = 0;

  count(key: string, record: PreparedRecord): void {
    const serial = parseInt(key.slice(PREFIX.prepared.length), 16);
    this.#head = Math.min(this.#head, serial);
    this.#tail = Math.max(this.#tail, serial + 1);
    if (record.block === undefined) return;
    const respondent = respondentOf(record);
    const pageKey = undecidedKey(respondent, pageOf(serial));
    const page = this.pages.get(pageKey) ?? { respondent, serials: new Ranges() };
    this.pages.set(pageKey, page);
    page.serials.add(serial);
  }

  *records(): Iterable<[key: string, value: Uint8Array]> {
    for (const [key, { respondent, serials }] of this.pages)
      yield [key, encodeRecord(key, UndecidedRecordSchema, { respondent, serials: writeRanges(serials) })];
    if (this.#tail === 0) return;
    const serials = { head: BigInt(this.#head), tail: BigInt(this.#tail) };
    yield [PREPARED_KEY, encodeRecord(PREPARED_KEY, PreparedSerialsSchema, serials)];
  }
}
