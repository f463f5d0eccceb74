import { readdirSync } from "node:fs";
import { create, fromBinary, ScalarType, toBinary } from "@bufbuild/protobuf";
import type { DescField, DescFile, DescMessage } from "@bufbuild/protobuf";
import { nestedTypes } from "@bufbuild/protobuf/reflect";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BlockSchema, BundleHeaderSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { encode } from "../../src/model/encode.js";

const GENERATED = new URL("../../src/gen/", import.meta.url);
const modules = readdirSync(GENERATED, { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith("_pb.ts"))
  .map((name) => import(new URL(name, GENERATED).pathname));
const schemas = (await Promise.all(modules))
  .flatMap((module) => Object.values<{ kind?: string }>(module))
  .filter((value): value is DescFile => value.kind === "file")
  .flatMap((file) => [...nestedTypes(file)].filter((type) => type.kind === "message"));

// The lengths straddle the size at which bytes are set apart, and those at which a length takes another byte.
const bytes = fc
  .tuple(fc.constantFrom(0, 1, 127, 128, 255, 256, 16_383, 16_384), fc.nat(255))
  .map(([length, first]) => Buffer.alloc(length, Uint8Array.of(first, 1, 2)));
const text = fc.oneof(
  fc.string({ maxLength: 40, size: "max" }),
  fc.string({ unit: "binary" }),
  fc.constantFrom("\ud800", "é", "\u0100", "long".repeat(5000)),
);
const uint32 = fc.oneof(fc.nat(300), fc.integer({ min: 0, max: 2 ** 32 - 1 }));
const uint64 = fc
  .tuple(fc.bigInt(0n, 64n), fc.bigInt(0n, 2n))
  .map(([bits, less]) => BigInt.asUintN(64, 2n ** bits - less));
const SCALARS: Partial<Record<ScalarType, fc.Arbitrary<unknown>>> = {
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.BYTES]: bytes,
  [ScalarType.STRING]: text,
  [ScalarType.UINT32]: uint32,
  [ScalarType.FIXED32]: uint32,
  [ScalarType.UINT64]: fc.oneof(uint64, fc.bigInt(0n, 2n ** 53n)),
  [ScalarType.INT32]: fc.integer(),
  [ScalarType.SINT32]: fc.integer(),
  [ScalarType.SINT64]: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  [ScalarType.DOUBLE]: fc.double(),
};

function valueOf(field: DescField, depth: number): fc.Arbitrary<unknown> {
  if (field.message) return depth === 0 ? fc.constant({}) : messageOf(field.message, depth - 1);
  if (field.enum) return fc.constantFrom(...field.enum.values.map(({ number }) => number));
  return SCALARS[field.scalar!]!;
}

function messageOf(schema: DescMessage, depth: number): fc.Arbitrary<object> {
  const members = schema.members.map((member) => {
    if (member.kind === "oneof") {
      const cases = member.fields.map((field) =>
        fc.record({ case: fc.constant(field.localName), value: valueOf(field, depth) }),
      );
      return [member.localName, fc.oneof(...cases)];
    }
    const value = valueOf(member, depth);
    if (member.fieldKind === "list") return [member.localName, fc.array(value, { maxLength: 2 })];
    if (member.fieldKind !== "map") return [member.localName, value];
    return [member.localName, fc.dictionary(fc.constantFrom("a", "b"), value, { noNullPrototype: true })];
  });
  return fc.record(Object.fromEntries(members), { requiredKeys: [], noNullPrototype: true });
}

test("every kind of message has the very bytes that the library gives it", () => {
  expect(schemas.length).toBeGreaterThan(200);
  for (const schema of schemas) {
    for (const fields of fc.sample(messageOf(schema, 3), { seed: 1, numRuns: 20 })) {
      const message = create(schema, fields);
      const expected = toBinary(schema, message);
      expect(Buffer.compare(encode(schema, fields), expected), schema.typeName).toBe(0);
      expect(Buffer.compare(encode(schema, message), expected), schema.typeName).toBe(0);
    }
  }
});

test.each([1, 1000])(
  "a result with a body of %i bytes shares no memory with it, or with the next",
  (size) => {
    const body = Buffer.alloc(size, 1);
    const first = encode(BlockSchema, { bodies: [body] });
    const copy = Buffer.from(first);
    encode(BlockSchema, { bodies: [body.fill(2)] });
    expect(first).toEqual(copy);
  },
);

test("fields of a later version are kept", () => {
  const later = Buffer.concat([
    toBinary(BlockSchema, create(BlockSchema, { largeBytes: 7n })),
    Uint8Array.of(0x78, 1),
  ]);
  expect(encode(BlockSchema, fromBinary(BlockSchema, later))).toEqual(later);
});

test.each<object>([{ count: -0 }, { checksum: -0 }, { count: null }, { origin: null }, { path: null }])(
  "%o is left out, as it is by the library",
  (fields) => {
    expect(toBinary(BundleHeaderSchema, create(BundleHeaderSchema, fields))).toHaveLength(0);
    expect(encode(BundleHeaderSchema, fields)).toHaveLength(0);
  },
);

test.each([
  { count: -1 },
  { count: 1.5 },
  { count: 2 ** 32 },
  { checksum: NaN },
  { firstId: -1n },
  { firstId: 2n ** 64n },
])("%o is refused, and leaves nothing in the next message", (fields) => {
  expect(() => encode(BundleHeaderSchema, { ...fields, path: ["mq1"] })).toThrow(/cannot encode field/);
  expect(encode(BundleHeaderSchema, {})).toHaveLength(0);
});
