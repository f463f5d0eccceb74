import { toJson } from "./terminal/output.js";

/** Base64 can be cut only between groups of this many bytes. */
const GROUP_BYTES = 3;

/** What comes before a large body in a line. No text within a line can look like it. */
export const LARGE_BODY_MARK = ',"large":true,"bodyBase64":"';

/** The JSON of a message whose body is too large for a string, in parts. `bodyBase64` comes last. */
export async function* asJsonLine(fields: object, body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  yield toJson(fields).slice(0, -1) + LARGE_BODY_MARK;
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of body) {
    const bytes = Buffer.concat([rest, chunk]);
    const cut = bytes.length - (bytes.length % GROUP_BYTES);
    yield bytes.toString("base64", 0, cut);
    rest = bytes.subarray(cut);
  }
  yield `${rest.toString("base64")}"}`;
}
