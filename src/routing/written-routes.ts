import { matches } from "../model/node-pattern.js";
import type { Graph, Vertex } from "./graph.js";

export interface WrittenRoute {
  readonly pattern: string;
  readonly via: string;
}

/** The most exact of a node's written routes to `destination`: its name, else the pattern that spells most of it. */
export function writtenRoute({ routes }: Vertex, destination: string): WrittenRoute | undefined {
  if (routes.size === 0) return undefined;
  const pattern = routes.has(destination)
    ? destination
    : patternsOf(routes).find((each) => matches(each, destination));
  const via = pattern === undefined ? undefined : routes.get(pattern)?.[0];
  return pattern === undefined || via === undefined ? undefined : { pattern, via };
}

const sortedPatterns = new WeakMap<Vertex["routes"], string[]>();

/** Those with a `*`, the most exact first. */
function patternsOf(routes: Vertex["routes"]): string[] {
  let patterns = sortedPatterns.get(routes);
  if (!patterns) {
    const spelt = (pattern: string): number => pattern.replaceAll("*", "").length;
    patterns = [...routes.keys()]
      .filter((key) => key.includes("*"))
      .sort((a, b) => spelt(b) - spelt(a) || (a < b ? -1 : 1));
    sortedPatterns.set(routes, patterns);
  }
  return patterns;
}

/**
 * Returns a function that gives two destinations the same key only if all written routes treat them alike.
 * One search then serves for both, which is what makes thousands of stores cheap.
 */
export function treatmentIn(graph: Graph): (destination: Vertex) => string {
  const patterns = new Set<string>();
  const byName = new Map<string, string>();
  for (const { rank, routes } of graph.values()) {
    for (const [key, hops] of routes) {
      if (key.includes("*")) patterns.add(key);
      else byName.set(key, `${byName.get(key) ?? ""} ${rank}>${hops.join()}`);
    }
  }
  const all = [...patterns];
  return ({ name }) => all.filter((pattern) => matches(pattern, name)).join() + (byName.get(name) ?? "");
}
