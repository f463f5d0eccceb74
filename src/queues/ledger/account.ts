import type { MessageInitShape } from "@bufbuild/protobuf";
import type { LedgerRecord, LedgerRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { readPredecessor, writePredecessor } from "../../model/bundle.js";
import type { Predecessor } from "../../model/bundle.js";
import { Ranges, without } from "../../model/ranges.js";
import type { Range } from "../../model/ranges.js";
import { readRanges, writeRanges } from "../../model/wire.js";
import { reasonAmong } from "../tally.js";

/** A record is written with every commit of its flow, so of each reason it names only the latest. It counts them all. */
const MAX_VOIDED_RANGES = 64;

/** What the ledger knows of one flow. */
export interface Account {
  /** Those that have come, as messages or in a void. They are closed: whatever has one is a repeat. */
  readonly numbers: Ranges;
  /** Those, and the open numbers that are not waited for: dead letters on the way, and the `lost`. */
  accounted: Ranges | undefined;
  readonly lost: Ranges;
  /** By reason, those of the `numbers` that came in a void. */
  readonly voided: Map<string, { count: number; readonly numbers: Ranges }>;
  /** The last number that the origin has stated. */
  stated: number;
  predecessor: Predecessor | undefined;
}

export function readAccount(record: LedgerRecord | undefined): Account {
  return {
    numbers: new Ranges(readRanges(record?.numbers ?? [])),
    accounted: record?.accounted.length ? new Ranges(readRanges(record.accounted)) : undefined,
    lost: new Ranges(readRanges(record?.lost ?? [])),
    voided: new Map(
      record?.voided.map(({ reason, count, numbers }) => [
        reason,
        { count: Number(count), numbers: new Ranges(readRanges(numbers)) },
      ]),
    ),
    stated: Number(record?.stated ?? 0),
    predecessor: readPredecessor(record?.predecessor),
  };
}

export function writeAccount(account: Account): MessageInitShape<typeof LedgerRecordSchema> {
  const { accounted } = account;
  return {
    numbers: writeRanges(account.numbers),
    accounted: accounted && writeRanges(accounted),
    lost: writeRanges(account.lost),
    voided: Array.from(account.voided, ([reason, { count, numbers }]) => ({
      reason,
      count: BigInt(count),
      numbers: writeRanges(numbers),
    })),
    stated: BigInt(account.stated),
    predecessor: writePredecessor(account.predecessor),
  };
}

export function noteVoided({ voided }: Account, given: string, numbers: Iterable<Range>): void {
  const reason = reasonAmong(voided, given);
  const known = voided.get(reason) ?? { count: 0, numbers: new Ranges() };
  for (const { start, end } of numbers) {
    known.count += end - start;
    known.numbers.add(start, end);
    voided.set(reason, known);
  }
  known.numbers.keepHighest(MAX_VOIDED_RANGES);
}

/** How far the flow is known to go. */
export function lastOf({ numbers, accounted = numbers, stated }: Account): number {
  return Math.max(stated, accounted.end - 1);
}

/** The numbers that nothing is known of, but that they were given out. */
export function missingOf(account: Account): Ranges {
  return without([{ start: 1, end: lastOf(account) + 1 }], account.accounted ?? account.numbers);
}

export function deadLetteredOf({ numbers, accounted, lost }: Account): Ranges {
  return without(accounted ?? [], numbers, lost);
}
