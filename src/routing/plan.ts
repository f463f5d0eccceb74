import { HopmqError } from "../model/errors.js";
import { neighboursOf } from "../topology/topology.js";
import type { Neighbour, NodeSettings, Topology } from "../topology/topology.js";
import { routingTable, unknownNode } from "./routing-table.js";
import type { RoutingTable } from "./routing-table.js";

/** The topology as one node sees it. */
export interface Plan {
  readonly topology: Topology;
  readonly node: string;
  readonly settings: NodeSettings;
  readonly neighbours: ReadonlyMap<string, Neighbour>;
  readonly routes: RoutingTable;
}

export function planOf(topology: Topology, node: string): Plan {
  const settings = topology.nodes.get(node);
  if (!settings) throw unknownNode(node, topology.nodes.keys());
  const neighbours = neighboursOf(topology, node);
  return { topology, node, settings, neighbours, routes: routingTable(topology, node) };
}

/** Why the routing table has nothing for `destination`. */
export function noRoute({ topology, node }: Plan, destination: string): HopmqError {
  if (!topology.nodes.has(destination)) return unknownNode(destination, topology.nodes.keys());
  return new HopmqError(
    "NO_ROUTE",
    `${node} has no route to ${destination}. Add a link, or a route under nodes.${node}.routes.`,
  );
}
