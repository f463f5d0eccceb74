import type { MessageInitShape } from "@bufbuild/protobuf";
import { EntryRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { asDeadLetter, messageId, readHeader, writeHeader } from "../model/bundle.js";
import type { Header, Target } from "../model/bundle.js";
import { Ranges } from "../model/ranges.js";
import { readRanges, writeRanges } from "../model/wire.js";
import type { BlockHolder } from "../store/block-cache.js";
import { parseEntryKey } from "../store/keys.js";
import { decodeRecord } from "../store/record.js";

/** Why messages are dead letters. */
export interface Reason {
  readonly code: string;
  readonly message: string;
}

/** A bundle, or some of its messages, about to join a lane. */
export interface Arrival extends BlockHolder {
  readonly arrivedAtMs: number;
  /** The offsets of the bundle's messages that this entry holds. In a transmit queue, always all. */
  readonly offsets: Ranges;
  readonly deadLetter: Reason | undefined;
  /** For each offset, how often it has been delivered from other lanes. */
  readonly attempts?: Uint8Array;
  /** How many of those ended with a verdict. At any later ones, a consumer went away or fell silent. */
  readonly excused?: number;
  /** In a local queue: whether its leg has the numbers by which the ledger took it in. */
  readonly numbered?: boolean;
}

/** One bundle's place in one lane. */
export interface Entry extends Arrival {
  readonly position: number;
  shared: boolean;
  /** For each offset, how often it has been delivered. Empty until one has. */
  attempts: Uint8Array;
}

export const NO_ATTEMPTS = new Uint8Array(0);

/** The body bytes of `count` of a bundle's messages. Sizes are known only inside the block, so this is a share. */
export function bytesOf(header: Header, count: number): number {
  return Math.ceil((header.bodyBytes * count) / header.count);
}

export function allOffsets(header: Header): Ranges {
  return new Ranges([{ start: 0, end: header.count }]);
}

/** Messages that have left the queue for `target`, as dead letters. */
export function deadLetterOf(arrival: Arrival, target: Target, reason: Reason): Arrival {
  const { header, attempts, offsets } = arrival;
  // What was recalled for a service or a name has no leg, and was meant for that queue.
  const legs = header.legs.length > 0 ? header.legs : [{ ...target, first: 1 }];
  const excused = attempts?.[offsets.firstFrom(0) ?? 0] ?? 0;
  return { ...arrival, header: asDeadLetter({ ...header, legs }), deadLetter: reason, excused };
}

/** For a person who has to find out what they were. */
export function describeMessages({ origin, run, firstId, count, address }: Header): string {
  const first = messageId(origin, run, firstId);
  return `${count === 1 ? `message ${first}` : `messages ${first} to ${firstId + count - 1}`} for ${address}`;
}

export function writeEntry(entry: Entry): MessageInitShape<typeof EntryRecordSchema> {
  return {
    header: writeHeader(entry.header),
    block: BigInt(entry.block),
    shared: entry.shared,
    arrivedAtMs: BigInt(entry.arrivedAtMs),
    offsets: writeRanges(entry.offsets),
    attempts: entry.attempts,
    excused: entry.excused,
    numbered: entry.numbered,
    deadLetter: entry.deadLetter,
  };
}

/** Undefined if the value is missing or damaged. */
export function readEntry(key: string, value: Uint8Array | undefined): Entry | undefined {
  const record = value && decodeRecord(key, EntryRecordSchema, value);
  return (
    record && {
      header: readHeader(record.header),
      block: Number(record.block),
      shared: record.shared,
      arrivedAtMs: Number(record.arrivedAtMs),
      offsets: new Ranges(readRanges(record.offsets)),
      deadLetter: record.deadLetter && { code: record.deadLetter.code, message: record.deadLetter.message },
      position: parseEntryKey(key).position,
      attempts: new Uint8Array(record.attempts),
      excused: record.excused,
      numbered: record.numbered,
    }
  );
}
