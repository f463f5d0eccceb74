import type { NodeSettings, Topology } from "../topology/topology.js";

/** A node, and the links over which it may route. */
export interface Vertex {
  readonly name: string;
  /** Its position in the order of names, which is what breaks ties. */
  readonly rank: number;
  readonly transit: boolean;
  readonly routes: NodeSettings["routes"];
  /** The cost of the link to each neighbour. */
  readonly links: Map<Vertex, number>;
}

/** By name, in the order of rank. Routing sees only this: to route round a link, leave the link out. */
export type Graph = ReadonlyMap<string, Vertex>;

export function buildGraph({ nodes, links }: Pick<Topology, "nodes" | "links">): Graph {
  // Not by locale: every site must come to the same order.
  const sorted = [...nodes.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const graph = new Map<string, Vertex>();
  for (const [rank, { name, transit, routes }] of sorted.entries()) {
    graph.set(name, { name, rank, transit, routes, links: new Map() });
  }
  for (const link of links) {
    const [from, to] = [graph.get(link.from), graph.get(link.to)];
    if (!from || !to) continue;
    from.links.set(to, link.cost);
    to.links.set(from, link.cost);
  }
  return graph;
}

/** Gathers the items that have the same key, in the order in which they came. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}
