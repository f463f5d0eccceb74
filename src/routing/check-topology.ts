import { draftTopology } from "../topology/draft-topology.js";
import { type Problem, Problems, topologyError } from "../topology/problems.js";
import { readTopologyText } from "../topology/read-text.js";
import type { Topology } from "../topology/topology.js";
import { checkRoutes } from "./check-routes.js";

export interface CheckedTopology {
  /** Undefined when there is any problem. */
  readonly topology: Topology | undefined;
  readonly problems: Problem[];
}

/** Finds every mistake in a file. It throws only when the file cannot be read at all. */
export async function checkTopologyFile(file: string): Promise<CheckedTopology> {
  return checkTopology(await readTopologyText(file), file);
}

export async function loadCheckedTopology(file: string): Promise<Topology> {
  return parseCheckedTopology(await readTopologyText(file), file);
}

/** Throws BAD_TOPOLOGY, with a line for every mistake, those of routing included. */
export function parseCheckedTopology(text: string, fileName: string): Topology {
  const { topology, problems } = checkTopology(text, fileName);
  if (!topology) throw topologyError(problems);
  return topology;
}

function checkTopology(text: string, fileName: string): CheckedTopology {
  const found = new Problems(fileName);
  const draft = draftTopology(text, found);
  if (draft) checkRoutes(draft, found);
  const problems = found.list();
  return { topology: problems.length === 0 ? draft?.topology : undefined, problems };
}
