import { groupBy } from "../../model/group-by.js";
import { plural, printable, someOf, withCommas } from "../../model/text.js";
import { MAX_NODES_COMPARED } from "../../routing/explain/compare-topologies.js";
import type { Changes } from "../../routing/explain/compare-topologies.js";
import { formatTable } from "../terminal/table.js";
import type { Affected, Forecast } from "./forecast.js";

/** More rows than this are left to `--json`. */
const MOST_ROWS = 20;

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
  const named = (names: string[]): string => `${noun}${names.length > 1 ? "s" : ""} ${someOf(names)}`;
  return [
    ...(added.length > 0 ? [`+ ${named(added)}`] : []),
    ...(removed.length > 0 ? [`- ${named(removed)}`] : []),
    ...groupBy(changed, ({ settings }) => settings.join()).map(
      (alike) => `~ ${named(alike.map(({ name }) => name))}: ${alike[0].settings.join(", ")}`,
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
