import { groupBy } from "../../model/group-by.js";
import type { LinkSettings, NodeSettings, Topology } from "../../topology/topology.js";
import { routingTable } from "../routing-table.js";

/** Each node's table is made twice. With this many that takes seconds. */
export const MAX_NODES_COMPARED = 1000;

/** Things that have names. */
export interface Changes {
  readonly added: string[];
  readonly removed: string[];
  /** With the keys of the file that differ. */
  readonly changed: { readonly name: string; readonly settings: string[] }[];
}

/** A neighbour is null where there is no route. */
export interface RouteChange {
  readonly node: string;
  readonly destinations: string[];
  readonly before: string | null;
  readonly after: string | null;
}

export interface Comparison {
  readonly nodes: Changes;
  readonly links: Changes;
  /** The other keys of the file that differ. */
  readonly sections: string[];
  /** Between the nodes that both have. Null if there are too many. */
  readonly routes: RouteChange[] | null;
}

const SECTIONS = [
  "network",
  "insecure",
  "routing",
  "lists",
  "rules",
  "services",
  "topics",
  "access",
] as const;

/** Where the file does not spell a setting as its field does, less any unit. */
const SPELLINGS: Record<string, string> = {
  addresses: "address",
  subscriptions: "queues",
  maxLaneBytes: "max_lane_bytes",
};

export function compareTopologies(before: Topology, after: Topology): Comparison {
  const linksOf = ({ links }: Topology): Map<string, LinkSettings> =>
    new Map(links.map((link) => [`${link.from} -> ${link.to}`, link]));
  const schedulesOf = ({ schedules, nodes }: Topology): unknown =>
    schedules.map(({ schedule, isAt }) => [schedule, [...nodes.keys()].filter(isAt)]);
  const kept = [...before.nodes.keys()].filter((node) => after.nodes.has(node));
  return {
    nodes: compareNamed(before.nodes, after.nodes),
    links: compareNamed(linksOf(before), linksOf(after)),
    sections: [
      ...SECTIONS.filter((key) => differ(before[key], after[key])),
      ...(differ(schedulesOf(before), schedulesOf(after)) ? ["schedules"] : []),
      ...(!before.tls === !after.tls ? [] : ["tls"]),
    ],
    routes:
      kept.length > MAX_NODES_COMPARED
        ? null
        : kept.flatMap((node) => compareRoutes(before, after, node, kept)),
  };
}

/** How the routes of one node change. */
export function compareRoutes(
  before: Topology,
  after: Topology,
  node: string,
  destinations: readonly string[],
): RouteChange[] {
  const [old, next] = [routingTable(before, node), routingTable(after, node)];
  const changed = destinations
    .map((to) => ({ to, before: old.get(to)?.via ?? null, after: next.get(to)?.via ?? null }))
    .filter((route) => route.before !== route.after);
  return groupBy(changed, (route) => `${route.before} ${route.after}`).map((alike) => ({
    node,
    destinations: alike.map(({ to }) => to),
    before: alike[0].before,
    after: alike[0].after,
  }));
}

function compareNamed<Settings extends NodeSettings | LinkSettings>(
  before: ReadonlyMap<string, Settings>,
  after: ReadonlyMap<string, Settings>,
): Changes {
  const changed = [...before].flatMap(([name, old]) => {
    const next = after.get(name) ?? old;
    const fields = Object.keys({ ...old, ...next }) as (keyof Settings & string)[];
    const settings = new Set(fields.filter((field) => differ(old[field], next[field])).map(spell));
    return settings.size > 0 ? { name, settings: [...settings] } : [];
  });
  return {
    added: [...after.keys()].filter((name) => !before.has(name)),
    removed: [...before.keys()].filter((name) => !after.has(name)),
    changed,
  };
}

function spell(field: string): string {
  const bare = field.replace(/(Ms|Bytes|BytesPerSecond)$/, "");
  return SPELLINGS[field] ?? bare.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

/** An expression has its text in a public field, and all else in private ones. */
function differ(a: unknown, b: unknown): boolean {
  const plain = (_: string, value: unknown): unknown =>
    value instanceof Map || value instanceof Set
      ? [...value]
      : typeof value === "bigint"
        ? String(value)
        : value;
  return JSON.stringify(a, plain) !== JSON.stringify(b, plain);
}
