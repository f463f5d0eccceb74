import type { GetTopologyResponse, PollTopologiesResponse } from "../../gen/hopmq/v1/topology_pb.js";
import { groupBy } from "../../model/group-by.js";
import { plural, printable, withCommas } from "../../model/text.js";
import {
  compareRoutes,
  compareTopologies,
  MAX_NODES_COMPARED,
} from "../../routing/explain/compare-topologies.js";
import type { Changes, Comparison } from "../../routing/explain/compare-topologies.js";
import { someOf } from "../../topology/problems.js";
import type { Topology } from "../../topology/topology.js";
import { formatTable } from "../terminal/table.js";

/** More rows than this are left to `--json`. */
const MOST_ROWS = 20;

/** Messages that wait at one node for another, and what the change does to them. */
interface Affected {
  readonly node: string;
  readonly destination: string;
  readonly messages: number;
  readonly atLeast: boolean;
  readonly fate: "rerouted" | "dead-lettered" | "no route" | "left behind";
  readonly via: string | null;
}

/** What a change of topology will do. It is also the JSON of `topology diff`. */
export interface Forecast extends Comparison {
  /** The two digests. */
  readonly before: string;
  readonly after: string;
  readonly waiting: Affected[];
  /** The nodes whose messages could not be counted. */
  readonly unanswered: string[];
}

export function forecast(before: Topology, after: Topology, poll?: PollTopologiesResponse): Forecast {
  const answers = (poll?.answers ?? []).toSorted((a, b) => (a.node < b.node ? -1 : 1));
  return {
    before: before.digest,
    after: after.digest,
    ...compareTopologies(before, after),
    waiting: answers
      .filter(({ node }) => before.nodes.has(node))
      .flatMap((each) => affectedAt(before, after, each)),
    unanswered: (poll?.unanswered ?? []).map(({ node }) => node).sort(),
  };
}

function affectedAt(
  before: Topology,
  after: Topology,
  { node, waiting, queued }: GetTopologyResponse,
): Affected[] {
  const counts = waiting.map(({ destination, messages, atLeast }) => ({
    node,
    destination,
    messages: Number(messages),
    atLeast,
  }));
  if (!after.nodes.has(node)) {
    const own = { node, destination: node, messages: Number(queued), atLeast: false };
    return [own, ...counts]
      .filter(({ messages }) => messages > 0)
      .map((count) => ({ ...count, fate: "left behind", via: null }));
  }
  const changes =
    counts.length > 0
      ? compareRoutes(
          before,
          after,
          node,
          counts.map(({ destination }) => destination),
        )
      : [];
  const lost = after.routing === "auto" ? "no route" : "dead-lettered";
  return counts.flatMap((count): Affected[] => {
    const via = changes.find(({ destinations }) => destinations.includes(count.destination))?.after;
    return via === undefined ? [] : [{ ...count, fate: via === null ? lost : "rerouted", via }];
  });
}

/** `counted` is whether nodes were asked what they hold. */
export function describeForecast(
  { before, after, nodes, links, sections, routes, waiting, unanswered }: Forecast,
  counted: boolean,
): string {
  if (before === after) return `There is no difference (${after}).`;
  const settings = [
    ...describeChanges("node", nodes),
    ...describeChanges("link", links),
    ...sections.map((key) => `~ ${key}`),
  ];
  return [
    `From ${before} to ${after}:`,
    shortened(settings, (lines) => lines.join("\n")) ||
      "The file is written differently, and its settings are the same.",
    describeRoutes(routes),
    counted ? describeWaiting(waiting) : "",
    unanswered.length > 0
      ? printable(`What waits at ${someOf(unanswered)} is not known, for want of an answer.`)
      : "",
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeChanges(noun: string, { added, removed, changed }: Changes): string[] {
  const list = (sign: string, names: string[]): string[] =>
    names.length > 0 ? [`${sign} ${noun}${names.length > 1 ? "s" : ""} ${someOf(names)}`] : [];
  return [
    ...list("+", added),
    ...list("-", removed),
    ...groupBy(changed, ({ settings }) => settings.join()).map(
      (alike) =>
        `${list(
          "~",
          alike.map(({ name }) => name),
        ).join()}: ${alike[0].settings.join(", ")}`,
    ),
  ];
}

function describeRoutes(routes: Forecast["routes"]): string {
  if (!routes) return `Routes are not compared among more than ${withCommas(MAX_NODES_COMPARED)} nodes.`;
  if (routes.length === 0) return "No route changes between the nodes that stay.";
  return shortened(routes, (rows) =>
    formatTable(rows, [
      { title: "ROUTE FROM", text: ({ node }) => node },
      { title: "TO", text: ({ destinations }) => someOf(destinations) },
      { title: "WAS VIA", text: ({ before }) => before ?? "no route" },
      { title: "WILL BE VIA", text: ({ after }) => after ?? "no route" },
    ]),
  );
}

function describeWaiting(waiting: readonly Affected[]): string {
  if (waiting.length === 0) return "No waiting message is affected.";
  const fateOf = ({ fate, node, via }: Affected): string =>
    ({
      rerouted: `go via ${via}`,
      "dead-lettered": `become dead letters at ${node}`,
      "no route": "wait until there is a route",
      "left behind": `stay on the disk of ${node}, which is removed`,
    })[fate];
  const gravestFirst = waiting.toSorted(
    (a, b) => Number(a.fate === "rerouted") - Number(b.fate === "rerouted"),
  );
  return shortened(gravestFirst, (rows) =>
    formatTable(rows, [
      { title: "WAITING AT", text: ({ node }) => node },
      { title: "FOR", text: ({ destination }) => destination },
      {
        title: "MESSAGES",
        text: ({ messages, atLeast }) => withCommas(messages) + (atLeast ? "+" : ""),
        align: "right",
      },
      { title: "THEY WILL", text: fateOf, style: ({ fate }) => (fate === "rerouted" ? undefined : "yellow") },
    ]),
  );
}

export function shortened<Row>(rows: readonly Row[], format: (rows: Row[]) => string): string {
  const more = rows.length - MOST_ROWS;
  return format(rows.slice(0, MOST_ROWS)) + (more > 0 ? `\n--json has ${plural(more, "more row")}.` : "");
}
