import { HopmqError } from "../model/errors.js";
import { groupBy } from "../model/group-by.js";
import { didYouMean, quote } from "../model/text.js";
import { type Path, pathsFrom, pathsTo } from "./cheapest-paths.js";
import { buildGraph, type Graph, type Network, type Vertex } from "./graph.js";
import { guideTo, positionIn, treatmentIn, writtenRoute } from "./written-routes.js";

export interface Route {
  /** The neighbour that a message goes to next. */
  readonly via: string;
  /** Why, in a few words for people. */
  readonly reason: string;
  /** Of the whole way. Undefined if it is cut off. */
  readonly cost: number | undefined;
  /** No path is left. This is the primary route, on which messages wait. */
  readonly cutOff: boolean;
}

/** By destination, in the order of names. It leaves out the node itself, and any to which no link would lead. */
export type RoutingTable = ReadonlyMap<string, Route>;

const ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];

/**
 * Written routes first, else the cheapest path over the links, with ties broken by name. `down` has the `linkName`
 * of each link that has failed. The tables of nodes that agree on it make no loop.
 */
export function routingTable(
  network: Network,
  node: string,
  down: ReadonlySet<string> = new Set(),
): RoutingTable {
  const graph = buildGraph(network, down);
  const source = findVertex(graph, node);
  const paths = waysFrom(graph, source);
  const table = new Map<string, Route>();
  let primary: RoutingTable | undefined;
  for (const destination of graph.values()) {
    if (destination === source) continue;
    const path = paths.get(destination);
    const route =
      path || down.size === 0
        ? chooseRoute(graph, source, destination, path)
        : waitingOn((primary ??= routingTable(network, node)).get(destination.name));
    if (route) table.set(destination.name, route);
  }
  return table;
}

type Way = Pick<Path, "via" | "cost" | "backups">;

/** Searches as seldom as it can: once for a whole network, unless written routes tell its nodes apart. */
function waysFrom(graph: Graph, source: Vertex): Map<Vertex, Way | undefined> {
  const ways = new Map<Vertex, Way | undefined>();
  const nodes = [...graph.values()];
  const others = nodes.filter((node) => node !== source);
  const position = positionIn(graph, "all");
  for (const alike of groupBy(others, treatmentIn(graph))) {
    const guide = guideTo(graph, alike[0].name);
    const hasChoice = (node: Vertex): boolean =>
      (node.transit || node === source) && (guide[node.rank]?.length ?? 0) > 1;
    if (!nodes.some(hasChoice)) {
      const paths = pathsFrom(graph, source, guide);
      for (const destination of alike) ways.set(destination, paths[destination.rank]);
      continue;
    }
    for (const twins of groupBy(alike, position)) {
      const path = pathsTo(graph, twins[0], guide)[source.rank];
      for (const twin of twins) ways.set(twin, path?.via === twins[0] ? { ...path, via: twin } : path);
    }
  }
  return ways;
}

export function waitingOn(primary: Route | undefined): Route | undefined {
  return (
    primary && { via: primary.via, reason: "no path: waits on the primary", cost: undefined, cutOff: true }
  );
}

export function chooseRoute(
  graph: Graph,
  source: Vertex,
  destination: Vertex,
  way: Way | undefined,
): Route | undefined {
  if (way)
    return { via: way.via.name, reason: reasonFor(source, destination, way), cost: way.cost, cutOff: false };
  // Only a topology that fails its check has a written route that does not get there.
  const written = writtenRoute(source, destination.name);
  const via = graph.get(written?.hops[0] ?? "");
  if (!written || !via || !source.links.has(via) || !via.transit) return undefined;
  return { via: via.name, reason: `written route "${written.pattern}"`, cost: undefined, cutOff: true };
}

function reasonFor(source: Vertex, destination: Vertex, { via, cost, backups }: Way): string {
  const written = writtenRoute(source, destination.name);
  if (written) {
    const index = written.hops.indexOf(via.name);
    return index === 0
      ? `written route "${written.pattern}"`
      : `${ORDINALS[index] ?? "later"} written hop of "${written.pattern}"`;
  }
  if (source.links.get(via)?.backup) return "backup link";
  if (backups > 0) return `path over a backup link, cost ${cost}`;
  return via === destination ? "direct link" : `cheapest path, cost ${cost}`;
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
