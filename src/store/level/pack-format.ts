/**
 * A pack is the length of its table, the table, and then some blocks. The table has two lengths and a key for each, and
 * a checksum. Under the key of any block LevelDB has a tag, and then either the block or a pointer into a pack.
 */
import { MiB } from "../../model/units.js";
import { PREFIX } from "../keys.js";
import { seal, unseal } from "../record.js";
import type { Pair } from "./database.js";

const TABLE_AT = 4;
/** Far more than any table takes. A damaged length must not have gigabytes read. */
const MAX_TABLE_BYTES = MiB;

const [INLINE, POINTER] = [Uint8Array.of(0), Uint8Array.of(1)];
const PACK_BYTES = 6;
const [PACK_AT, OFFSET_AT, LENGTH_AT, POINTER_BYTES] = [1, 7, 11, 15];
const ROW_HEAD_BYTES = 8;

/** In place of a block that is missing from its pack, or whose pointer is damaged. */
export const UNREADABLE = new Uint8Array();

/** Once a pack has shrunk, only its table has the true offset. The one in LevelDB is for when that is damaged. */
export interface Pointer {
  readonly key: string;
  readonly pack: number;
  readonly offset: number;
  readonly length: number;
}

/** The chunks of a large body count as blocks. */
export function isBlockKey(key: string): boolean {
  return key.startsWith(PREFIX.block);
}

/** What LevelDB has for a value that it holds itself. */
export function storeInline(key: string, value: Uint8Array): Uint8Array {
  return isBlockKey(key) ? Buffer.concat([INLINE, value]) : value;
}

export function storePointer({ key, pack, offset, length }: Pointer): Uint8Array {
  const bytes = Buffer.alloc(POINTER_BYTES, POINTER);
  bytes.writeUIntLE(pack, PACK_AT, PACK_BYTES);
  bytes.writeUInt32LE(offset, OFFSET_AT);
  bytes.writeUInt32LE(length, LENGTH_AT);
  return seal(key, bytes);
}

/** What LevelDB has under some keys, as values and pointers. */
export function parseAll(
  keys: readonly string[],
  stored: readonly (Uint8Array | undefined)[],
): (Uint8Array | Pointer | undefined)[] {
  return keys.map((key, index) => stored[index] && parseStored(key, stored[index]));
}

function parseStored(key: string, stored: Uint8Array): Uint8Array | Pointer {
  if (!isBlockKey(key)) return stored;
  if (stored[0] === INLINE[0]) return stored.subarray(INLINE.length);
  if (unseal(key, stored)?.length !== POINTER_BYTES) return UNREADABLE;
  const bytes = Buffer.from(stored);
  const [offset, length] = [bytes.readUInt32LE(OFFSET_AT), bytes.readUInt32LE(LENGTH_AT)];
  return { key, pack: bytes.readUIntLE(PACK_AT, PACK_BYTES), offset, length };
}

export function isPointer(parsed: Uint8Array | Pointer | undefined): parsed is Pointer {
  return parsed !== undefined && !(parsed instanceof Uint8Array);
}

export function bytesOf(parts: readonly { readonly length: number }[]): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

/** What comes before the blocks. */
export function headOf(blocks: readonly Pair[]): Buffer {
  const rows = blocks.map(([key, { length }]) => {
    const row = Buffer.alloc(ROW_HEAD_BYTES + Buffer.byteLength(key));
    row.writeUInt32LE(row.write(key, ROW_HEAD_BYTES));
    row.writeUInt32LE(length, 4);
    return row;
  });
  const head = Buffer.concat([Buffer.alloc(TABLE_AT), seal("", Buffer.concat(rows))]);
  head.writeUInt32LE(head.length - TABLE_AT);
  return head;
}

/** How long the head of a pack is, given how the file begins. */
export function headBytesOf(start: Buffer): number {
  return start.length < TABLE_AT ? 0 : TABLE_AT + Math.min(start.readUInt32LE(), MAX_TABLE_BYTES);
}

/** Undefined if the table is damaged. */
export function pointersOf(pack: number, head: Buffer): Pointer[] | undefined {
  const table = head.subarray(TABLE_AT);
  const end = unseal("", table)?.length;
  if (!end) return undefined;
  const pointers: Pointer[] = [];
  for (let [at, offset] = [0, head.length]; at < end;) {
    const [keyAt, length] = [at + ROW_HEAD_BYTES, table.readUInt32LE(at + 4)];
    at = keyAt + table.readUInt32LE(at);
    pointers.push({ key: table.toString("utf8", keyAt, at), pack, offset, length });
    offset += length;
  }
  return pointers;
}
