import { buildGraph, type Graph, type Network } from "./graph.js";

/** A leaf can only be the start or the end of a way, so two ways between the same nodes have at most two. */
const MAX_LEAVES = 2;

const graphs = new WeakMap<Network, Graph>();

/**
 * Whether the failure of the link between `a` and `b` could give any message another way, alone or with other
 * failures. It takes no account of written routes, so it may say yes where they forbid that way.
 */
export function hasAlternative(network: Network, a: string, b: string): boolean {
  const graph = graphs.get(network) ?? buildGraph(network);
  graphs.set(network, graph);
  const [start, end] = [graph.get(a), graph.get(b)];
  if (!start || !end || !start.links.has(end) || start.links.size < 2 || end.links.size < 2) return false;

  // Looks for a ring through the link. Each round may pass one more leaf than the last.
  const seen = new Set([start]);
  let round = [start];
  for (let leaves = Number(!start.transit) + Number(!end.transit); leaves <= MAX_LEAVES; leaves++) {
    const beyondLeaf: typeof round = [];
    for (const near of round) {
      if (near !== start && near.links.has(end)) return true;
      for (const far of near.links.keys()) {
        if (far === end || seen.has(far)) continue;
        seen.add(far);
        (far.transit ? round : beyondLeaf).push(far);
      }
    }
    round = beyondLeaf;
  }
  return false;
}
