import type { DescField, DescMessage, MessageShape } from "@bufbuild/protobuf";
import { isReflectList, isReflectMap, isReflectMessage, reflect } from "@bufbuild/protobuf/reflect";
import type { ReflectMessage } from "@bufbuild/protobuf/reflect";

/**
 * A message as JSON in the style of the rest of the API. Protobuf's own would have counts as strings, leave out those
 * that are 0, and write "up" as "LINK_STATE_UP".
 */
export function plain<Desc extends DescMessage>(schema: Desc, message: MessageShape<Desc>): object {
  return plainMessage(reflect(schema, message));
}

function plainMessage(message: ReflectMessage): object {
  const given = message.fields.filter((field) => message.isSet(field) || !mayBeAbsent(field));
  return Object.fromEntries(given.map((field) => [field.jsonName, plainValue(field, message.get(field))]));
}

function mayBeAbsent(field: DescField): boolean {
  return field.fieldKind === "message" || field.proto.proto3Optional || field.oneof !== undefined;
}

function plainValue(field: DescField, value: unknown): unknown {
  if (isReflectMessage(value)) return plainMessage(value);
  if (isReflectList(value)) return Array.from(value, (item) => plainValue(field, item));
  if (isReflectMap(value))
    return Object.fromEntries(Array.from(value, ([key, item]) => [key, plainValue(field, item)]));
  if (field.enum) return field.enum.value[value as number]?.localName.toLowerCase() ?? "unspecified";
  return typeof value === "bigint" ? Number(value) : value;
}
