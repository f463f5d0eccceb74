import { buildGraph } from "./graph.js";
import type { Network, Vertex } from "./graph.js";

/**
 * The nodes that messages between two others could be at, whatever had become of the links. It leaves out leaves and
 * dead ends, so that a site which is switched off elsewhere in the network does not leave every loss in doubt.
 */
export function carriersBetween(network: Network, origin: string, destination: string): string[] {
  const carriers = new Set(buildGraph(network).values());
  const isEnd = ({ name }: Vertex): boolean => name === origin || name === destination;
  const doubtful = [...carriers];
  for (let vertex = doubtful.pop(); vertex; vertex = doubtful.pop()) {
    if (isEnd(vertex) || (vertex.transit && vertex.links.size > 1) || !carriers.delete(vertex)) continue;
    for (const neighbour of vertex.links.keys()) {
      neighbour.links.delete(vertex);
      doubtful.push(neighbour);
    }
  }
  return [...carriers].flatMap((vertex) => (isEnd(vertex) ? [] : vertex.name));
}
