import type { FileHandle } from "node:fs/promises";
import { HopmqError } from "../../model/errors.js";
import { MAX_CHUNK_BYTES } from "../../model/limits.js";
import type { Range } from "../../model/ranges.js";
import { LARGE_BODY_MARK } from "../json-line.js";

const MARK = Buffer.from(LARGE_BODY_MARK);
const QUOTE = 0x22;

/** Base64 can be cut only between groups of this many characters. */
const GROUP_LENGTH = 4;

/** The text of an export, in which each large body has given way to a field `large` that says where it is. */
export async function* withoutLargeBodies(file: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  /** Of `rest` in the file. */
  let offset = 0;
  let bodyStart: number | undefined;
  const take = (bytes: number): Buffer => {
    const taken = rest.subarray(0, bytes);
    [rest, offset] = [rest.subarray(bytes), offset + bytes];
    return taken;
  };
  for await (const chunk of file) {
    rest = Buffer.concat([rest, chunk]);
    for (let found; (found = rest.indexOf(bodyStart === undefined ? MARK : QUOTE)) >= 0;) {
      const before = take(found);
      if (bodyStart === undefined) {
        take(MARK.length);
        bodyStart = offset;
        yield before;
      } else {
        yield Buffer.from(`,"large":{"start":${bodyStart},"end":${offset}}`);
        bodyStart = undefined;
        take(1);
      }
    }
    // The end of this chunk may be the beginning of a mark.
    if (bodyStart === undefined) yield take(Math.max(0, rest.length - MARK.length));
    else take(rest.length);
  }
  yield rest;
}

/** The body whose base64 is at that place in the file. */
export async function* largeBodyAt(file: FileHandle, { start, end }: Range): AsyncGenerator<Buffer> {
  const text = Buffer.allocUnsafe(GROUP_LENGTH * MAX_CHUNK_BYTES);
  for (let at = start; at < end; at += text.length) {
    const length = Math.min(text.length, end - at);
    const { bytesRead } = await file.read(text, 0, length, at);
    const base64 = text.toString("latin1", 0, bytesRead);
    const bytes = Buffer.from(base64, "base64");
    // Decoding alone would pass over whatever does not belong.
    if (bytesRead < length || bytes.toString("base64") !== base64)
      throw new HopmqError("BAD_ARGUMENT", "Its bodyBase64 is wrong: expected base64.");
    yield bytes;
  }
}
