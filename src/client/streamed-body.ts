import { HopmqError, messageOf } from "../model/errors.js";
import type { LargeBody } from "../model/large-body.js";
import { MAX_CHUNK_BYTES, MAX_INLINE_BYTES } from "../model/limits.js";
import { badArgument } from "./arguments.js";
import { rawBody } from "./body.js";
import type { Body } from "./body.js";
import type { Chunking, Nodes } from "./line.js";
import { Upload } from "./upload.js";

export const CHUNKING: Chunking = { aboveBytes: MAX_INLINE_BYTES, chunkBytes: MAX_CHUNK_BYTES };

/** A body that is read bit by bit. One that says its `size` is refused sooner if that is too much. */
export type Streamed = Blob | (AsyncIterable<unknown> & { readonly size?: unknown });

export function isStreamed(body: unknown): body is Streamed {
  return typeof body === "object" && body !== null && (Symbol.asyncIterator in body || body instanceof Blob);
}

/** Reads a body to its end. One that turns out to fit in a block is returned, and any other is staged on the node. */
export async function gather(
  nodes: Nodes,
  source: Streamed | Body,
  timeoutMs: number,
): Promise<Uint8Array | LargeBody> {
  const { aboveBytes, chunkBytes } = nodes.chunking ?? CHUNKING;
  const { pieces, expectedBytes } = open(source);
  const rest = inChunks(pieces, chunkBytes);
  const first: Uint8Array[] = [];
  for (let bytes = 0; bytes <= aboveBytes;) {
    const { done, value } = await rest.next();
    if (done) return Buffer.concat(first);
    first.push(value);
    bytes += value.length;
  }
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (let chunk = first.shift(); chunk; chunk = first.shift()) yield chunk;
    yield* rest;
  }
  try {
    return await new Upload(nodes, { chunkBytes, expectedBytes, timeoutMs }).stage(chunks());
  } finally {
    // It closes a stream that has not been read to its end.
    await rest.return();
  }
}

function open(source: Streamed | Body): { pieces: AsyncIterable<unknown> | Body[]; expectedBytes?: number } {
  if (source instanceof Blob) return { pieces: source.stream(), expectedBytes: source.size };
  if (!isStreamed(source)) return { pieces: [source], expectedBytes: Buffer.byteLength(source) };
  const { size } = source;
  return { pieces: source, expectedBytes: Number.isSafeInteger(size) ? Math.max(0, Number(size)) : 0 };
}

/** Each chunk is a copy, so the source may use its buffers again. All but the last are full. */
async function* inChunks(
  pieces: AsyncIterable<unknown> | Body[],
  chunkBytes: number,
): AsyncGenerator<Uint8Array, void> {
  let chunk = Buffer.allocUnsafe(chunkBytes);
  let filled = 0;
  try {
    for await (const piece of pieces) {
      for (let rest = bytesOf(piece); rest.length > 0;) {
        const part = rest.subarray(0, chunkBytes - filled);
        chunk.set(part, filled);
        filled += part.length;
        rest = rest.subarray(part.length);
        if (filled < chunkBytes) continue;
        yield chunk;
        [chunk, filled] = [Buffer.allocUnsafe(chunkBytes), 0];
      }
    }
  } catch (cause) {
    if (cause instanceof HopmqError) throw cause;
    const fault = `The message was not sent, because its body could not be read: ${messageOf(cause)}`;
    throw new HopmqError("BAD_ARGUMENT", fault, { cause });
  }
  if (filled > 0) yield chunk.subarray(0, filled);
}

function bytesOf(piece: unknown): Uint8Array {
  const raw = rawBody(piece);
  if (raw === undefined)
    throw badArgument("A stream that is a body must give bytes or strings, and not objects.");
  return typeof raw === "string" ? Buffer.from(raw) : raw;
}
