import { fromBinary } from "@bufbuild/protobuf";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { MAX_FIELDS } from "./limits.js";

/** The least that a field takes: a tag, and a length or value. */
const MIN_FIELD_BYTES = 2;

/** Decodes bytes from outside. Two of them can stand for a whole object, so their fields are counted first. */
export function decode<Desc extends DescMessage>(schema: Desc, bytes: Uint8Array): MessageShape<Desc> {
  if (bytes.length > MAX_FIELDS * MIN_FIELD_BYTES) countFields(schema, bytes, 0);
  return fromBinary(schema, bytes, { readUnknownFields: false });
}

function countFields(schema: DescMessage, bytes: Uint8Array, before: number): number {
  let count = before;
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    if (++count > MAX_FIELDS) throw new RangeError(`it has over ${MAX_FIELDS} fields`);
    const [number, type] = reader.tag();
    const nested = schema.fields.find((field) => field.number === number)?.message;
    if (nested && type === WireType.LengthDelimited) count = countFields(nested, reader.bytes(), count);
    else if (nested) throw new RangeError(`its field ${number} has the wrong type`);
    else reader.skip(type, number);
  }
  return count;
}
