import { deflateRawSync, inflateRawSync } from "node:zlib";
import { HopmqError } from "../model/errors.js";
import { formatSize } from "../model/units.js";
import { MAX_FILE_BYTES } from "./limits.js";

/** A file in UTF-16 may take half as much again in UTF-8. */
const MAX_TEXT_BYTES = 2 * MAX_FILE_BYTES;

/** A topology's text, as it is sent and stored. */
export function pack(text: string): Uint8Array {
  return deflateRawSync(text);
}

export function unpack(deflated: Uint8Array): string {
  try {
    return inflateRawSync(deflated, { maxOutputLength: MAX_TEXT_BYTES }).toString();
  } catch (cause) {
    const fault = `The topology is not compressed with raw DEFLATE, or is larger than ${formatSize(MAX_FILE_BYTES)}`;
    throw new HopmqError("BAD_TOPOLOGY", `${fault}. Send it with "hopmq topology apply".`, { cause });
  }
}
