import type { LinkSettings, NodeSettings } from "../topology/topology.js";

/** A node, and the links over which it may route. */
export interface Vertex {
  readonly name: string;
  /** Its position in the order of names, which is what breaks ties. */
  readonly rank: number;
  readonly transit: boolean;
  readonly routes: NodeSettings["routes"];
  readonly links: Map<Vertex, Edge>;
}

export type Edge = Pick<LinkSettings, "cost" | "backup">;

/** As much of a topology as routing depends on. */
export interface Network {
  readonly nodes: ReadonlyMap<string, Pick<NodeSettings, "name" | "transit" | "routes">>;
  readonly links: readonly Pick<LinkSettings, "from" | "to" | "cost" | "backup">[];
}

/** By name, in the order of rank. Routing sees only this: to route round a link, leave the link out. */
export type Graph = ReadonlyMap<string, Vertex>;

/** The same either way round. No node's name has a space, so no two links have one name. */
export function linkName(a: string, b: string): string {
  return a < b ? `${a} ${b}` : `${b} ${a}`;
}

/** `down` has the `linkName` of each link to leave out. */
export function buildGraph({ nodes, links }: Network, down: ReadonlySet<string> = new Set()): Graph {
  // Not by locale: every site must come to the same order.
  const sorted = [...nodes.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const graph = new Map<string, Vertex>();
  for (const [rank, { name, transit, routes }] of sorted.entries()) {
    graph.set(name, { name, rank, transit, routes, links: new Map() });
  }
  for (const link of links) {
    const [from, to] = [graph.get(link.from), graph.get(link.to)];
    if (!from || !to || (down.size > 0 && down.has(linkName(link.from, link.to)))) continue;
    from.links.set(to, link);
    to.links.set(from, link);
  }
  return graph;
}
