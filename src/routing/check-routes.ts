import { MAX_HOPS } from "../model/limits.js";
import { quote } from "../model/text.js";
import type { Draft } from "../topology/draft-topology.js";
import { type Place, type Problems, someOf, START_OF_FILE } from "../topology/problems.js";
import { type Path, pathsTo, unguidedPathsTo } from "./cheapest-paths.js";
import { buildGraph, type Graph, groupBy, type Vertex } from "./graph.js";
import { matches, treatmentIn, writtenRoute } from "./written-routes.js";

interface Check {
  readonly graph: Graph;
  readonly declared: Draft["declared"];
  readonly problems: Problems;
}

/** Nodes that routing cannot tell apart, so that what holds for the first holds for all. */
type Twins = readonly [Vertex, ...Vertex[]];

/** Demands that a message can get from every node to every other. */
export function checkRoutes({ topology, declared }: Draft, problems: Problems): void {
  const graph = buildGraph(topology);
  const check = { graph, declared, problems };
  checkWrittenRoutes(check);

  const cutOff: { twins: Twins; reach: number }[] = [];
  let longest: Way | undefined;
  for (const twins of findTwins(graph)) {
    const [destination] = twins;
    const paths = pathsTo(destination);
    if (paths.size < graph.size - 1) {
      const linked = unguidedPathsTo(destination);
      for (const source of linked.keys()) if (!paths.has(source)) explainFailure(check, source, destination);
      if (linked.size < graph.size - 1) cutOff.push({ twins, reach: linked.size });
    }
    const way = longestWay(paths, destination);
    if (way.nodes > (longest?.nodes ?? MAX_HOPS)) longest = way;
  }

  reportCutOff(
    check,
    cutOff.sort((a, b) => a.reach - b.reach).map(({ twins }) => twins),
  );
  if (longest) {
    problems.add(
      placeOfNode(check, longest.from),
      `The way from ${longest.from.name} to ${longest.to.name} passes ${longest.nodes} nodes, and a message may pass ${MAX_HOPS}.`,
      "Add a link that shortens it.",
    );
  }
}

function checkWrittenRoutes({ graph, declared, problems }: Check): void {
  const names = [...graph.keys()];
  const matched = new Map<string, string[]>();
  const destinationsOf = (pattern: string): string[] => {
    if (!pattern.includes("*")) return graph.has(pattern) ? [pattern] : [];
    const found = matched.get(pattern) ?? names.filter((name) => matches(pattern, name));
    matched.set(pattern, found);
    return found;
  };
  const reported = new Set<Place>();

  for (const node of graph.values()) {
    const routes = new Map(declared.get(node.name)?.written.routes?.map((route) => [route[0].value, route]));
    for (const [{ value: pattern, place }, [hop]] of routes.values()) {
      if (!hop || reported.has(place)) continue;
      const report = (at: Place, message: string, remedy: string): void => {
        reported.add(place);
        problems.add(at, message, remedy);
      };
      const destinations = destinationsOf(pattern);
      if (destinations.length === 0) {
        report(
          place,
          `${quote(pattern)} matches no node.`,
          problems.suggest(pattern, names, "Correct the route, or remove it."),
        );
      }
      const via = graph.get(hop.value);
      if (!via) {
        report(
          hop.place,
          `There is no node ${quote(hop.value)}.`,
          problems.suggest(hop.value, names, `Name a neighbour of ${node.name}.`),
        );
      } else if (!node.links.has(via)) {
        const neighbours = someOf(Array.from(node.links.keys(), ({ name }) => name));
        report(
          hop.place,
          `${via.name} is not a neighbour of ${node.name}.`,
          neighbours ? `Route through one that is (${neighbours}), or link the two.` : "Link the two.",
        );
      } else if (
        !via.transit &&
        destinations.some(
          (name) => name !== via.name && name !== node.name && writtenRoute(node, name)?.pattern === pattern,
        )
      ) {
        report(
          hop.place,
          `${via.name} is a leaf, which carries no other node's messages.`,
          `Route through another neighbour, or give ${via.name} "transit: true".`,
        );
      }
    }
  }
}

function findTwins(graph: Graph): Twins[] {
  const treatment = treatmentIn(graph);
  const hops = new Set([...graph.values()].flatMap(({ routes }) => [...routes.values()].flat()));
  return groupBy(graph.values(), (node) => {
    if (hops.has(node.name)) return node.name;
    const links = Array.from(node.links, ([{ rank }, cost]) => `${rank}:${cost}`).sort();
    return JSON.stringify([node.transit, links, [...node.routes], treatment(node)]);
  });
}

