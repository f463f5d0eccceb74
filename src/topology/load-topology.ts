import { draftTopology } from "./draft-topology.js";
import { Problems, topologyError } from "./problems.js";
import { readTopologyText } from "./read-text.js";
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
