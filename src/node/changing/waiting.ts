import type { Lane } from "../../queues/lane.js";
import { readEntry } from "../../queues/entry.js";
import { PREFIX } from "../../store/keys.js";
import type { Run } from "../run.js";

/** Entries of shared lanes, which have to be read to learn whom they are for. This many take about a second. */
const MAX_ENTRIES_READ = 50_000;

export interface Waiting {
  readonly destination: string;
  readonly messages: number;
  readonly atLeast: boolean;
}

/** How many messages the transmit queues hold for each node. */
export async function countWaiting({ queues, store, context }: Run): Promise<Waiting[]> {
  await context.committer.committed();
  const counts = new Map<string, number>();
  const add = (node: string, messages: number): void =>
    void counts.set(node, (counts.get(node) ?? 0) + messages);
  const lanes = [...queues].flatMap((queue): Lane[] => (queue.kind === "transmit" ? queue.lanes : []));
  let read = 0;
  for (const lane of lanes.filter(({ depth }) => depth > 0)) {
    if (!lane.isShared) {
      add(lane.target.node, lane.depth);
      continue;
    }
    for await (const [key, value] of store.scan(`${PREFIX.entry}${lane.name}/`)) {
      if (++read > MAX_ENTRIES_READ) break;
      const header = readEntry(key, value)?.header;
      for (const { node } of header?.legs ?? []) add(node, header?.count ?? 0);
    }
  }
  const atLeast = read > MAX_ENTRIES_READ;
  return Array.from(counts, ([destination, messages]) => ({ destination, messages, atLeast }));
}