/** Follows the written routes from a node that has links to `destination` and still does not get there. */
function explainFailure(check: Check, source: Vertex, destination: Vertex): void {
  const way = [source];
  for (let at = source; way.length <= MAX_HOPS;) {
    const route = writtenRoute(at, destination.name);
    const next = route && check.graph.get(route.via);
    // A node with no written route is not the cause, and a hop that cannot be taken is already reported.
    if (!route || !next || !at.links.has(next) || !next.transit) return;
    const report = (message: string, remedy: string): void =>
      check.problems.add(placeOfRoute(check, at, route.pattern), message, remedy);

    if (way.includes(next)) {
      // Each loop is told once, starting from its first member by name.
      if (next !== source || way.some(({ rank }) => rank < source.rank)) return;
      const loop = [...way, next].map(({ name }) => name).join(" -> ");
      return report(
        `The routes to ${destination.name} form a loop: ${loop}.`,
        "Change or remove one of them.",
      );
    }
    if (!writtenRoute(next, destination.name)) {
      return report(
        `${at.name} routes ${destination.name} through ${next.name}, which has no way there that does not loop back or end.`,
        "Route through another neighbour, or remove the route.",
      );
    }
    way.push(next);
    at = next;
  }
}

/** Blames the most isolated first, and tells of each pair once. */
function reportCutOff(check: Check, groups: readonly Twins[]): void {
  const blamed = new Set<Vertex>();
  const done = new Set<Vertex>();
  for (const twins of groups) {
    const [first] = twins;
    if (done.has(first) || check.problems.isFull) continue;
    const linked = unguidedPathsTo(first);
    const beyond = [...check.graph.values()].filter(
      (node) => node !== first && !linked.has(node) && !blamed.has(node),
    );
    if (beyond.length === 0) continue;

    // Those that a transit node can reach, and that reach no more than it does, share its fate.
    const island = first.transit ? groups.filter(([other]) => other.transit && linked.has(other)).flat() : [];
    const stranded = [...new Set([...twins, ...island, ...dependants(linked, first)])];
    const names = new Set(stranded.map(({ name }) => name));
    const others = beyond.map(({ name }) => name).filter((name) => !names.has(name));
    const leaf = [...linked.keys()].find(
      (node) => !node.transit && [...node.links.keys()].some((far) => far !== first && !linked.has(far)),
    );
    check.problems.add(
      placeOfNode(check, first),
      `There is no way from ${someOf([...names])} to ${someOf(others) || "each other"}, and no way back.`,
      leaf ? `Add a link, or give the leaf ${leaf.name} "transit: true".` : "Add a link that joins them.",
    );
    for (const node of stranded) {
      blamed.add(node);
      done.add(node);
    }
  }
}

/** The leaves that have no links but to the transit nodes around `first`. */
function dependants(linked: ReadonlyMap<Vertex, Path>, first: Vertex): Vertex[] {
  if (!first.transit) return [];
  const isInside = (node: Vertex): boolean => node === first || (node.transit && linked.has(node));
  return [...linked.keys()].filter((node) => !node.transit && [...node.links.keys()].every(isInside));
}

interface Way {
  readonly from: Vertex;
  readonly to: Vertex;
  /** Both ends included. */
  readonly nodes: number;
}

function longestWay(paths: ReadonlyMap<Vertex, Path>, to: Vertex): Way {
  const lengths = new Map<Vertex, number>();
  let longest: Way = { from: to, to, nodes: 1 };
  // The cost falls at each hop, so in this order a node's next hop has always been measured already.
  for (const [from, { via }] of [...paths].sort(([, a], [, b]) => a.cost - b.cost)) {
    const nodes = (lengths.get(via) ?? 1) + 1;
    lengths.set(from, nodes);
    if (nodes > longest.nodes) longest = { from, to, nodes };
  }
  return longest;
}

function placeOfNode({ declared }: Check, { name }: Vertex): Place {
  return declared.get(name)?.place ?? START_OF_FILE;
}

function placeOfRoute({ declared }: Check, { name }: Vertex, pattern: string): Place {
  return (
    declared.get(name)?.written.routes?.findLast(([key]) => key.value === pattern)?.[0].place ?? START_OF_FILE
  );
}
