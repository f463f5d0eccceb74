import type { Vertex } from "./graph.js";
import { writtenRoute } from "./written-routes.js";

/** The way between the root of a search and one other node, in the direction that a message travels. */
export interface Path {
  readonly cost: number;
  /** The first hop. Of several that cost the same, the first by name. */
  readonly via: Vertex;
}

/** The ways from `source` to each node, as the written routes for `destination` allow them. */
export function pathsFrom(source: Vertex, destination: string): Map<Vertex, Path> {
  const mayForward = forwardingTo(destination);
  return search(source, (near, far, toNear) => (mayForward(near, far) ? (toNear?.via ?? far) : undefined));
}

/** The way from each node to `destination`. */
export function pathsTo(destination: Vertex): Map<Vertex, Path> {
  const mayForward = forwardingTo(destination.name);
  return search(destination, (near, far) => (mayForward(far, near) ? near : undefined));
}

/** The way from each node to `destination`, were there no written routes. */
export function unguidedPathsTo(destination: Vertex): Map<Vertex, Path> {
  return search(destination, (near) => near);
}

/**
 * A node with a written route has that one way out. Every node reckons with the others' written routes, so the
 * cost still to pay falls at each hop, and a derived route can never be part of a loop.
 */
function forwardingTo(destination: string): (from: Vertex, to: Vertex) => boolean {
  return (from, to) => (writtenRoute(from, destination)?.via ?? to.name) === to.name;
}

/** Dijkstra's search. `firstHop` extends a path by one link, or forbids that by returning nothing. */
function search(
  root: Vertex,
  firstHop: (near: Vertex, far: Vertex, toNear: Path | undefined) => Vertex | undefined,
): Map<Vertex, Path> {
  const paths = new Map<Vertex, Path>();
  const frontier: Reached[] = [{ vertex: root, cost: 0 }];
  for (let next = takeCheapest(frontier); next; next = takeCheapest(frontier)) {
    const near = next.vertex;
    const toNear = paths.get(near);
    if (toNear && toNear.cost < next.cost) continue;
    for (const [far, linkCost] of near.links) {
      const cost = next.cost + linkCost;
      const known = paths.get(far);
      if (far === root || (known && known.cost < cost)) continue;
      const via = firstHop(near, far, toNear);
      if (!via || (known?.cost === cost && known.via.rank <= via.rank)) continue;
      paths.set(far, { cost, via });
      if (far.transit && known?.cost !== cost) insert(frontier, { vertex: far, cost });
    }
  }
  return paths;
}

interface Reached {
  readonly vertex: Vertex;
  readonly cost: number;
}

/** The frontier is a binary heap. */
function insert(heap: Reached[], item: Reached): void {
  let at = heap.length;
  while (at > 0) {
    const parent = heap[(at - 1) >> 1];
    if (!parent || parent.cost <= item.cost) break;
    heap[at] = parent;
    at = (at - 1) >> 1;
  }
  heap[at] = item;
}

function takeCheapest(heap: Reached[]): Reached | undefined {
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
