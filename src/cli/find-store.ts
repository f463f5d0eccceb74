import { existsSync } from "node:fs";
import { parsePlace } from "../store/disk-at.js";
import type { StorePlace } from "../store/disk-at.js";
import { loadTopology } from "../topology/load-topology.js";
import { defaultDirectory } from "./options.js";
import type { GlobalOptions } from "./options.js";

/** Where a stopped node's store is: at `given`, or in the database that the topology names, or in data/NODE. */
export async function findStore(
  node: string,
  given: string | undefined,
  { topology: file }: GlobalOptions,
): Promise<StorePlace> {
  if (given !== undefined) return parsePlace(given);
  const topology = existsSync(file) ? await loadTopology(file) : undefined;
  return topology?.nodes.get(node)?.store ?? defaultDirectory(node);
}
