import { pathsTo } from "./cheapest-paths.js";
import type { Paths } from "./cheapest-paths.js";
import type { Failures } from "./facts.js";
import { buildGraph } from "./graph.js";
import type { Network } from "./graph.js";
import { findVertex, routingTable } from "./routing-table.js";
import type { RoutingTable } from "./routing-table.js";

/** Gives the way from each node to one destination. */
type Tree = (node: string) => Paths[number];

/**
 * A node's table while links have failed. It goes round all of them where it can, and else round those that are
 * down. That makes no loop: a node that has a way round all of them passes only to others that have one.
 */
export function routesAround(network: Network, node: string, failures: Failures): RoutingTable {
  const table = routingTable(network, node, new Set(failures.keys()));
  const down = linksDown(failures);
  if (down.size === failures.size || ![...table.values()].some(({ cutOff }) => cutOff)) return table;
  const overHeld = routingTable(network, node, down);
  return new Map(Array.from(table, ([to, route]) => [to, (route.cutOff && overHeld.get(to)) || route]));
}

/** What the tables of all nodes have for one destination: gives the next hop of each. */
export function treeAround(
  network: Network,
  destination: string,
  failures: Failures,
): (node: string) => string | undefined {
  const avoided = [new Set(failures.keys()), linksDown(failures), new Set<string>()];
  // Each is searched for only once some node has no way in those before it.
  const trees: Tree[] = [];
  return (node) => {
    for (const [index, links] of avoided.entries()) {
      const tree = (trees[index] ??= treeWithout(network, destination, links));
      const path = tree(node);
      if (path) return path.via.name;
    }
    return undefined;
  };
}

function treeWithout(network: Network, destination: string, links: ReadonlySet<string>): Tree {
  const graph = buildGraph(network, links);
  const paths = pathsTo(graph, findVertex(graph, destination));
  return (node) => paths[findVertex(graph, node).rank];
}

function linksDown(failures: Failures): Set<string> {
  return new Set([...failures.keys()].filter((link) => failures.get(link) === "down"));
}
