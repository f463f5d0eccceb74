import { adviseOnAccess, checkAccess } from "../access/check-access.js";
import { type Draft, draftTopology } from "../topology/draft-topology.js";
import { type Problem, Problems, topologyError } from "../topology/problems.js";
import { readTopologyText } from "../topology/read-text.js";
import type { Topology } from "../topology/topology.js";
import { checkFailures, checkRoutes } from "./check-routes.js";
import { type Failure, trySingleFailures } from "./single-failures.js";

export interface CheckedTopology {
  /** Undefined when there is any problem. */
  readonly topology: Topology | undefined;
  readonly problems: Problem[];
  /** What is no mistake, but may be an oversight. */
  readonly advice: Problem[];
  /** The single failures that do harm. Undefined if none were tried. */
  readonly failures: Failure[] | undefined;
}

/** Finds every mistake in a file, and tries every single failure. It throws only when the file cannot be read. */
export async function checkTopologyFile(file: string): Promise<CheckedTopology> {
  const found = new Problems(file);
  const draft = soundDraft(await readTopologyText(file), found);
  const failures = draft && trySingleFailures(draft.topology);
  if (draft?.topology.routing === "static" && failures) checkFailures(draft, failures, found);
  const advice = new Problems(file);
  if (draft) adviseOnAccess(draft, advice);
  const problems = found.list();
  return {
    topology: problems.length === 0 ? draft?.topology : undefined,
    problems,
    advice: advice.list(),
    failures,
  };
}

export async function loadCheckedTopology(file: string): Promise<Topology> {
  return parseCheckedTopology(await readTopologyText(file), file);
}

/** Throws BAD_TOPOLOGY, with a line for every mistake, those of routing included. It tries no failures. */
export function parseCheckedTopology(text: string, fileName: string): Topology {
  const found = new Problems(fileName);
  const draft = soundDraft(text, found);
  if (!draft) throw topologyError(found.list());
  return draft.topology;
}

function soundDraft(text: string, found: Problems): Draft | undefined {
  const draft = draftTopology(text, found);
  if (draft && found.list().length === 0) checkAccess(draft, found);
  if (draft) checkRoutes(draft, found);
  return found.list().length === 0 ? draft : undefined;
}
