import { groupBy } from "../model/group-by.js";
import type { Graph, Vertex } from "./graph.js";
import { positionIn, treatmentIn } from "./written-routes.js";

/** Nodes with the same links and routes, which all routes treat alike. They stand or fall together. */
export type Kind = [Vertex, ...Vertex[]];

export function kindsOf(graph: Graph): Kind[] {
  const [treatment, position] = [treatmentIn(graph), positionIn(graph, "deciding")];
  return groupBy(graph.values(), (node) =>
    JSON.stringify([node.transit, position(node), [...node.routes], treatment(node)]),
  );
}
