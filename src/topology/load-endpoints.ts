import { declareNodes } from "./declare-nodes.js";
import { parseElements } from "./parse-elements.js";
import { Problems, topologyError } from "./problems.js";
import { readSettings } from "./read-settings.js";
import { readTopologyText } from "./read-text.js";
import { endpointsOf } from "./resolve-nodes.js";
import type { Endpoints } from "./resolve-nodes.js";
import { resolveTls } from "./resolve-tls.js";
import { fileSchema } from "./schema.js";
import type { Topology } from "./topology.js";

export interface Whereabouts extends Pick<Topology, "tls"> {
  readonly nodes: ReadonlyMap<string, Endpoints>;
}

/**
 * Where the nodes and certificates are. Most commands need no more of the topology, and are spared its links, its
 * subscriptions, and the loading of the expression library.
 */
export async function loadEndpoints(fileName: string): Promise<Whereabouts> {
  const problems = new Problems(fileName);
  const root = parseElements(await readTopologyText(fileName), problems);
  const file = root && readSettings(fileSchema, root, problems);
  const declared = file?.nodes && declareNodes(file, problems);
  if (!file || !declared || problems.list().length > 0) throw topologyError(problems.list());
  const nodes = new Map(Array.from(declared, ([name, { written }]) => [name, endpointsOf(written)]));
  return { nodes, tls: resolveTls(file, problems) };
}
