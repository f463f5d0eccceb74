import type { Edge, Graph, Vertex } from "./graph.js";
import { type Guide, guideTo } from "./written-routes.js";

/** The way between the root of a search and one other node, in the direction that a message travels. */
export interface Path {
  /** The end that is not the root. */
  readonly end: Vertex;
  /** How many of its links are backups. */
  readonly backups: number;
  /** How many written hops it passes over for later ones. */
  readonly skipped: number;
  readonly cost: number;
  readonly hops: number;
  /** The first hop. Of several that are as good, the first by name. */
  readonly via: Vertex;
}

/** By the rank of `end`. A check may search thousands of times, and a Map would take most of that time. */
export type Paths = readonly (Path | undefined)[];

/** The ways from `source` to each node. They agree with `pathsTo` as long as `guide` gives no node a choice. */
export function pathsFrom(graph: Graph, source: Vertex, guide: Guide): Paths {
  return findPaths(graph, source, "from", guide);
}

/**
 * The way from each node to `destination`. They form a tree, so none is a loop, and every node that has the same
 * graph finds the same tree.
 *
 * Which written hop is usable depends on what the other nodes choose. So this starts from a tree that reaches every
 * node that can be reached, and moves nodes to earlier hops until none can move. No move is ever undone, so it ends.
 */
export function pathsTo(graph: Graph, destination: Vertex, guide = guideTo(graph, destination.name)): Paths {
  let paths = findPaths(graph, destination, "to", guide);
  if (!paths.some((path) => path && path.skipped > 0)) return paths;
  let next = paths.map((path) => path?.via);
  do {
    const chosen = guide.map((hops, rank) => hops?.filter((hop) => hop === next[rank]?.name));
    paths = findPaths(graph, destination, "to", chosen);
    next = paths.map((path) => path?.via);
  } while (moveToEarlierHops(graph, destination, guide, next));
  return paths;
}

/** A node that has failed, or the two ends of a link that has. */
export type Ends = readonly [Vertex] | readonly [Vertex, Vertex];

/**
 * Returns a function that gives `pathsTo` after one failure, where `stranded` are the nodes whose ways in `before`
 * crossed it. Usually it need search for those nodes alone. Each result holds until the next call.
 */
export function mender(
  graph: Graph,
  destination: Vertex,
  guide: Guide,
  before: Paths,
): (failed: Ends, stranded: readonly Vertex[]) => Paths {
  const search = new Search(destination, "to", guide, before.slice());
  const { paths } = search;
  return (failed, stranded) => {
    for (const rank of search.changed.splice(0)) paths[rank] = before[rank];
    search.fail(failed, stranded);
    for (const far of stranded) {
      far.links.forEach((link, near) => {
        const stands = near.transit && before[near.rank] && paths[near.rank] === before[near.rank];
        if (stands || near === destination) search.offer(near, far, link);
      });
    }
    search.finish();
    if (stranded.every(({ rank }) => !paths[rank]?.skipped)) return paths;
    return without(failed, () => {
      const hasOneWay = stranded.length === 1 && stranded[0]?.links.size === 1;
      return hasOneWay ? paths : pathsTo(graph, destination, guide);
    });
  };
}

/** Takes a link, or all those of a node, out of the graph for as long as `work` lasts. */
function without<Result>([near, only]: Ends, work: () => Result): Result {
  const link = only && near.links.get(only);
  const removed = only && link ? [[only, link] as const] : [...near.links];
  for (const [far] of removed) {
    near.links.delete(far);
    far.links.delete(near);
  }
  const result = work();
  for (const [far, edge] of removed) {
    near.links.set(far, edge);
    far.links.set(near, edge);
  }
  return result;
}

/** The way from each node to `destination`, were there no written routes. */
export function unguidedPathsTo(graph: Graph, destination: Vertex): Paths {
  return findPaths(graph, destination, "to", []);
}

/** Changes `next`, which has each node's next hop by rank, and keeps it a tree. Returns whether any node moved. */
function moveToEarlierHops(
  graph: Graph,
  destination: Vertex,
  guide: Guide,
  next: (Vertex | undefined)[],
): boolean {
  function isUsable(node: Vertex, hop: Vertex | undefined): boolean {
    if (!hop || !node.links.has(hop) || !(hop.transit || hop === destination)) return false;
    let at: Vertex | undefined = hop;
    while (at && at !== node && at !== destination) at = next[at.rank];
    return at === destination;
  }

  let moved = false;
  for (const node of graph.values()) {
    const [hops, current] = [guide[node.rank], next[node.rank]];
    if (!hops || !current || hops[0] === current.name) continue;
    const best = hops.map((name) => graph.get(name)).find((hop) => isUsable(node, hop));
    moved ||= best !== current;
    next[node.rank] = best;
  }
  return moved;
}

