import { fromBinary } from "@bufbuild/protobuf";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { MAX_FIELDS } from "./limits.js";

/** The least that a field takes: a tag, and a length or value. */
const MIN_FIELD_BYTES = 2;

/** Decodes bytes from outside. Two of them can stand for a whole object, so their fields are counted first. */
export function decode<Desc extends DescMessage>(
  schema: Desc,
  bytes: Uint8Array,
  maxFields = MAX_FIELDS,
): MessageShape<Desc> {
  if (bytes.length > maxFields * MIN_FIELD_BYTES && countFields(schema, bytes, maxFields) < 0) {
    throw new RangeError(`it has over ${maxFields} fields`);
  }
  return fromBinary(schema, bytes, { readUnknownFields: false });
}

/** Returns how many more fields are `allowed` after these. It stops once that is negative. */
function countFields(schema: DescMessage, bytes: Uint8Array, allowed: number): number {
  let left = allowed;
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len && left >= 0;) {
    left--;
    const [number, type] = reader.tag();
    const field = schema.fields.find((each) => each.number === number);
    const nested = field?.message;
    if (nested && type === WireType.LengthDelimited) left = countFields(nested, reader.bytes(), left);
    else if (nested) throw new RangeError(`its field ${number} has the wrong type`);
    else if (field?.fieldKind === "list" && field.packed && type === WireType.LengthDelimited)
      left -= countVarints(reader.bytes());
    else reader.skip(type, number);
  }
  return left;
}

/** A packed list is one field, but each of its bytes can stand for a number. */
function countVarints(packed: Uint8Array): number {
  let count = 0;
  for (const byte of packed) if (byte < 0x80) count++;
  return count;
}
