import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { CargoSchema, FrameSchema } from "../gen/hopmq/v1/link_pb.js";
import type { Frame, Parcel, ParcelSchema } from "../gen/hopmq/v1/link_pb.js";
import { reachOf } from "../model/bundle.js";
import type { Header } from "../model/bundle.js";
import { decode } from "../model/decode.js";
import { encode } from "../model/encode.js";
import { demand } from "../model/errors.js";
import type { HopmqError } from "../model/errors.js";
import { MAX_FRAME_BYTES } from "../model/limits.js";
import type { Scope } from "../model/scope.js";
import { writeFailure } from "../model/wire.js";
import type { Pipe } from "../transport/network.js";
import { Stream } from "../transport/stream.js";

export type FrameStream = Stream<typeof FrameSchema, typeof FrameSchema>;
export type OutgoingFrame = Exclude<MessageInitShape<typeof FrameSchema>, Frame>;
export type OutgoingParcel = MessageInitShape<typeof ParcelSchema>;

/** What a void costs in credit. */
export const VOID_COST = 512;

/** What a bundle does. It follows the memory that one takes, header and all. */
export function costOf(header: Header): number {
  return header.blockBytes + 384 + 128 * reachOf(header).count;
}

/** What a piece of a large body does. */
export function costOfPiece(bytes: number): number {
  return bytes + 384;
}

/** The name in a pause that holds back everything. */
export const WHOLE_LINK = "*";

export function frameStream(pipe: Pipe, scope: Scope): FrameStream {
  return new Stream(pipe, FrameSchema, FrameSchema, scope);
}

/** A call's own status reaches only the dialler, so the reason goes in a frame. */
export function sayGoodbye(stream: FrameStream, reason: HopmqError): void {
  stream.send({ goodbye: writeFailure(reason) });
  stream.close(reason);
}

/** Compresses only if that makes the frame smaller. */
export function packCargo(parcels: OutgoingParcel[], compress: boolean): OutgoingFrame {
  if (compress) {
    const plain = encode(CargoSchema, { parcels });
    const deflatedCargo = deflateRawSync(plain);
    if (deflatedCargo.length < plain.length) return { deflatedCargo };
  }
  return { cargo: { parcels } };
}

/** Undefined if the frame has no cargo. */
export function unpackCargo({ cargo, deflatedCargo }: Frame): Parcel[] | undefined {
  if (deflatedCargo.length === 0) return cargo?.parcels;
  try {
    return decode(CargoSchema, inflateRawSync(deflatedCargo, { maxOutputLength: MAX_FRAME_BYTES })).parcels;
  } catch {
    demand(false, "compressed cargo is malformed, or too large");
  }
}
