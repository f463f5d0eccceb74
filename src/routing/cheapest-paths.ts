import type { Graph, Vertex } from "./graph.js";
import { writtenRoute } from "./written-routes.js";

/** The way between the root of a search and one other node, in the direction that a message travels. */
export interface Path {
  /** The end that is not the root. */
  readonly end: Vertex;
  readonly cost: number;
  readonly hops: number;
  /** The first hop. Of several that cost the same, the first by name. */
  readonly via: Vertex;
}

/** By the rank of `end`. A check may search thousands of times, and a Map would take most of that time. */
export type Paths = readonly (Path | undefined)[];

/** The ways from `source` to each node, as the written routes for `destination` allow them. */
export function pathsFrom(graph: Graph, source: Vertex, destination: string): Paths {
  return search(graph, source, (near, far, toNear) =>
    mayForward(near, far, destination) ? (toNear?.via ?? far) : undefined,
  );
}

/** The way from each node to `destination`. */
export function pathsTo(graph: Graph, destination: Vertex): Paths {
  return search(graph, destination, (near, far) =>
    mayForward(far, near, destination.name) ? near : undefined,
  );
}

/** The way from each node to `destination`, were there no written routes. */
export function unguidedPathsTo(graph: Graph, destination: Vertex): Paths {
  return search(graph, destination, (near) => near);
}

/**
 * A node with a written route has that one way out. Every node reckons with the others' written routes, so the
 * cost still to pay falls at each hop, and a derived route can never be part of a loop.
 */
function mayForward(from: Vertex, to: Vertex, destination: string): boolean {
  const written = writtenRoute(from, destination);
  return !written || written.via === to.name;
}

/** Dijkstra's search. `firstHop` extends a path by one link, or forbids that by returning nothing. */
function search(
  graph: Graph,
  root: Vertex,
  firstHop: (near: Vertex, far: Vertex, toNear: Path | undefined) => Vertex | undefined,
): Paths {
  const paths: (Path | undefined)[] = [];
  paths.length = graph.size;
  const frontier: Path[] = [];

  function extend(near: Vertex, toNear: Path | undefined): void {
    for (const [far, linkCost] of near.links) {
      const cost = (toNear?.cost ?? 0) + linkCost;
      const known = paths[far.rank];
      if (far === root || (known && known.cost < cost)) continue;
      const via = firstHop(near, far, toNear);
      if (!via || (known?.cost === cost && known.via.rank <= via.rank)) continue;
      const path = { end: far, cost, hops: (toNear?.hops ?? 0) + 1, via };
      paths[far.rank] = path;
      if (far.transit && far.links.size > 1) insert(frontier, path);
    }
  }

  extend(root, undefined);
  for (let path = takeCheapest(frontier); path; path = takeCheapest(frontier)) {
    if (paths[path.end.rank] === path) extend(path.end, path);
  }
  return paths;
}

/** The frontier is a binary heap. */
function insert(heap: Path[], item: Path): void {
  let at = heap.length;
  while (at > 0) {
    const parent = heap[(at - 1) >> 1];
    if (!parent || parent.cost <= item.cost) break;
    heap[at] = parent;
    at = (at - 1) >> 1;
  }
  heap[at] = item;
}

function takeCheapest(heap: Path[]): Path | undefined {
  const cheapest = heap[0];
  const last = heap.pop();
  if (!last || heap.length === 0) return cheapest;
  let at = 0;
  for (;;) {
    const left = 2 * at + 1;
    const lesser = (heap[left + 1]?.cost ?? Infinity) < (heap[left]?.cost ?? Infinity) ? left + 1 : left;
    const child = heap[lesser];
    if (!child || child.cost >= last.cost) break;
    heap[at] = child;
    at = lesser;
  }
  heap[at] = last;
  return cheapest;
}
