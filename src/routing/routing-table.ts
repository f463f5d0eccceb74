import { HopmqError } from "../model/errors.js";
import { didYouMean, quote } from "../model/text.js";
import type { Topology } from "../topology/topology.js";
import { type Path, pathsFrom } from "./cheapest-paths.js";
import { buildGraph, type Graph, groupBy, type Vertex } from "./graph.js";
import { treatmentIn, writtenRoute } from "./written-routes.js";

export interface Route {
  /** The neighbour that a message goes to next. */
  readonly via: string;
  /** Why, in a few words for people. */
  readonly reason: string;
  /** Of the whole way. Undefined for a written route that does not get there. */
  readonly cost: number | undefined;
}

/** By destination, in the order of names. It leaves out the node itself and any that it cannot reach. */
export type RoutingTable = ReadonlyMap<string, Route>;

/** Written routes first, else the cheapest path over the links, with ties broken by name. */
export function routingTable(topology: Topology, node: string): RoutingTable {
  const graph = buildGraph(topology);
  const source = findVertex(graph, node);
  const routes: [Vertex, Route][] = [];
  for (const alike of groupBy(graph.values(), treatmentIn(graph))) {
    const paths = pathsFrom(graph, source, alike[0].name);
    for (const destination of alike) {
      const route =
        destination === source ? undefined : chooseRoute(graph, source, destination, paths[destination.rank]);
      if (route) routes.push([destination, route]);
    }
  }
  return new Map(routes.sort(([a], [b]) => a.rank - b.rank).map(([{ name }, route]) => [name, route]));
}

export function chooseRoute(
  graph: Graph,
  source: Vertex,
  destination: Vertex,
  path: Path | undefined,
): Route | undefined {
  const written = writtenRoute(source, destination.name);
  if (written) {
    const via = graph.get(written.via);
    if (!via || !source.links.has(via) || !(via.transit || via === destination)) return undefined;
    return { via: via.name, reason: `written route "${written.pattern}"`, cost: path?.cost };
  }
  if (!path) return undefined;
  const reason = path.via === destination ? "direct link" : `cheapest path, cost ${path.cost}`;
  return { via: path.via.name, reason, cost: path.cost };
}

export function findVertex(graph: Graph, node: string): Vertex {
  const vertex = graph.get(node);
  if (!vertex) throw unknownNode(node, graph.keys());
  return vertex;
}

export function unknownNode(node: string, known: Iterable<string>): HopmqError {
  const remedy = didYouMean(node, known) || " Add it under nodes, or check the name.";
  return new HopmqError("UNKNOWN_NODE", `The topology has no node ${quote(node)}.${remedy}`);
}
