import { HopmqError } from "../model/errors.js";
import { MAX_NUMBER } from "../model/wire.js";
import { MAX_LEAF_ANSWER_BYTES, MAX_LEAF_ANSWER_VALUES } from "./status/limits.js";

/** The answers of many nodes are put into one, which a single leaf must not be able to spoil. Throws if it could. */
export function demandModest(leaf: string, answer: object, bytes: number): void {
  const values = [...valuesIn(answer)];
  const isModest =
    bytes <= MAX_LEAF_ANSWER_BYTES &&
    values.length <= MAX_LEAF_ANSWER_VALUES &&
    values.every((value) => typeof value !== "bigint" || Math.abs(Number(value)) <= MAX_NUMBER);
  if (!isModest)
    throw new HopmqError("PROTOCOL_ERROR", `The answer of ${leaf} is too long, or has impossible figures.`);
}

function* valuesIn(value: unknown): Iterable<unknown> {
  yield value;
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
  for (const inner of Object.values(value)) yield* valuesIn(inner);
}
