import { MAX_HOPS } from "../model/limits.js";
import { MAX_FAILURE_SEARCH } from "../topology/limits.js";
import { type Ends, mender, type Paths, pathsTo } from "./cheapest-paths.js";
import { buildGraph, type Graph, type Network, type Vertex } from "./graph.js";
import { type Kind, kindsOf } from "./kinds.js";
import { guideTo } from "./written-routes.js";

/** A node, or the two ends of a link. */
export type Part = readonly [string] | readonly [string, string];

/** What the failure of one node or link does, once every table has followed it. */
export interface Failure {
  readonly part: Part;
  /** Other parts whose failure does the same, to their own nodes. */
  readonly alike: Part[];
  /** The nodes that have no way to the rest, and none back. A node that has failed is not counted. */
  readonly cutsOff: string[];
  /** Among the rest, the ways that are lost lead from `from` to `to`, or with `bothWays` in either direction. */
  readonly noWay: { readonly from: string[]; readonly to: string[]; readonly bothWays: boolean } | undefined;
  /** The start of a way that loops or passes the hop limit, and where it was to lead. */
  readonly endless: { readonly way: string[]; readonly to: string } | undefined;
}

interface Trial {
  readonly ends: Ends;
  /** By destination, the nodes that have lost their way to it. */
  readonly losses: Map<Vertex, Vertex[]>;
  endless: Failure["endless"];
}

/**
 * Tries each failure of one link or one node, in a network where every node has a way to every other. It returns
 * those that do harm, or nothing if the network has too many different nodes to try.
 *
 * Of each kind of node only the first is made to fail, and the second stands for the rest as a destination.
 */
export function trySingleFailures(network: Network): Failure[] | undefined {
  const graph = buildGraph(network);
  const kinds = kindsOf(graph);
  if (kinds.length * graph.size > MAX_FAILURE_SEARCH) return undefined;
  const kindOf = new Map(kinds.flatMap((kind) => kind.slice(0, 2).map((node) => [node, kind])));
  const isFirst = (node: Vertex): boolean => kindOf.get(node)?.[0] === node;

  const trials = new Map<number, Trial>();
  for (const destination of kindOf.keys()) {
    const guide = guideTo(graph, destination.name);
    const before = pathsTo(graph, destination, guide);
    const mend = mender(graph, destination, guide, before);
    const attempt = (ends: Ends, stranded: readonly Vertex[]): void => {
      if (stranded.length === 0 || !ends.every(isFirst)) return;
      const after = mend(ends, stranded);
      const lost = stranded.filter(({ rank }) => !after[rank]);
      const way = endlessWay(stranded, after);
      if (lost.length === 0 && !way) return;
      const key = ends[0].rank * graph.size + (ends[1] ?? ends[0]).rank;
      const trial = trials.get(key) ?? { ends, losses: new Map(), endless: undefined };
      trials.set(key, trial);
      if (lost.length > 0) trial.losses.set(destination, lost);
      trial.endless ??= way && { way, to: destination.name };
    };
    for (const [node, behind] of nodesBehind(before)) {
      const via = before[node.rank]?.via ?? destination;
      attempt(node.rank < via.rank ? [node, via] : [via, node], [node, ...behind]);
      attempt([node], behind);
    }
  }
  return [...trials].sort(([a], [b]) => a - b).map(([, trial]) => summarise(graph, kindOf, trial));
}

/** For each node, those whose way passes it. Only they need another when it fails, or its own next link does. */
function nodesBehind(paths: Paths): Map<Vertex, Vertex[]> {
  const ends = paths.filter((path) => path !== undefined);
  const behind = new Map(ends.map(({ end }): [Vertex, Vertex[]] => [end, []]));
  for (const { end, via } of ends) {
    for (let at = paths[via.rank]; at; at = paths[at.via.rank]) behind.get(at.end)?.push(end);
  }
  return behind;
}

/** Follows the next hops from each of `sources`, as a message would. */
function endlessWay(sources: readonly Vertex[], paths: Paths): string[] | undefined {
  for (const source of sources) {
    let hops = 0;
    for (let at = paths[source.rank]; at && hops < MAX_HOPS; at = paths[at.via.rank]) hops++;
    if (hops < MAX_HOPS) continue;
    const way = [source.name];
    for (let at = paths[source.rank]; at && way.length <= MAX_HOPS; at = paths[at.via.rank])
      way.push(at.via.name);
    return way;
  }
  return undefined;
}

function summarise(
  graph: Graph,
  kindOf: ReadonlyMap<Vertex, Kind>,
  { ends, losses, endless }: Trial,
): Failure {
  const standsFor = (node: Vertex): Vertex[] => {
    const kind = kindOf.get(node) ?? [];
    return kind[1] === node ? kind.slice(1) : [node];
  };
  const destinations = [...kindOf.keys()].filter((node) => ends.length > 1 || node !== ends[0]);
  const lost = new Map(destinations.map((node) => [node, new Set(losses.get(node))]));

  // The main part of the network is that of the hub which most nodes can still reach. A leaf may be in two parts.
  const lossesOf = (node: Vertex): number => (node.transit ? 0 : graph.size) + (lost.get(node)?.size ?? 0);
  const hub = destinations.reduce((best, node) =>
    (lossesOf(node) - lossesOf(best) || best.links.size - node.links.size) < 0 ? node : best,
  );
  const unreached = new Set(destinations.filter((node) => lost.get(node)?.has(hub)).flatMap(standsFor));
  const apart = new Set(losses.get(hub)?.filter((node) => unreached.has(node)));
  const rest = destinations.filter((node) => !apart.has(node));
  const cutOff = new Set([...apart].filter((node) => rest.every((to) => lost.get(to)?.has(node))));

  const [from, to] = [new Set<Vertex>(), new Set<Vertex>()];
  let bothWays = false;
  for (const [destination, sources] of losses) {
    const others = cutOff.has(destination) ? [] : sources.filter((source) => !cutOff.has(source));
    if (others.length === 0) continue;
    const isWayBack = apart.has(destination);
    bothWays ||= isWayBack;
    for (const node of others) (isWayBack ? to : from).add(node);
    for (const node of standsFor(destination)) (isWayBack ? from : to).add(node);
  }

  const namesOf = (nodes: ReadonlySet<Vertex>): string[] =>
    [...graph.values()].filter((node) => nodes.has(node)).map(({ name }) => name);
  const [near = [], far] = ends.map((end) => kindOf.get(end) ?? [end]);
  const parts = near.flatMap(({ name }): Part[] => far?.map((end) => [name, end.name]) ?? [[name]]);
  return {
    part: ends[1] ? [ends[0].name, ends[1].name] : [ends[0].name],
    alike: parts.slice(1),
    cutsOff: namesOf(cutOff),
    noWay: from.size > 0 ? { from: namesOf(from), to: namesOf(to), bothWays } : undefined,
    endless,
  };
}

/** "link hq-north" or "node hq". */
export function describePart(part: Part): string {
  return `${part.length > 1 ? "link" : "node"} ${part.join("-")}`;
}