/** A backup link outweighs any cost, so none is used while a path without one exists. */
function compare(a: Path, b: Path): number {
  return a.backups - b.backups || a.skipped - b.skipped || a.cost - b.cost;
}

function findPaths(graph: Graph, root: Vertex, direction: Direction, guide: Guide): Paths {
  const search = new Search(root, direction, guide, Array.from<Path | undefined>({ length: graph.size }));
  for (const [far, link] of root.links) search.offer(root, far, link);
  search.finish();
  return search.paths;
}

type Direction = "from" | "to";

/**
 * Dijkstra's search. A node with a written route has those ways out and no other. Every node reckons with the
 * others' written routes, so what is still to pay falls at each hop.
 */
class Search {
  readonly paths: (Path | undefined)[];
  /** The ranks of the nodes whose paths have been changed. */
  readonly changed: number[] = [];
  readonly #root: Vertex;
  readonly #outwards: boolean;
  readonly #guide: Guide;
  readonly #frontier: Path[] = [];
  #failedEnd: Vertex | undefined;
  #otherEnd: Vertex | undefined;

  constructor(root: Vertex, direction: Direction, guide: Guide, paths: (Path | undefined)[]) {
    this.paths = paths;
    this.#root = root;
    this.#outwards = direction === "from";
    this.#guide = guide;
  }

  /** From now on no way crosses this, and the `stranded` have none. */
  fail([end, other]: Ends, stranded: readonly Vertex[]): void {
    [this.#failedEnd, this.#otherEnd] = [end, other];
    if (!other) this.#set(end, undefined);
    for (const node of stranded) this.#set(node, undefined);
  }

  offer(near: Vertex, far: Vertex, link: Edge): void {
    const { paths } = this;
    const outwards = this.#outwards;
    const toNear = paths[near.rank];
    const known = paths[far.rank];
    if (far === this.#root || (toNear && known && compare(known, toNear) <= 0) || this.#isCut(near, far))
      return;
    const hops = this.#guide[(outwards ? near : far).rank];
    const skipped = hops ? hops.indexOf((outwards ? far : near).name) : 0;
    if (skipped < 0) return;
    const path = {
      end: far,
      backups: (toNear?.backups ?? 0) + Number(link.backup),
      skipped: (toNear?.skipped ?? 0) + skipped,
      cost: (toNear?.cost ?? 0) + link.cost,
      via: outwards ? (toNear?.via ?? far) : near,
      hops: (toNear?.hops ?? 0) + 1,
    };
    if (known && (compare(known, path) || known.via.rank - path.via.rank) <= 0) return;
    this.#set(far, path);
    if (far.transit && far.links.size > 1) insert(this.#frontier, path);
  }

  /** Goes on from what has been offered, until there is no better way. */
  finish(): void {
    for (let path = takeCheapest(this.#frontier); path; path = takeCheapest(this.#frontier)) {
      const near = path.end;
      if (this.paths[near.rank] === path) near.links.forEach((link, far) => this.offer(near, far, link));
    }
  }

  #isCut(near: Vertex, far: Vertex): boolean {
    if (far === this.#failedEnd) return near === (this.#otherEnd ?? near);
    return near === this.#failedEnd && far === this.#otherEnd;
  }

  #set({ rank }: Vertex, path: Path | undefined): void {
    this.paths[rank] = path;
    this.changed.push(rank);
  }
}

/** The frontier is a binary heap. */
function insert(heap: Path[], item: Path): void {
  let at = heap.length;
  while (at > 0) {
    const parent = heap[(at - 1) >> 1];
    if (!parent || compare(parent, item) <= 0) break;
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
    const first = heap[left];
    const second = heap[left + 1];
    const lesser = first && second && compare(second, first) < 0 ? left + 1 : left;
    const child = heap[lesser];
    if (!child || compare(child, last) >= 0) break;
    heap[at] = child;
    at = lesser;
  }
  heap[at] = last;
  return cheapest;
}
