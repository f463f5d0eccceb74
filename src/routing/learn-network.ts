import { MAX_LINKS, MAX_NODES } from "../topology/limits.js";
import { type Description, type Descriptions, worseOf } from "./description.js";
import type { Edge, Network } from "./graph.js";

export interface LearnedNetwork extends Network {
  /** Whether nodes or links were left out, for being over their limits. */
  readonly overflows?: boolean;
}

type Link = Network["links"][number];

const NO_ROUTES = new Map<string, string[]>();

/** What a file says of each of its nodes. */
export function describeAll({ nodes, links }: Network): Descriptions {
  const all = new Map(
    Array.from(nodes.values(), ({ name, transit }) => [name, { transit, links: new Map<string, Edge>() }]),
  );
  for (const { from, to, cost, backup } of links) {
    all.get(from)?.links.set(to, { cost, backup });
    all.get(to)?.links.set(from, { cost, backup });
  }
  return all;
}

/**
 * The network of `self`, from what nodes have said of themselves and, for itself, from what its file has `written`.
 *
 * Its core is what can be reached over links that both ends name. That depends on no file, so nodes with the same
 * records agree on it, and their tables make no loop. A node that is only _expected_, by a node of the core or further
 * out by the file, hangs from the core by one link. So messages for it have somewhere to wait, and no way within the
 * core can lead through it.
 */
export function learnNetwork(self: string, written: Descriptions, heard: Descriptions): LearnedNetwork {
  const said = (node: string): Description | undefined => (node === self ? written : heard).get(node);
  const transit = new Map([[self, said(self)?.transit ?? false]]);
  const links: Link[] = [];
  let overflows = false;
  const add = (link: Link, carries: boolean): void => {
    const isFull = links.length >= MAX_LINKS || (transit.size >= MAX_NODES && !transit.has(link.to));
    overflows ||= isFull;
    if (isFull) return;
    links.push(link);
    transit.set(link.to, carries);
  };

  const followed = new Set<string>();
  for (const [from, carries] of transit) {
    if (!carries && from !== self) continue;
    followed.add(from);
    for (const [to, link] of said(from)?.links ?? []) {
      const far = said(to);
      const back = far?.links.get(from);
      if (far && back && !followed.has(to)) add({ from, to, ...worseOf(link, back) }, far.transit);
    }
  }

  // A leaf's own link is the last resort, since nobody else's messages could follow it.
  const order = (a: Link, b: Link): number =>
    Number(transit.get(b.from)) - Number(transit.get(a.from)) ||
    Number(a.backup) - Number(b.backup) ||
    a.cost - b.cost ||
    (a.from < b.from ? -1 : 1);
  /** Adds the nodes that `ring` expects, each by its best link. Returns those from which others may hang. */
  const hangFrom = (
    ring: readonly string[],
    account: (node: string) => Description | undefined,
  ): string[] => {
    const best = new Map<string, Link>();
    for (const from of ring) {
      for (const [to, edge] of account(from)?.links ?? []) {
        const [link, known] = [{ from, to, ...edge }, best.get(to)];
        if (!transit.has(to) && (!known || order(link, known) < 0)) best.set(to, link);
      }
    }
    for (const link of best.values()) add(link, written.get(link.to)?.transit ?? false);
    return [...best.keys()].filter((node) => transit.get(node));
  };
  let ring = hangFrom([...followed], said);
  while (ring.length > 0) ring = hangFrom(ring, (node) => written.get(node));

  // A node of the file stays known even if no link leads to it.
  for (const node of written.keys()) if (!transit.has(node)) transit.set(node, false);
  const nodes = new Map(
    Array.from(transit, ([name, carries]) => [name, { name, transit: carries, routes: NO_ROUTES }]),
  );
  return { nodes, links, overflows };
}
