import { neighboursOf } from "../../src/topology/topology.js";
import type { Topology } from "../../src/topology/topology.js";

/** The least that a node's file says under `routing: auto`: itself, its links, and no more of a neighbour than its address. */
export function ownFile(whole: Topology, node: string): Topology {
  const neighbours = neighboursOf(whole, node);
  const nodes = [...whole.nodes].flatMap(([name, settings]) => {
    if (name === node) return [[name, settings] as const];
    const bare = {
      ...settings,
      transit: settings.addresses.length > 0,
      queues: new Map(),
      subscriptions: [],
    };
    return neighbours.has(name) ? [[name, bare] as const] : [];
  });
  return {
    ...whole,
    nodes: new Map(nodes),
    links: whole.links.filter(({ from, to }) => from === node || to === node),
  };
}
