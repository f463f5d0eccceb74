import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { LargeBodySchema, LargeBody as WireLargeBody } from "../gen/hopmq/v1/bundle_pb.js";
import type { Piece } from "../gen/hopmq/v1/large_pb.js";
import { demand } from "./errors.js";
import { MAX_CHUNK_BYTES, MAX_CHUNKS, MIN_CHUNK_BYTES } from "./limits.js";
import { readNumber } from "./wire.js";

/** A body that is kept in chunks, apart from the block of its message. bundle.proto describes each field. */
export interface LargeBody {
  /** It means something only at the node that has the header. */
  readonly id: number;
  readonly bytes: number;
  readonly chunkBytes: number;
  /** In hexadecimal. */
  readonly digest: string;
}

const DIGEST_BYTES = 32;

export function emptyBody(id: number, chunkBytes: number): LargeBody {
  return { id, bytes: 0, chunkBytes, digest: "00".repeat(DIGEST_BYTES) };
}

/** The digest is a chain, so that it can be carried on after a restart without reading the body again. */
export function withChunk(body: LargeBody, chunk: Uint8Array): LargeBody {
  const digest = createHash("sha256").update(body.digest, "hex").update(chunk).digest("hex");
  return { ...body, bytes: body.bytes + chunk.length, digest };
}

export function chunksOf({ bytes, chunkBytes }: LargeBody): number {
  return Math.ceil(bytes / chunkBytes);
}

/** Whether two bodies hold the same chunks, wherever they are kept. */
export function isSameBody(a: LargeBody, b: LargeBody): boolean {
  return a.digest === b.digest && a.bytes === b.bytes && a.chunkBytes === b.chunkBytes;
}

export function readChunkBytes(chunkBytes: number): number {
  demand(chunkBytes >= MIN_CHUNK_BYTES && chunkBytes <= MAX_CHUNK_BYTES, "a chunk's size is out of range");
  return chunkBytes;
}

export function readLargeBody({ id, bytes, chunkBytes, digest }: WireLargeBody): LargeBody {
  const body = {
    id: readNumber(id),
    bytes: readNumber(bytes),
    chunkBytes: readChunkBytes(chunkBytes),
    digest: Buffer.from(digest).toString("hex"),
  };
  demand(digest.length === DIGEST_BYTES && chunksOf(body) <= MAX_CHUNKS, "a large body is malformed");
  return body;
}

export function writeLargeBody(body: LargeBody): MessageInitShape<typeof LargeBodySchema> {
  const { id, bytes, chunkBytes, digest } = body;
  return { id: BigInt(id), bytes: BigInt(bytes), chunkBytes, digest: Buffer.from(digest, "hex") };
}

export function readPiece(piece: Piece): Uint8Array {
  const { bytes, checksum } = piece;
  demand(bytes.length > 0 && crc32(bytes) === checksum, "a piece of a body does not match its checksum");
  return bytes;
}

export function writePiece(bytes: Uint8Array): { bytes: Uint8Array; checksum: number } {
  return { bytes, checksum: crc32(bytes) };
}
