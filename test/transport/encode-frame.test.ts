import { create, equals, fromBinary, toBinary } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BlockSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { FrameSchema } from "../../src/gen/hopmq/v1/link_pb.js";
import { ReceiveResponseSchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { encodeFrame } from "../../src/transport/encode-frame.js";

// The lengths straddle the size at which a field is set apart, and that at which its length takes three bytes.
const bytes = fc
  .tuple(fc.constantFrom(0, 1, 8191, 8192, 16_383, 16_384, 70_000), fc.nat(255))
  .map(([length, fill]) =>
    Object.assign(Buffer.alloc(length, fill), { [fc.toStringMethod]: () => `<${length} bytes>` }),
  );
const number = fc.bigInt(0n, 2n ** 52n);
const header = fc.record({ origin: fc.string(), firstId: number, path: fc.array(fc.string()) });
const some = <Model extends object>(model: { [Key in keyof Model]: fc.Arbitrary<Model[Key]> }) =>
  fc.record(model, { requiredKeys: [] });
const few = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { maxLength: 4 });

test.each([
  {
    schema: FrameSchema,
    messages: some({
      credit: number,
      cargo: some({ parcels: few(some({ serial: number, header, slice: bytes })) }),
      deflatedCargo: bytes,
    }),
  },
  {
    schema: ReceiveResponseSchema,
    messages: some({
      deliveries: few(some({ bundle: some({ header, block: bytes }), attempt: fc.nat() })),
      settled: number,
    }),
  },
  { schema: BlockSchema, messages: some({ bodies: few(bytes) }) },
])("a $schema.name reads back the same as from the stock encoder, and is as long", ({ schema, messages }) => {
  fc.assert(
    fc.property(messages as fc.Arbitrary<object>, fc.boolean(), (fields, created) => {
      const message = create(schema, fields);
      const frame = encodeFrame(schema, created ? message : fields);
      expect(equals(schema, fromBinary(schema, frame), message)).toBe(true);
      expect(frame.length).toBe(toBinary(schema, message).length);
    }),
    { seed: 1, numRuns: 100 },
  );
});
