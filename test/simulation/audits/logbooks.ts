import { LogbookPageSchema } from "../../../src/gen/hopmq/store/v1/records_pb.js";
import { messageId, parseMessageId } from "../../../src/model/bundle.js";
import { readEntry } from "../../../src/queues/entry.js";
import { linesOf, whereabouts } from "../../../src/queues/logbook-page.js";
import { logbookPageKey, PREFIX } from "../../../src/store/keys.js";
import type { Contents } from "../../../src/store/memory-disk.js";
import { decodeRecord } from "../../../src/store/record.js";
import { isKeptCopy } from "../inventory.js";
import type { Audit } from "../simulation.js";

/** Each takes a pass over a logbook. */
const SAMPLE = 12;

/** Whenever a node ended, its logbook placed a message there if and only if a queue held it. */
export const logbooks: Audit = (simulation) => {
  const sent = sample(simulation.history.postings.flatMap(({ answer }) => answer?.id ?? []));
  const last = simulation.sites.map(({ node, disk }) => ({ node, contents: disk.contents }));
  for (const { node, contents } of [...simulation.remains, ...last]) {
    // Its first pages have made way.
    if (!contents.has(logbookPageKey(0))) continue;
    const pages = [...contents.keys()]
      .filter((key) => key.startsWith(PREFIX.logbookPage))
      .sort()
      .map((key) => decodeRecord(key, LogbookPageSchema, contents.get(key)!)!);
    const held = heldIn(contents);
    for (const id of [...sent, ...sample([...held])]) {
      const lines = pages.flatMap((page) => [...linesOf(page, parseMessageId(id))]);
      if (whereabouts(lines).length > 0 === held.has(id)) continue;
      const told = lines.map(({ event, queue }) => `${event} ${queue}`).join(", ");
      simulation.violation("logbook", `${node} ${held.has(id) ? "holds" : "does not hold"} ${id}: ${told}.`);
    }
  }
};

function heldIn(contents: Contents): Set<string> {
  const ids = new Set<string>();
  for (const [key, value] of contents) {
    if (!key.startsWith(PREFIX.entry) || isKeptCopy(key)) continue;
    const { header, offsets } = readEntry(key, value)!;
    for (const { start, end } of offsets)
      for (let offset = start; offset < end; offset++)
        ids.add(messageId(header.origin, header.run, header.firstId + offset));
  }
  return ids;
}

function sample(ids: readonly string[]): string[] {
  const step = Math.ceil(ids.length / SAMPLE);
  return ids.filter((_, index) => index % step === 0);
}
