import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { SectionSchema } from "../../gen/hopmq/v1/recovery_pb.js";
import type { FileEnd, FileHead, FileKind, Section } from "../../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../../model/errors.js";
import { quote } from "../../model/text.js";
import { MAX_SECTION_BYTES, SECTION_BYTES } from "../../recovery/limits.js";
import {
  damagedFile,
  delimit,
  FILE_FORMAT,
  FIRST_LINE,
  openFile,
  undelimit,
} from "../../recovery/sections.js";
import { fileError } from "../file-error.js";
import { write } from "../terminal/output.js";
import { createWhole, PRIVATE_MODE } from "../whole-file.js";

/** The name that stands for standard input or output. */
export const STANDARD = "-";

export interface Summary {
  readonly head: FileHead;
  readonly messages: number;
  readonly damaged: number;
}

/** Whether it can be read only once, and so cannot be checked before it is used. */
export async function isPipe(file: string): Promise<boolean> {
  return file === STANDARD || (await stat(file).catch(() => undefined))?.isFile() === false;
}

export function readSections(file: string): AsyncIterable<Section> {
  return undelimit(SectionSchema, afterFirstLine(file), MAX_SECTION_BYTES);
}

/** The file gets its name only once all of it has been checked, and is on disk. */
export function writeSections(
  file: string,
  sections: AsyncIterable<Section> | Iterable<Section>,
  kind: FileKind,
): Promise<Summary> {
  const fill = (put: (bytes: Uint8Array) => Promise<void>): Promise<Summary> => {
    async function* written(): AsyncGenerator<Section> {
      let before = [FIRST_LINE];
      for await (const section of sections) {
        await put(Buffer.concat([...before, ...delimit(SectionSchema, section)]));
        before = [];
        yield section;
      }
    }
    return checkSections(written(), kind);
  };
  return file === STANDARD ? fill(write) : createWhole(file, fill, PRIVATE_MODE);
}

/** Reads a file to its end, and throws unless it is whole. */
export async function checkSections(
  sections: AsyncIterable<Section>,
  ...kinds: FileKind[]
): Promise<Summary> {
  const { head, items } = await openFile(sections, ...kinds);
  let last: FileEnd | undefined;
  for await (const { end } of items) last = end;
  return { head, messages: Number(last?.messages), damaged: Number(last?.damaged) };
}

async function* afterFirstLine(file: string): AsyncGenerator<Uint8Array> {
  const name = file === STANDARD ? "standard input" : quote(file);
  let expected = FIRST_LINE;
  try {
    const input =
      file === STANDARD ? process.stdin : createReadStream(file, { highWaterMark: SECTION_BYTES });
    for await (const bytes of input as AsyncIterable<Buffer>) {
      const start = bytes.subarray(0, expected.length);
      if (!start.equals(expected.subarray(0, start.length)))
        throw foreign(name, Buffer.concat([FIRST_LINE.subarray(0, -expected.length), bytes]));
      expected = expected.subarray(start.length);
      yield bytes.subarray(start.length);
    }
  } catch (error) {
    throw fileError(`read ${name}`, error);
  }
  if (expected.length > 0)
    throw damagedFile(expected.length === FIRST_LINE.length ? "it is empty" : "it is cut short");
}

function foreign(name: string, beginning: Buffer): HopmqError {
  const format = Number(/^hopmq file (\d{1,9})/.exec(beginning.toString("latin1"))?.[1]);
  const why =
    format > FILE_FORMAT
      ? `it has file format ${format}, and this release reads format ${FILE_FORMAT}. Upgrade hopmq.`
      : 'it was not made by "hopmq backup" or "hopmq link export". If it is compressed, unpack it first.';
  return new HopmqError("BAD_ARGUMENT", `Cannot use ${name}: ${why}`);
}
