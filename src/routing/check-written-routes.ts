import { MAX_HOPS } from "../model/limits.js";
import { matches } from "../model/node-pattern.js";
import { quote, someOf } from "../model/text.js";
import type { Draft } from "../topology/draft-topology.js";
import { type Located, type Problems } from "../topology/problems.js";
import type { Paths } from "./cheapest-paths.js";
import type { Graph, Vertex } from "./graph.js";
import { writtenRoute } from "./written-routes.js";

/** What the checks of routing work on. */
export interface Check {
  readonly graph: Graph;
  readonly declared: Draft["declared"];
  readonly problems: Problems;
}

/** Judges each written route by itself: it must match a node, and name a neighbour that may carry the message. */
export function checkWrittenRoutes(check: Check): void {
  const { graph, declared, problems } = check;
  const matched = new Map<string, string[]>();
  const destinationsOf = (pattern: string): string[] => {
    if (!pattern.includes("*")) return graph.has(pattern) ? [pattern] : [];
    const found = matched.get(pattern) ?? [...graph.keys()].filter((name) => matches(pattern, name));
    matched.set(pattern, found);
    return found;
  };

  for (const node of graph.values()) {
    const inForce = new Map(declared.get(node.name)?.written.routes?.map((route) => [route[0].value, route]));
    for (const [{ value: pattern, place }, hops] of inForce.values()) {
      const destinations = destinationsOf(pattern);
      if (destinations.length === 0 && problems.wants(place)) {
        const remedy = problems.suggest(pattern, graph.keys(), "Correct the route, or remove it.");
        problems.add(place, `${quote(pattern)} matches no node.`, remedy);
      }
      for (const hop of hops)
        if (problems.wants(hop.place)) checkHop(check, node, hop, pattern, destinations);
    }
  }
}

function checkHop(
  { graph, problems }: Check,
  node: Vertex,
  hop: Located<string>,
  pattern: string,
  destinations: readonly string[],
): void {
  const via = graph.get(hop.value);
  const goesBeyond = (name: string): boolean =>
    name !== hop.value && name !== node.name && writtenRoute(node, name)?.pattern === pattern;

  if (!via) {
    const remedy = problems.suggest(hop.value, graph.keys(), `Name a neighbour of ${node.name}.`);
    problems.add(hop.place, `There is no node ${quote(hop.value)}.`, remedy);
  } else if (via === node) {
    problems.add(
      hop.place,
      `${node.name} has a route through itself.`,
      "Give this route only to its neighbours.",
    );
  } else if (!node.links.has(via)) {
    const neighbours = someOf(Array.from(node.links.keys(), ({ name }) => name));
    const remedy = neighbours
      ? `Route through one that is (${neighbours}), or link the two.`
      : "Link the two.";
    problems.add(hop.place, `${via.name} is not a neighbour of ${node.name}.`, remedy);
  } else if (!via.transit && destinations.some(goesBeyond)) {
    const remedy = `Route through another neighbour, or give ${via.name} "transit: true".`;
    problems.add(hop.place, `${via.name} is a leaf, which carries no other node's messages.`, remedy);
  }
}

/**
 * Nodes whose first hops form a loop would fall back on later ones, and their names would decide which. Nobody means
 * that.
 */
export function checkFirstHops(check: Check, destination: Vertex, paths: Paths): void {
  const firstHop = (node: Vertex): Vertex | undefined =>
    node === destination ? undefined : check.graph.get(writtenRoute(node, destination.name)?.hops[0] ?? "");
  for (const node of check.graph.values()) {
    const path = paths[node.rank];
    if (!path || (firstHop(node) ?? path.via) === path.via) continue;
    const way = new Set<Vertex>();
    let at: Vertex | undefined = node;
    for (; at && !way.has(at) && way.size <= MAX_HOPS; at = firstHop(at)) way.add(at);
    const first = [...way].reduce((a, b) => (a.rank < b.rank ? a : b));
    if (at === node) blameWrittenRoute(check, first, destination.name);
  }
}

/** Finds the written route to blame when `source` has links to `destination` and still does not get there. */
export function blameWrittenRoute(
  { graph, declared, problems }: Check,
  source: Vertex,
  destination: string,
): void {
  const way = [source];
  for (let at = source; ;) {
    const route = writtenRoute(at, destination);
    const next = route && graph.get(route.hops[0] ?? "");
    const place = declared
      .get(at.name)
      ?.written.routes?.findLast(([key]) => key.value === route?.pattern)?.[0].place;
    // A node with no written route is not the cause, and a hop that cannot be taken is reported by itself.
    if (!place || !next || !at.links.has(next) || !next.transit) return;

    if (way.includes(next) || way.length > MAX_HOPS) {
      // Each loop is told once, starting from its first member by name.
      if (way.some(({ rank }) => rank < source.rank) || way.indexOf(next) > 0) return;
      const loop = [...way, next].map(({ name }) => name).join(" -> ");
      const fault = next === source ? "form a loop" : "never get there";
      return problems.add(
        place,
        `The routes to ${destination} ${fault}: ${loop}.`,
        "Change or remove one of them.",
      );
    }
    if (!writtenRoute(next, destination)) {
      const message = `${at.name} routes ${destination} through ${next.name}, from where every way loops back or ends.`;
      return problems.add(place, message, "Route through another neighbour, or remove the route.");
    }
    way.push(next);
    at = next;
  }
}
