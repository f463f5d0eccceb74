import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { decodeText } from "../model/decode-text.js";
import { HopmqError, messageOf } from "../model/errors.js";
import { printable } from "../model/text.js";
import { draftTopology, TOO_LARGE } from "./draft-topology.js";
import { MAX_FILE_BYTES } from "./limits.js";
import { Problems, topologyError } from "./problems.js";
import type { Topology } from "./topology.js";

/** Reads a topology file. It leaves the routes unchecked: `loadCheckedTopology` adds that. */
export async function loadTopology(file: string): Promise<Topology> {
  return parseTopology(await readTopologyText(file), file);
}

/** Throws BAD_TOPOLOGY, with a line for every mistake. */
export function parseTopology(text: string, fileName: string): Topology {
  const problems = new Problems(fileName);
  const draft = draftTopology(text, problems);
  if (!draft || problems.list().length > 0) throw topologyError(problems.list());
  return draft.topology;
}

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
