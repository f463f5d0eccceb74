import { OwedReportsRecordSchema, ReportRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { OwedReportsRecord, ReportRecord } from "../gen/hopmq/store/v1/records_pb.js";
import type { Header } from "../model/bundle.js";
import { timestamp } from "../model/clock.js";
import type { Clock } from "../model/clock.js";
import type { Range } from "../model/ranges.js";
import type { ReportEvent } from "../model/report.js";
import type { Committer } from "../store/committer.js";
import type { DamageLog } from "../store/damage-log.js";
import { OWED_REPORTS_KEY, reportKey } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";

/** The reports of one record become one bundle. */
const MESSAGES_PER_RECORD = 256;

/**
 * The delivery reports that this node owes, first in, first out. Each is noted in the commit of its event, and
 * struck off in the commit of its message, so there is exactly one. Noting reads nothing and is never refused,
 * so no event waits for its report.
 */
export class Reports {
  /** Called whenever one is noted. */
  noted: (() => void) | undefined;
  readonly #committer: Committer;
  readonly #clock: Clock;
  readonly #damage: DamageLog;
  #head: number;
  #tail: number;

  constructor(committer: Committer, clock: Clock, damage: DamageLog, record: OwedReportsRecord | undefined) {
    this.#committer = committer;
    this.#clock = clock;
    this.#damage = damage;
    this.#head = Number(record?.head ?? 0);
    this.#tail = Number(record?.tail ?? 0);
  }

  get isEmpty(): boolean {
    return this.#head === this.#tail;
  }

  /** Something has happened to these of a bundle's messages in `queue`. Does nothing unless they asked to hear of it. */
  note(event: ReportEvent, header: Header, offsets: Iterable<Range>, queue: string, reason = ""): void {
    const { report, origin, run, firstId, address, priority } = header;
    if (!report?.events.includes(event)) return;
    const { replyTo, correlationId } = report;
    const atMs = BigInt(timestamp(this.#clock));
    const pass = header.invitation?.pass;
    const shared = {
      event,
      origin,
      run,
      address,
      priority,
      replyTo,
      correlationId,
      queue,
      reason,
      atMs,
      pass,
    };
    for (const { start, end } of offsets) {
      for (let offset = start; offset < end; offset += MESSAGES_PER_RECORD) {
        const ids = { firstId: BigInt(firstId + offset), count: Math.min(MESSAGES_PER_RECORD, end - offset) };
        this.#committer.put(reportKey(this.#tail++), ReportRecordSchema, () => ({ ...shared, ...ids }));
      }
    }
    this.#save();
    this.noted?.();
  }

  /** Reads the oldest. One that is damaged is undefined, and has to be struck off like the others. */
  read(most: number, then: (records: (ReportRecord | undefined)[]) => void): void {
    const length = Math.min(most, this.#tail - this.#head);
    const keys = Array.from({ length }, (_, index) => reportKey(this.#head + index));
    this.#committer.read(keys, (values) => then(keys.map((key, index) => this.#decode(key, values[index]))));
  }

  strikeOldest(): void {
    this.#committer.delete(reportKey(this.#head++));
    this.#save();
  }

  #decode(key: string, value: Uint8Array | undefined): ReportRecord | undefined {
    const record = value && decodeRecord(key, ReportRecordSchema, value);
    if (value && !record) this.#damage.report(`The record ${key} is damaged, so its reports are not sent.`);
    return record;
  }

  #save(): void {
    this.#committer.put(OWED_REPORTS_KEY, OwedReportsRecordSchema, () => ({
      head: BigInt(this.#head),
      tail: BigInt(this.#tail),
    }));
  }
}
