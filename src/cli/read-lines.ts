import { HopmqError, systemCodeOf } from "../model/errors.js";
import { MAX_INLINE_BYTES } from "../model/limits.js";
import { withCommas } from "../model/text.js";
import { formatSize } from "../model/units.js";

const LF = 0x0a;
const CR = 0x0d;

/** UTF-32's mark begins like UTF-16's, so it comes first. */
const BYTE_ORDER_MARKS = [
  { encoding: "utf-32", mark: Buffer.of(0xff, 0xfe, 0, 0) },
  { encoding: "utf-32", mark: Buffer.of(0, 0, 0xfe, 0xff) },
  { encoding: "utf-16le", mark: Buffer.of(0xff, 0xfe) },
  { encoding: "utf-16be", mark: Buffer.of(0xfe, 0xff) },
  { encoding: "utf-8", mark: Buffer.of(0xef, 0xbb, 0xbf) },
];

/**
 * The lines of `input` without their endings, in batches: whatever each chunk completes, at once.
 * They are bytes, and pass unchanged unless a byte order mark says that the input is UTF-16.
 */
export async function* readLines(
  input: AsyncIterable<Buffer>,
  mostBytes = MAX_INLINE_BYTES,
): AsyncGenerator<Buffer[]> {
  let count = 0;
  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  for await (const chunk of withoutMark(input)) {
    const lines: Buffer[] = [];
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      let line = chunk.subarray(start, end);
      if (unfinishedBytes > 0) {
        line = Buffer.concat([...unfinished, line]);
        [unfinished, unfinishedBytes] = [[], 0];
      }
      if (line[line.length - 1] === CR) line = line.subarray(0, -1);
      if (line.length > mostBytes) throw tooLong(count + 1, mostBytes);
      lines.push(line);
      count++;
      start = end + 1;
    }
    if (lines.length > 0) yield lines;
    if (start < chunk.length) unfinished.push(chunk.subarray(start));
    unfinishedBytes += chunk.length - start;
    // One more byte may yet turn out to be the CR of the line's ending.
    if (unfinishedBytes > mostBytes + 1) throw tooLong(count + 1, mostBytes);
  }
  if (unfinishedBytes > mostBytes) throw tooLong(count + 1, mostBytes);
  if (unfinishedBytes > 0) yield [Buffer.concat(unfinished)];
}

function tooLong(line: number, mostBytes: number): HopmqError {
  return new HopmqError(
    "TOO_LARGE",
    `Line ${withCommas(line)} is longer than the ${formatSize(mostBytes)} that a line may hold. Split it.`,
  );
}

async function* withoutMark(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const chunks = input[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  // Reads on only while it could still be a mark, so that a short first line is not kept waiting.
  while (BYTE_ORDER_MARKS.some(({ mark }) => head.length < mark.length && begins(mark, head))) {
    const next = await chunks.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  const found = BYTE_ORDER_MARKS.find(({ mark }) => begins(head, mark));
  async function* rest(): AsyncGenerator<Buffer> {
    yield head.subarray(found?.mark.length);
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  if (found?.encoding === "utf-32") {
    throw new HopmqError("BAD_ARGUMENT", "The input is UTF-32. Save it as UTF-8 or UTF-16.");
  }
  yield* found === undefined || found.encoding === "utf-8" ? rest() : toUtf8(rest(), found.encoding);
}

function begins(bytes: Buffer, prefix: Buffer): boolean {
  return prefix.equals(bytes.subarray(0, prefix.length));
}

async function* toUtf8(input: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const chunk of input) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  } catch (error) {
    if (systemCodeOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new HopmqError(
      "BAD_ARGUMENT",
      "The input begins as UTF-16 but does not go on so. Save it as UTF-8.",
    );
  }
}
