import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../model/decode-text.js";
import { HopmqError, messageOf } from "../model/errors.js";
import { printable } from "../model/text.js";
import { formatSize } from "../model/units.js";
import { MAX_FILE_BYTES } from "./limits.js";

export const TOO_LARGE = [
  `The file is larger than ${formatSize(MAX_FILE_BYTES)}.`,
  'Check that it is the topology, and declare like nodes with a range such as "store-{001..300}".',
] as const;

export async function readTopologyText(file: string): Promise<string> {
  // Reading stops just past the limit. A pipe or a device has no size that could be asked first.
  const bytes = await buffer(createReadStream(file, { end: MAX_FILE_BYTES })).catch((error: unknown) => {
    throw unreadable(file, whyUnreadable(error), error);
  });
  if (bytes.length > MAX_FILE_BYTES) throw unreadable(file, TOO_LARGE.join(" "));
  return decodeText(bytes);
}

function whyUnreadable(error: unknown): string {
  const code = error instanceof Error && "code" in error ? error.code : undefined;
  if (code === "ENOENT")
    return "There is no such file. Run `hopmq init` to write one, or name yours with --topology.";
  if (code === "EISDIR") return "This is a directory. Name the topology file inside it.";
  return `The file cannot be read (${messageOf(error)}). Check its path and its permissions.`;
}

function unreadable(file: string, why: string, cause?: unknown): HopmqError {
  return new HopmqError("BAD_TOPOLOGY", printable(`${file}: ${why}`), { cause });
}
