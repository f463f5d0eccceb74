import type { Link, NodeStatus, Report, Status, Trouble } from "./api.js";
import { byName } from "./format.js";

export type Health = "good" | "warning" | "critical" | "away";

export interface Site extends NodeStatus {
  readonly health: Health;
  readonly troubles: readonly Trouble[];
  readonly wires: Wire[];
  /** By neighbour, messages a second. */
  readonly rates: ReadonlyMap<string, number>;
}

/** A link, from what both of its ends say. */
export interface Wire {
  readonly key: string;
  readonly from: string;
  readonly to: string;
  readonly backup: boolean;
  /** It is unknown if neither end can be asked. */
  readonly state: Link["state"] | "unknown";
  readonly reason: string;
  /** Whether routes go round it. */
  readonly failedOver: boolean;
  /** The messages that wait to cross it, in either direction. */
  readonly backlog: number;
  /** Messages a second, from `from` and towards it. */
  readonly forth: number;
  readonly back: number;
}

/** A status, arranged for drawing. */
export interface Network extends Omit<Status, "network" | "node" | "nodes" | "links"> {
  readonly name: string;
  /** The node that serves this page. */
  readonly home: string;
  /** In the order of their names. */
  readonly sites: ReadonlyMap<string, Site>;
  readonly wires: readonly Wire[];
}

const GRAVEST_FIRST = ["paused", "down", "stalled", "up"] as const;

/** Rates follow from the difference to the status `before`. */
export function readNetwork(status: Status, before: Network | undefined): Network {
  const troublesAt = Map.groupBy(
    status.troubles.flatMap((trouble) => trouble.nodes.map((node) => ({ node, trouble }))),
    ({ node }) => node,
  );
  const sites = new Map<string, Site>();
  for (const node of status.nodes.toSorted((a, b) => byName(a.name, b.name))) {
    const troubles = troublesAt.get(node.name)?.map(({ trouble }) => trouble) ?? [];
    const rates = ratesOf(node, before?.sites.get(node.name));
    sites.set(node.name, { ...node, troubles, health: healthOf(node, troubles), wires: [], rates });
  }
  const wires = new Map<string, Wire>();
  for (const link of status.links) {
    const [from, to, key] = [sites.get(link.from), sites.get(link.to), wireKey(link.from, link.to)];
    if (!from || !to || wires.has(key)) continue;
    const wire = { ...link, key, ...conditionOf(from, to) };
    wires.set(key, wire);
    for (const end of [from, to]) end.wires.push(wire);
  }
  return {
    ...status,
    name: status.network,
    home: status.node,
    sites,
    wires: [...wires.values()],
  };
}

/** The same either way round. */
export function wireKey(a: string, b: string): string {
  return a < b ? `${a} ${b}` : `${b} ${a}`;
}

export function sum<Item>(items: Iterable<Item>, figureOf: (item: Item) => number | undefined): number {
  let total = 0;
  for (const item of items) total += figureOf(item) ?? 0;
  return total;
}

function healthOf({ presence }: NodeStatus, troubles: readonly Trouble[]): Health {
  if (presence === "offline" || presence === "silent") return "away";
  if (troubles.some(({ severity }) => severity === "critical")) return "critical";
  return troubles.length > 0 ? "warning" : "good";
}

function ratesOf({ presence, report }: NodeStatus, before: Site | undefined): Site["rates"] {
  const earlier = before?.report;
  if (presence !== "online" || !report || earlier?.run !== report.run) return new Map();
  const seconds = (report.uptimeMs - earlier.uptimeMs) / 1000;
  if (seconds <= 0) return before?.rates ?? new Map();
  const sent = new Map(earlier.links.map(({ link }) => [link.peer, link.messagesSent]));
  return new Map(
    report.links.map(({ link: { peer, messagesSent } }) => [
      peer,
      Math.max(0, messagesSent - (sent.get(peer) ?? messagesSent)) / seconds,
    ]),
  );
}

function conditionOf(from: Site, to: Site): Omit<Wire, "key" | "from" | "to" | "backup"> {
  const [near, far] = [endOf(from, to), endOf(to, from)];
  // The last report of a node that is away still has a backlog, but says nothing of the link's state.
  const fresh = [from.presence === "online" && near, to.presence === "online" && far].flatMap((end) =>
    end ? end.link : [],
  );
  const [gravest] = GRAVEST_FIRST.flatMap((state) => fresh.find((link) => link.state === state) ?? []);
  return {
    state: gravest?.state ?? "unknown",
    reason: gravest?.reason ?? "Neither end can be asked.",
    failedOver: fresh.some((link) => link.failedOver),
    backlog: sum([near, far], (end) => end?.backlog?.queue.depth),
    forth: from.rates.get(to.name) ?? 0,
    back: to.rates.get(from.name) ?? 0,
  };
}

function endOf({ report }: Site, { name }: Site): Report["links"][number] | undefined {
  return report?.links.find(({ link }) => link.peer === name);
}
