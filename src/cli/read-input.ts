import { createReadStream, fstatSync } from "node:fs";
import { open, stat } from "node:fs/promises";
import { HopmqError } from "../model/errors.js";
import { BUNDLE_BYTES, MAX_INLINE_BYTES } from "../model/limits.js";
import { quote } from "../model/text.js";
import { formatSize } from "../model/units.js";
import { fileError } from "./file-error.js";
import { remark } from "./terminal/output.js";

/** The chunks of `file`, or of standard input if there is none or it is "-". */
export async function openInput(file: string | undefined): Promise<AsyncIterable<Buffer>> {
  if (file === undefined || file === "-") return explained(standardInput(), "standard input");
  const handle = await open(file).catch((error: unknown) => {
    throw fileError(`read ${quote(file)}`, error);
  });
  return explained(handle.createReadStream({ highWaterMark: BUNDLE_BYTES }), quote(file));
}

/** Undefined for what has no size in advance, such as a pipe. */
export async function sizeOfFile(file: string | undefined): Promise<number | undefined> {
  const stats = file === undefined || file === "-" ? fstatSync(0) : await stat(file).catch(() => undefined);
  return stats?.isFile() ? stats.size : undefined;
}

function standardInput(): AsyncIterable<Buffer> {
  const stats = fstatSync(0);
  // `process.stdin` reads a file in small pieces, and takes a directory for an empty input.
  if (stats.isFile() || stats.isDirectory())
    return createReadStream("", { fd: 0, highWaterMark: BUNDLE_BYTES });
  if (process.stdin.isTTY) remark("Reading from the keyboard. End with Ctrl-D.");
  return process.stdin;
}

async function* explained(chunks: AsyncIterable<Buffer>, source: string): AsyncGenerator<Buffer> {
  try {
    yield* chunks;
  } catch (error) {
    throw fileError(`read ${source}`, error);
  }
}

/** All of the input as one body. It stops reading as soon as that is too large. */
export async function readBody(input: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    bytes += chunk.length;
    if (bytes > MAX_INLINE_BYTES) {
      throw new HopmqError(
        "TOO_LARGE",
        `The body is larger than the ${formatSize(MAX_INLINE_BYTES)} that is held in memory.`,
      );
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
