/**
 * Reads a LevelDB log, however damaged. A log is blocks of 32 KiB, which hold fragments. Each has a checksum, a length
 * and a type, and a run of them is one batch: a sequence number, a count, and that many puts and deletes.
 */
import { KiB } from "../../model/units.js";
import { Cursor, maskedChecksum } from "./table.js";
import type { Remains, Version } from "./table.js";

const BLOCK_BYTES = 32 * KiB;
const FRAGMENT_HEAD_BYTES = 7;
const BATCH_HEAD_BYTES = 12;
const [WHOLE, FIRST, MIDDLE, LAST] = [1, 2, 3, 4];
const [DELETE, PUT] = [0, 1];

/** A batch that the end of the file cuts off was never finished, and is left out. */
export function readLog(log: Buffer): Remains {
  const versions: Version[] = [];
  let flaws = 0;
  let batch: { fragments: Buffer[]; isIntact: boolean } | undefined;
  const finish = (isWhole: boolean): void => {
    if (!batch) return;
    const isTrusted = isWhole && batch.isIntact;
    if (!isTrusted) flaws++;
    for (const version of versionsOf(Buffer.concat(batch.fragments)))
      if (isTrusted || version.value) versions.push(version);
    batch = undefined;
  };
  for (let at = 0; at + FRAGMENT_HEAD_BYTES <= log.length;) {
    const blockEnd = at - (at % BLOCK_BYTES) + BLOCK_BYTES;
    const type = log.readUInt8(at + 6);
    const end = at + FRAGMENT_HEAD_BYTES + log.readUInt16LE(at + 4);
    if (end <= blockEnd && end > log.length) break;
    if (end > blockEnd || type < WHOLE || type > LAST) {
      // There is no telling where the next fragment begins, but every block begins with one.
      if (batch) finish(false);
      else if (log.subarray(at, blockEnd + FRAGMENT_HEAD_BYTES).some(Boolean)) flaws++;
      at = blockEnd;
      continue;
    }
    if (type === WHOLE || type === FIRST) {
      finish(false);
      batch = { fragments: [], isIntact: true };
    }
    batch?.fragments.push(log.subarray(at + FRAGMENT_HEAD_BYTES, end));
    if (batch) batch.isIntact &&= maskedChecksum(log.subarray(at + 6, end)) === log.readUInt32LE(at);
    if (type !== FIRST && type !== MIDDLE) finish(true);
    at = blockEnd - end < FRAGMENT_HEAD_BYTES ? blockEnd : end;
  }
  return { versions, flaws };
}

function* versionsOf(batch: Buffer): Generator<Version> {
  if (batch.length < BATCH_HEAD_BYTES) return;
  const cursor = new Cursor(batch.subarray(BATCH_HEAD_BYTES));
  const next = (): Buffer => cursor.take(cursor.number());
  for (let sequence = batch.readBigUInt64LE(); cursor.left > 0; sequence++) {
    const [kind] = cursor.take(1);
    if (kind !== PUT && kind !== DELETE) return;
    const version = { key: next(), sequence, value: kind === PUT ? next() : undefined };
    if (cursor.left >= 0) yield version;
  }
}
