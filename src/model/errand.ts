import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Signal as WireSignal, SignalSchema } from "../gen/hopmq/v1/confirmation_pb.js";
import { demand } from "./errors.js";
import type { HopmqError } from "./errors.js";
import { MAX_ERRAND_BYTES, PART_BYTES } from "./limits.js";
import { isName } from "./names.js";
import { readProbe, readSighting, writeSighting } from "./probe.js";
import type { Probe, Sighting } from "./probe.js";
import { readFailure, writeFailure } from "./wire.js";

// errand.proto describes each of these.

export interface Part {
  readonly kind: "part";
  readonly id: string;
  readonly ofAnswer: boolean;
  readonly total: number;
  readonly offset: number;
  readonly bytes: Uint8Array;
}

export interface Pull {
  readonly kind: "pull";
  readonly id: string;
  readonly ofAnswer: boolean;
  readonly offset: number;
}

export interface Setback {
  readonly kind: "setback";
  readonly id: string;
  readonly failure: HopmqError;
  readonly neighbour: string;
}

export type CallWord = Part | Pull | Setback;

/** What nodes say to each other on behalf of an operator. */
export type ErrandWord = CallWord | Probe | Sighting;

const KINDS: readonly string[] = [
  "part",
  "pull",
  "setback",
  "probe",
  "sighting",
] satisfies ErrandWord["kind"][];

export function isErrandWord(word: { readonly kind: string }): word is ErrandWord {
  return KINDS.includes(word.kind);
}

export function readErrandWord({ case: kind, value }: WireSignal["body"]): ErrandWord | undefined {
  switch (kind) {
    case "part": {
      const { id, ofAnswer, total, offset, bytes } = value;
      const fits = total <= MAX_ERRAND_BYTES && bytes.length === Math.min(PART_BYTES, total - offset);
      demand(fits, "a part of a call has the wrong size");
      // A view would keep its whole frame in memory.
      return { kind, id, ofAnswer, total, offset, bytes: Uint8Array.from(bytes) };
    }
    case "pull":
      return { kind, id: value.id, ofAnswer: value.ofAnswer, offset: value.offset };
    case "setback":
      demand(value.failure !== undefined, "a setback gives no reason");
      demand(value.neighbour === "" || isName(value.neighbour), "a setback's neighbour has no name");
      return { kind, id: value.id, failure: readFailure(value.failure), neighbour: value.neighbour };
    case "probe":
      return readProbe(value);
    case "sighting":
      return readSighting(value);
    default:
      return undefined;
  }
}

export function writeErrandWord(word: ErrandWord): MessageInitShape<typeof SignalSchema>["body"] {
  switch (word.kind) {
    case "part":
      return { case: word.kind, value: word };
    case "pull":
      return { case: word.kind, value: word };
    case "setback":
      return { case: word.kind, value: { ...word, failure: writeFailure(word.failure) } };
    case "probe":
      return { case: word.kind, value: word };
    case "sighting":
      return { case: word.kind, value: writeSighting(word) };
  }
}
