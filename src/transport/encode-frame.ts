import { create, ScalarType, toBinary } from "@bufbuild/protobuf";
import type { DescField, DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { KiB } from "../model/units.js";

/** Below this, copying a field again costs less than setting it apart. */
const LARGE_BYTES = 8 * KiB;

type Fields = Record<string, unknown>;

/**
 * `toBinary`, but a block is copied once. On its own it would move the block at each level of nesting, and
 * leave three times its size as garbage. Fields may come in any order, so those that hold a block go last.
 */
export function encodeFrame<Desc extends DescMessage>(
  schema: Desc,
  message: MessageInitShape<Desc>,
): Uint8Array {
  if (!holdsLarge(schema, message)) return toBinary(schema, create(schema, message));
  return Buffer.concat(piecesOf(schema, message));
}

function piecesOf(schema: DescMessage, message: Fields): Uint8Array[] {
  const small: Fields = { ...message };
  // `create` fills in no defaults for what already has a type name.
  if (small.$typeName) small.$typeName = undefined;
  const pieces: Uint8Array[] = [];
  for (const field of schema.fields) {
    if (!isLarge(field, message)) continue;
    small[field.localName] = undefined;
    for (const value of valuesOf(field, message)) {
      const content = field.message ? piecesOf(field.message, value as Fields) : [value as Uint8Array];
      const length = content.reduce((sum, piece) => sum + piece.length, 0);
      pieces.push(new BinaryWriter().tag(field.number, WireType.LengthDelimited).uint32(length).finish());
      for (const piece of content) pieces.push(piece);
    }
  }
  return [toBinary(schema, create(schema, small)), ...pieces];
}

function holdsLarge(schema: DescMessage, message: Fields): boolean {
  return schema.fields.some((field) => isLarge(field, message));
}

function isLarge(field: DescField, message: Fields): boolean {
  if (field.fieldKind === "map" || message[field.localName] === undefined) return false;
  const nested = field.message;
  if (nested) return valuesOf(field, message).some((value) => holdsLarge(nested, value as Fields));
  return (
    field.scalar === ScalarType.BYTES &&
    valuesOf(field, message).some((value) => (value as Uint8Array).length >= LARGE_BYTES)
  );
}

function valuesOf(field: DescField, message: Fields): unknown[] {
  const value = message[field.localName];
  return field.fieldKind === "list" ? (value as unknown[]) : [value];
}
