import { existsSync } from "node:fs";
import { formatEndpoint, isLoopback, parseEndpoints } from "../../model/endpoint.js";
import { loadCheckedTopology } from "../../routing/check-topology.js";
import type { NodeSettings, Topology } from "../../topology/topology.js";
import { dialledLocally, nodeNamed } from "../find-node.js";
import { defaultDirectory } from "../options.js";
import type { GlobalOptions } from "../options.js";

export interface LocalNode {
  readonly topology: Topology;
  readonly settings: NodeSettings;
  readonly directory: string;
}

/** The node that is meant, if it belongs on this machine. At a desk, the disk and the ports say nothing of a site. */
export async function findPatient(
  named: string | undefined,
  { node, topology: file, data }: GlobalOptions & { readonly data?: string },
): Promise<LocalNode | undefined> {
  const name = named ?? (node.includes(":") ? undefined : node);
  if (name === undefined && !existsSync(file)) return undefined;
  const topology = await loadCheckedTopology(file);
  const candidates = name === undefined ? listeningAt(node, topology) : [nodeNamed(name, topology, file)];
  const withData = candidates.filter((each) => existsSync(defaultDirectory(each.name)));
  const [settings, another] = withData.length > 0 ? withData : candidates;
  if (!settings || another) return undefined;
  const isHere =
    named !== undefined ||
    data !== undefined ||
    withData.length > 0 ||
    settings.addresses.length === 0 ||
    settings.addresses.some(isLoopback);
  return isHere ? { topology, settings, directory: data ?? defaultDirectory(settings.name) } : undefined;
}

function listeningAt(addresses: string, { nodes }: Topology): NodeSettings[] {
  const wanted = new Set(parseEndpoints(addresses).map(formatEndpoint));
  return [...nodes.values()].filter(({ listen }) =>
    listen.some((each) => wanted.has(formatEndpoint(dialledLocally(each)))),
  );
}
