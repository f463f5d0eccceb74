/**
 * A journal is a ring of records, one for each commit, with the remains of overwritten ones between them.
 *
 * A record is the journal's marker, a checksum, the commit's number and a length, and then that many bytes of changes.
 * A change is two lengths, a key and a value. The marker is random and secret, so no message can pose as a record.
 */
import { crc32 } from "node:zlib";
import type { Batch } from "../store.js";
import type { Change } from "./database.js";

export const MARKER_BYTES = 8;

const NUMBER_BYTES = 6;
const [CHECKSUM_AT, NUMBER_AT, LENGTH_AT, HEAD_BYTES] = [8, 12, 18, 22];
const CHANGE_HEAD_BYTES = 8;

/** In place of the length of a value. */
const DELETED = 0xffff_ffff;

export interface Commit {
  readonly number: number;
  /** If not, it is damaged or was never finished, and nothing in it can be trusted. */
  readonly isIntact: boolean;
  readonly changes: Buffer;
}

export function recordBytes(batch: Batch): number {
  let bytes = HEAD_BYTES;
  for (const [key, value] of batch)
    bytes += CHANGE_HEAD_BYTES + Buffer.byteLength(key) + (value?.length ?? 0);
  return bytes;
}

/** Returns the changes as they now lie in the ring. */
export function writeRecord(
  ring: Buffer,
  start: number,
  marker: Buffer,
  number: number,
  batch: Batch,
): Change[] {
  const changes: Change[] = [];
  let end = start + HEAD_BYTES;
  for (const [key, value] of batch) {
    const keyBytes = ring.write(key, end + CHANGE_HEAD_BYTES);
    ring.writeUInt32LE(keyBytes, end);
    ring.writeUInt32LE(value?.length ?? DELETED, end + 4);
    end += CHANGE_HEAD_BYTES + keyBytes;
    if (value) ring.set(value, end);
    changes.push([key, value && ring.subarray(end, (end += value.length))]);
  }
  ring.set(marker, start);
  ring.writeUIntLE(number, start + NUMBER_AT, NUMBER_BYTES);
  ring.writeUInt32LE(end - start - HEAD_BYTES, start + LENGTH_AT);
  ring.writeUInt32LE(checksum(ring, start, end), start + CHECKSUM_AT);
  return changes;
}

/** In the order of the file. Damage to one record costs no other. */
export function* readRecords(file: Buffer, marker: Buffer): Generator<Commit> {
  for (let start = file.indexOf(marker); start >= 0 && start + HEAD_BYTES <= file.length;) {
    const end = start + HEAD_BYTES + file.readUInt32LE(start + LENGTH_AT);
    const isIntact =
      end <= file.length && checksum(file, start, end) === file.readUInt32LE(start + CHECKSUM_AT);
    const next = file.indexOf(marker, isIntact ? end : start + MARKER_BYTES);
    const changes = file.subarray(start + HEAD_BYTES, next < 0 ? end : Math.min(end, next));
    yield { number: file.readUIntLE(start + NUMBER_AT, NUMBER_BYTES), isIntact, changes };
    start = next;
  }
}

/** Those of a damaged commit end where a length leads out of it. */
export function* changesOf({ changes }: Commit): Generator<[key: string, value: Buffer | undefined]> {
  for (let at = 0; at + CHANGE_HEAD_BYTES <= changes.length;) {
    const keyAt = at + CHANGE_HEAD_BYTES;
    const valueAt = keyAt + changes.readUInt32LE(at);
    const valueBytes = changes.readUInt32LE(at + 4);
    at = valueBytes === DELETED ? valueAt : valueAt + valueBytes;
    if (at > changes.length) return;
    const value = valueBytes === DELETED ? undefined : changes.subarray(valueAt, at);
    yield [changes.toString("utf8", keyAt, valueAt), value];
  }
}

/** It covers the place too, since a message may hold a copy of this very journal. */
function checksum(ring: Buffer, start: number, end: number): number {
  return crc32(ring.subarray(start + NUMBER_AT, end), start);
}
