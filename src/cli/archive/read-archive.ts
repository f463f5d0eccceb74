import type { FileHandle } from "node:fs/promises";
import { tooLarge } from "../../model/block.js";
import { messageId } from "../../model/bundle.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import { BUNDLE_BYTES, MAX_IMPORT_LINE_BYTES, MAX_INLINE_BYTES } from "../../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../model/names.js";
import { randomToken } from "../../model/random.js";
import { readLines } from "../read-lines.js";
import { largeBodyAt, withoutLargeBodies } from "./large-bodies.js";
import { readLine } from "./read-line.js";
import type { Archived } from "./read-line.js";

/** Where the messages are going. */
export interface Place {
  readonly node: string;
  readonly queue: string;
}

/** The messages of the file, but for the first `skip`. */
export async function* readArchive(copy: FileHandle, place: Place, skip: number): AsyncGenerator<Archived> {
  const chunks = copy.createReadStream({ start: 0, autoClose: false, highWaterMark: BUNDLE_BYTES });
  const [run, nowMs] = [randomToken(Math.random), Date.now()];
  let [number, count] = [0, 0];
  const read = (line: Buffer): Archived => {
    const message = readLine(line, { ...place, id: messageId(place.node, run, count), nowMs });
    const { body, deadLetter, header } = message;
    if (body.length > MAX_INLINE_BYTES) throw tooLarge(body.length, MAX_INLINE_BYTES, place.node);
    if (!isForLetters(place) || (deadLetter && header.legs.length > 0)) return message;
    throw new Error(`A message in ${place.queue} needs a reason and an intendedQueue.`);
  };
  for await (const lines of readLines(withoutLargeBodies(chunks), MAX_IMPORT_LINE_BYTES)) {
    for (const line of lines) {
      number++;
      if (isBlank(line) || ++count <= skip) continue;
      try {
        const message = read(line);
        if (message.large) for await (const _ of largeBodyAt(copy, message.large));
        yield message;
      } catch (error) {
        throw new HopmqError("BAD_ARGUMENT", `Line ${number}: ${messageOf(error)} Nothing was imported.`);
      }
    }
  }
}

export function isForLetters({ queue }: Place): boolean {
  return queue === DEAD_LETTERS || queue === INVALID_MESSAGES;
}

function isBlank(line: Buffer): boolean {
  return line[0] !== "{".charCodeAt(0) && line.toString().trim() === "";
}
