import { decodeBlock, excerpt } from "../model/block.js";
import type { Messages } from "../model/block.js";
import type { Bundle, Header } from "../model/bundle.js";
import type { Range } from "../model/ranges.js";

/** Of a longer way, a message remembers the beginning and the end. */
const REMEMBERED_NODES = 64;

/** Some of a bundle's messages, about to be numbered again by the node at the end of their path. They keep their ids. */
export function relayed(
  bundle: Bundle,
  messages: Messages,
  offsets: Range,
  { run, attempts }: { run: string; attempts: number },
): { bundle: Bundle; messages: Messages } {
  const part = excerpt(bundle, offsets, () => messages);
  const before = [...(bundle.header.relay?.path ?? []), ...bundle.header.path];
  const here = before.splice(-1);
  before.splice(REMEMBERED_NODES / 2, before.length - REMEMBERED_NODES);
  // The wait for a retry ends here. In the next queue's timetable, the later messages of its key would pass it.
  const dueAt = attempts > 0 ? undefined : part.header.dueAt;
  const header: Header = { ...part.header, dueAt, path: here, relay: { run, path: before, attempts } };
  return {
    bundle: { header, block: part.block },
    messages: part.block === bundle.block ? messages : decodeBlock(part.block),
  };
}
