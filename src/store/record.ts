import { crc32 } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { encode } from "../model/encode.js";

/** LevelDB returns a flipped byte as if it were data, so each record ends in a checksum of its key and itself. */
const CHECKSUM_BYTES = 4;

export function encodeRecord<Desc extends DescMessage>(
  key: string,
  schema: Desc,
  record: MessageInitShape<Desc>,
): Uint8Array {
  return seal(key, encode(schema, record));
}

/** Bytes as a record. */
export function seal(key: string, encoded: Uint8Array): Uint8Array {
  const value = Buffer.allocUnsafe(encoded.length + CHECKSUM_BYTES);
  value.set(encoded);
  value.writeUInt32LE(checksum(key, encoded), encoded.length);
  return value;
}

/** Undefined if the value is damaged. */
export function decodeRecord<Desc extends DescMessage>(
  key: string,
  schema: Desc,
  value: Uint8Array,
): MessageShape<Desc> | undefined {
  const encoded = unseal(key, value);
  return encoded && fromBinary(schema, encoded);
}

/** Undefined if the value is damaged. */
export function unseal(key: string, value: Uint8Array): Uint8Array | undefined {
  return isRecord(key, value) ? value.subarray(0, -CHECKSUM_BYTES) : undefined;
}

/** Whether the value was written as a record under this key, and is undamaged. */
export function isRecord(key: string, value: Uint8Array): boolean {
  if (value.length < CHECKSUM_BYTES) return false;
  const encoded = value.subarray(0, -CHECKSUM_BYTES);
  const stored = new DataView(value.buffer, value.byteOffset).getUint32(encoded.length, true);
  return stored === checksum(key, encoded);
}

function checksum(key: string, encoded: Uint8Array): number {
  // zlib takes the missing memory of an empty array as a request for its initial value.
  return encoded.length === 0 ? crc32(key) : crc32(encoded, crc32(key));
}
