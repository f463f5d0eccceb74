import { matches } from "../model/node-pattern.js";
import type { Graph, Vertex } from "./graph.js";

export interface WrittenRoute {
  readonly pattern: string;
  /** Best first. The node uses no other. */
  readonly hops: readonly string[];
}

/** The most exact of a node's written routes to `destination`: its name, else the pattern that spells most of it. */
export function writtenRoute({ routes }: Vertex, destination: string): WrittenRoute | undefined {
  if (routes.size === 0) return undefined;
  const pattern = routes.has(destination)
    ? destination
    : patternsOf(routes).find((each) => matches(each, destination));
  const hops = pattern === undefined ? undefined : routes.get(pattern);
  return pattern === undefined || hops === undefined ? undefined : { pattern, hops };
}

/** By rank, the neighbours to which a node may hand a message, best first. A node with no entry may use any. */
export type Guide = readonly (readonly string[] | undefined)[];

export function guideTo(graph: Graph, destination: string): Guide {
  return Array.from(graph.values(), (node) => writtenRoute(node, destination)?.hops);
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

/**
 * Returns a function that gives two destinations the same key only if they have the same links, and no route names
 * either as a hop. If they are also treated alike, the ways to them differ only in the last step, and neither lies on
 * a way to the other. The cost of a node's only link decides nothing, and matters only to those who report it.
 */
export function positionIn(graph: Graph, costs: "all" | "deciding"): (destination: Vertex) => string {
  const hops = new Set([...graph.values()].flatMap(({ routes }) => [...routes.values()].flat()));
  return ({ name, links }) =>
    hops.has(name)
      ? name
      : Array.from(links, ([{ rank }, { cost, backup }]) =>
          costs === "all" || links.size > 1 ? `${rank}:${cost}:${backup}` : `${rank}:`,
        )
          .sort()
          .join();
}
