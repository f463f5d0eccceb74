import { groupBy } from "../model/group-by.js";
import { MAX_HOPS } from "../model/limits.js";
import { someOf } from "../model/text.js";
import type { Draft } from "../topology/draft-topology.js";
import { type Place, type Problems, START_OF_FILE } from "../topology/problems.js";
import { type Paths, pathsTo, unguidedPathsTo } from "./cheapest-paths.js";
import { blameWrittenRoute, type Check, checkFirstHops, checkWrittenRoutes } from "./check-written-routes.js";
import { buildGraph, type Graph, type Vertex } from "./graph.js";
import { kindsOf } from "./kinds.js";
import { describePart, type Failure } from "./single-failures.js";

/** Demands that a message can get from every node to every other, and names causes rather than pairs. */
export function checkRoutes({ topology, declared }: Draft, problems: Problems): void {
  const graph = buildGraph(topology);
  const check = { graph, declared, problems };
  checkIslands(check);
  // What the file lacks, another node's may have.
  if (topology.routing === "auto") return;
  checkWrittenRoutes(check);

  for (const [destination] of kindsOf(graph)) {
    const paths = pathsTo(graph, destination);
    if (paths.filter(Boolean).length < graph.size - 1) explainGaps(check, destination, paths);
    checkFirstHops(check, destination, paths);
    // One way that is too long implies many more, and the same link mends most of them.
    if (reportLongWay(check, destination, paths)) return;
  }
}

/** A failure that cuts nodes off is no mistake, for messages wait. One that sends them to the hop limit is. */
export function checkFailures({ declared }: Draft, failures: readonly Failure[], problems: Problems): void {
  // As with a way that is always too long, the same link mends most of them.
  const { part, endless } = failures.find((failure) => failure.endless) ?? {};
  if (!part || !endless) return;
  const [from = "", next] = endless.way;
  problems.add(
    declared.get(from)?.place ?? START_OF_FILE,
    `With ${describePart(part)} down, the way from ${from} to ${endless.to}, through ${next}, passes more than ${MAX_HOPS} nodes, and its messages would be dead-lettered.`,
    "Add a link that shortens it.",
  );
}

/** Takes the largest set of linked nodes to be the network, and reports the others. */
function checkIslands(check: Check): void {
  const [mainland = [], ...islands] = findIslands(check.graph).sort((a, b) => b.length - a.length);
  const byDeclaration = groupBy(islands, ([first]) => JSON.stringify(placeOf(check, first)));
  for (const together of byDeclaration) {
    check.problems.add(
      placeOf(check, together[0][0]),
      `There is no way from ${namesOf(together.flat())} to ${namesOf(mainland)}, and no way back.`,
      "Add a link that joins them.",
    );
  }
}

function findIslands(graph: Graph): [Vertex, ...Vertex[]][] {
  const islandOf = new Map<Vertex, string>();
  for (const start of graph.values()) {
    if (islandOf.has(start)) continue;
    const island = new Set([start]);
    for (const node of island) {
      islandOf.set(node, start.name);
      for (const neighbour of node.links.keys()) island.add(neighbour);
    }
  }
  return groupBy(graph.values(), (node) => islandOf.get(node) ?? "");
}

/** Within an island, only a written route or a leaf can stand in the way. */
function explainGaps(check: Check, destination: Vertex, paths: Paths): void {
  const linked = unguidedPathsTo(check.graph, destination);
  for (const { end: node } of linked.filter((path) => path !== undefined)) {
    if (!paths[node.rank]) blameWrittenRoute(check, node, destination.name);
    if (node.transit || !check.problems.wants(placeOf(check, node))) continue;
    const beyond = [...node.links.keys()].filter((far) => far !== destination && !linked[far.rank]);
    if (beyond.length === 0) continue;
    check.problems.add(
      placeOf(check, node),
      `There is no way from ${destination.name} to ${namesOf(beyond)}, and no way back: ` +
        `${node.name} lies between them, and a leaf carries no other node's messages.`,
      `Give ${node.name} "transit: true", or add a link that goes round it.`,
    );
  }
}

function reportLongWay(check: Check, destination: Vertex, paths: Paths): boolean {
  const path = paths.find((each) => each && each.hops >= MAX_HOPS);
  if (!path) return false;
  check.problems.add(
    placeOf(check, path.end),
    `The way from ${path.end.name} to ${destination.name} passes ${path.hops + 1} nodes, and a message may pass only ${MAX_HOPS}.`,
    "Add a link that shortens it.",
  );
  return true;
}

function namesOf(nodes: readonly Vertex[]): string {
  return someOf(nodes.map(({ name }) => name));
}

function placeOf({ declared }: Check, { name }: Vertex): Place {
  return declared.get(name)?.place ?? START_OF_FILE;
}
