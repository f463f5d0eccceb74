import { create, ScalarType, toBinary } from "@bufbuild/protobuf";
import type { DescField, DescMessage, MessageInitShape } from "@bufbuild/protobuf";
import { Dice } from "../simulation/dice.js";

/** The seeds to try: a few, or HOPMQ_FUZZ_SEEDS of them, from HOPMQ_FUZZ_FIRST on. */
export function seeds(few: number) {
  const { HOPMQ_FUZZ_SEEDS: count = few, HOPMQ_FUZZ_FIRST: first = 1 } = process.env;
  return Array.from({ length: Number(count) }, (_, index) => Number(first) + index);
}

const EDGES = [
  0n,
  10n,
  256n,
  1024n,
  65_536n,
  2n ** 24n,
  2n ** 31n,
  2n ** 32n,
  2n ** 52n,
  2n ** 53n,
  2n ** 64n,
];

const MAX_LIST_BYTES = 500_000;

const TEXTS = [
  ..."mq0 mq1 mq2 mq9 shared shared@mq1 shared@mq2 shared@mq1/4 dead-letters to_mq0 to_ tmp.1".split(" "),
  ..."* @ a@b@c ../x a/1 0.x 99999.x __proto__ constructor lost 1e3 %s 東京".split(" "),
  ..."| |\0|\u001b[2J|a\nb|\u202e|\ud800|e\u0301|\ufeffa".split("|"),
  ...[128, 129, 4096, 4097, 70_000].map((length) => "x".repeat(length)),
  "𝒜".repeat(128),
];

/** Makes hostile input from a seed. */
export class LoadedDice extends Dice {
  below(limit: number) {
    return Math.floor(this.random() * limit);
  }

  some<Item>(most: number, make: (index: number) => Item) {
    return Array.from({ length: 1 + this.below(most) }, (_, index) => make(index));
  }

  bytes(most: number) {
    return Uint8Array.from({ length: this.below(most + 1) }, () => this.below(256));
  }

  /** At or just beside a limit. */
  number(bits: 32 | 64) {
    return BigInt.asUintN(bits, this.pick(EDGES) + BigInt(this.below(4) - 2));
  }

  text() {
    return this.chance(0.8) ? this.pick(TEXTS) : this.pick(TEXTS) + this.pick(TEXTS);
  }

  /** Sorted, as the protocol wants them, and now and then reaching to a limit. */
  ranges() {
    let end = 0n;
    return this.some(4, () => {
      const start = end + BigInt(this.below(3));
      end = this.chance(0.1) ? this.number(64) : BigInt.asUintN(64, start + BigInt(1 + this.below(5)));
      return { start: BigInt.asUintN(64, start), end };
    });
  }

  /** The bytes with one flipped, cut short, with something put in, or replaced. */
  mangle(bytes: Uint8Array): Uint8Array {
    const at = this.below(bytes.length);
    return this.pick([
      () => bytes.map((byte, index) => (index === at ? byte ^ (1 << this.below(8)) : byte)),
      () => bytes.slice(0, at),
      () => Buffer.concat([bytes.subarray(0, at), this.bytes(8), bytes.subarray(at)]),
      () => this.bytes(64),
    ])();
  }

  /** Gives each field, at any depth, these odds of a hostile value. It follows the schema, so new fields join in. */
  distort<Desc extends DescMessage>(schema: Desc, init: MessageInitShape<Desc>, odds: number) {
    const message = create(schema, { ...init });
    const values = message as Record<string, unknown>;
    for (const field of schema.fields) {
      const { localName: name, message: nested } = field;
      const deeper = (value: unknown) => this.distort(nested!, value as never, odds);
      if (field.fieldKind === "map") continue;
      if (this.chance(odds)) values[name] = this.#hostile(field, values[name]);
      else if (nested && Array.isArray(values[name])) values[name] = values[name].map(deeper);
      else if (nested && values[name]) values[name] = deeper(values[name]);
    }
    return message;
  }

  /** Mostly the message as it is, since a stream has to live for a while to get anywhere. */
  encode<Desc extends DescMessage>(schema: Desc, init: MessageInitShape<Desc>) {
    const bytes = toBinary(schema, this.distort(schema, init, this.pick([0, 0, 0, 0.02, 0.1])));
    return this.chance(0.04) ? this.mangle(bytes) : bytes;
  }

  #hostile(field: DescField, was: unknown): unknown {
    if (field.fieldKind !== "list") return field.message && this.chance(0.5) ? undefined : this.#one(field);
    const items = [...(was as unknown[])];
    const length = this.pick([0, 1, 2, 31, 32, 254, 255, 256, 257]);
    if (items.length === 0) items.push(this.#one(field));
    // Long lists of long lists of long texts would come to gigabytes.
    const sizes = items.map((item) => (field.message ? toBinary(field.message, item as never).length : 1));
    const most = Math.ceil(MAX_LIST_BYTES / Math.max(1, ...sizes));
    return Array.from({ length: Math.min(length, most) }, (_, index) => items[index % items.length]);
  }

  #one({ message, scalar, enum: choices }: DescField): unknown {
    if (choices) return Number(BigInt.asIntN(32, this.number(32)));
    if (message) return this.distort(message, {}, 0.3);
    if (scalar === ScalarType.STRING) return this.text();
    if (scalar === ScalarType.BYTES) return this.bytes(40);
    if (scalar === ScalarType.BOOL) return this.chance(0.5);
    return scalar === ScalarType.UINT64 ? this.number(64) : Number(this.number(32));
  }
}
