import { parseElements } from "./parse-elements.js";
import { Problems, topologyError } from "./problems.js";
import { readSettings } from "./read-settings.js";
import { readTopologyText } from "./read-text.js";
import { declareNodes, endpointsOf } from "./resolve-nodes.js";
import type { Endpoints } from "./resolve-nodes.js";
import { fileSchema } from "./schema.js";

/**
 * By node, where it is to be found. Most commands need no more of the topology, and are spared its links, its
 * subscriptions, and the loading of the expression library.
 */
export async function loadEndpoints(fileName: string): Promise<Map<string, Endpoints>> {
  const problems = new Problems(fileName);
  const root = parseElements(await readTopologyText(fileName), problems);
  const file = root && readSettings(fileSchema, root, problems);
  const declared = file?.nodes && declareNodes(file, problems);
  if (!declared || problems.list().length > 0) throw topologyError(problems.list());
  return new Map(Array.from(declared, ([name, { written }]) => [name, endpointsOf(written)]));
}
