import assert from "node:assert";
import { create, ScalarType, toBinary } from "@bufbuild/protobuf";
import type { DescField, DescMessage, DescOneof, MessageInitShape } from "@bufbuild/protobuf";
import { WireType } from "@bufbuild/protobuf/wire";
import { ReverseWriter } from "./reverse-writer.js";

type Fields = Record<string, unknown>;
type Write = (value: unknown) => void;

/** Writes one value without its tag. Returns false, having written nothing, if the library has to deal with it. */
type WriteValue = (value: unknown) => boolean;

/** `FeatureSet.FieldPresence.IMPLICIT`: such a field is left out while it has its default. */
const IMPLICIT = 2;

const out = new ReverseWriter();
const writers = new Map<DescMessage, Write>();

/**
 * What `toBinary(schema, create(schema, message))` gives, in a quarter of the time. That would build the message a second
 * time, allocate twice for each call, and move a block at each level of nesting.
 *
 * Only the kinds of field that every bundle has are written here. The rest, and any value that is out of range, go to the library.
 */
export function encode<Desc extends DescMessage>(
  schema: Desc,
  message: MessageInitShape<Desc>,
  allocate = (bytes: number): Buffer => Buffer.allocUnsafe(bytes),
): Uint8Array {
  assert(out.length === 0, "a getter of the message that is being encoded has encoded another");
  try {
    writerOf(schema)(message);
    return out.finish(allocate);
  } finally {
    out.clear();
  }
}

function writerOf(schema: DescMessage): Write {
  const known = writers.get(schema);
  if (known) return known;
  const members = schema.members
    .toSorted((a, b) => numberOf(b) - numberOf(a))
    .map((member) => ({ name: member.localName, write: memberWriter(member) }));
  const writer: Write = (message) => {
    const fields = message as Fields;
    if (fields.$unknown) return writeByLibrary(schema, fields);
    for (const { name, write } of members) {
      const value = fields[name];
      if (value !== undefined && value !== null) write(value);
    }
  };
  writers.set(schema, writer);
  return writer;
}

function numberOf(member: DescField | DescOneof): number {
  return member.kind === "field" ? member.number : (member.fields[0]?.number ?? 0);
}

function memberWriter(member: DescField | DescOneof): Write {
  const byLibrary: Write = (value) => writeByLibrary(member.parent, { [member.localName]: value });
  if (member.kind === "oneof") return byLibrary;
  if (member.fieldKind === "map") return (map) => Object.keys(map as Fields).length > 0 && byLibrary(map);
  const [wireType, writeValue] = codingOf(member);
  const tag = member.number * 8 + wireType;
  if (member.fieldKind === "list") {
    return (value) => {
      const list = value as readonly unknown[];
      if (list.length > 0 && wireType !== WireType.LengthDelimited) return byLibrary(list);
      for (let index = list.length - 1; index >= 0; index--) {
        if (writeValue(list[index])) out.varint(tag);
        else byLibrary([list[index]]);
      }
    };
  }
  const omitsDefault = member.presence === IMPLICIT;
  return (value) => {
    if (omitsDefault && isDefault(value)) return;
    if (writeValue(value)) out.varint(tag);
    else byLibrary(value);
  };
}

function codingOf({ message, scalar }: DescField): [WireType, WriteValue] {
  if (message) {
    // Found on first use, since a message can contain its own kind.
    let write: Write | undefined;
    return delimited((value) => (write ??= writerOf(message))(value));
  }
  switch (scalar) {
    case ScalarType.STRING:
      return delimited((value) => out.text(value as string));
    case ScalarType.BYTES:
      return delimited((value) => out.bytes(value as Uint8Array));
    case ScalarType.BOOL:
    case ScalarType.UINT32:
      return [WireType.Varint, whole(2 ** 32 - 1, (value) => out.varint(value))];
    case ScalarType.UINT64:
      return [WireType.Varint, whole(Number.MAX_SAFE_INTEGER, (value) => out.varint(value))];
    case ScalarType.FIXED32:
      return [WireType.Bit32, whole(2 ** 32 - 1, (value) => out.fixed32(value))];
    default:
      return [WireType.Varint, () => false];
  }
}

function delimited(write: Write): [WireType, WriteValue] {
  const writeValue: WriteValue = (value) => {
    const before = out.length;
    write(value);
    out.varint(out.length - before);
    return true;
  };
  return [WireType.LengthDelimited, writeValue];
}

function whole(most: number, write: (value: number) => void): WriteValue {
  return (value) => {
    const number = Number(value);
    const isInRange = Number.isInteger(number) && number >= 0 && number <= most && !Object.is(number, -0);
    if (isInRange) write(number);
    return isInRange;
  };
}

function isDefault(value: unknown): boolean {
  if (value instanceof Uint8Array) return value.length === 0;
  return value === "" || value === 0n || value === false || Object.is(value, 0);
}

/** Encoded messages, one after the other, read as one that has the fields of all. */
function writeByLibrary(schema: DescMessage, fields: Fields): void {
  out.bytes(toBinary(schema, create(schema, fields)));
}
