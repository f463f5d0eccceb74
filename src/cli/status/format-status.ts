import { groupBy } from "../../model/group-by.js";
import { plural, printable, someOf, withCommas } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { formatCounts } from "../counts.js";
import { styled } from "../terminal/style.js";
import { formatFields, formatTable } from "../terminal/table.js";
import type { Site, Status } from "./read-status.js";

/** What keeps three hundred nodes on one screen. */
const TROUBLES_OF_A_KIND = 3;
const QUEUES_SHOWN = 5;
const NODES_SHOWN = 8;

/** Figures that are younger than this are not marked in a trouble or a queue. */
const FRESH_MS = 10_000;

const COLOURS = { ok: "green", warning: "yellow", critical: "red" } as const;

/** With `all`, nothing is left out. */
export function formatStatus(status: Status, all: boolean): string {
  return [
    formatHeadline(status),
    formatTroubles(status, all),
    formatQueues(status, all),
    formatNodes(status, all),
    formatOwn(status),
  ]
    .filter((part) => part !== "")
    .join("\n\n");
}

/** A monitor shows this line alone. */
function formatHeadline({
  network,
  health,
  troubles,
  troublesLeftOut,
  nodes,
  nodesLeftOut,
  queued,
  outbound,
}: Status): string {
  const online = nodes.filter(({ state }) => state === "online").length + nodesLeftOut;
  const parts = [
    troubles.length === 0 ? "nothing needs you" : plural(troubles.length + troublesLeftOut, "trouble"),
    `${withCommas(online)} of ${plural(nodes.length + nodesLeftOut, "node")} online`,
    `${plural(outbound, "message")} on the way, ${withCommas(queued)} in local queues`,
  ];
  return `${styled(COLOURS[health], health.toUpperCase())} ${printable(network)}: ${parts.join("; ")}.`;
}

function formatTroubles({ troubles }: Status, all: boolean): string {
  const groups = groupBy(troubles, ({ severity, kind }) => `${severity} ${kind}`);
  const rows = groups.flatMap((group) => {
    const rest = all || group.length <= TROUBLES_OF_A_KIND + 1 ? [] : group.splice(TROUBLES_OF_A_KIND);
    const nodes = someOf([...new Set(rest.flatMap((trouble) => trouble.nodes))]);
    const text = `And ${withCommas(rest.length)} more, at ${nodes}. --all shows them.`;
    return [...group, ...rest.slice(0, 1).map((trouble) => ({ ...trouble, text, ageMs: 0 }))];
  });
  if (rows.length === 0) return "";
  return formatTable(rows, [
    { title: "LEVEL", text: ({ severity }) => severity, style: ({ severity }) => COLOURS[severity] },
    { title: "KIND", text: ({ kind }) => kind },
    { title: "TROUBLE", text: ({ text, ageMs }) => asOf(ageMs) + text, wrap: true },
  ]);
}

/** Those that have waited longest, and are not among the troubles. */
function formatQueues({ nodes, troubles }: Status, all: boolean): string {
  const told = new Set(troubles.map(({ subject }) => subject));
  const queues = nodes
    .flatMap(({ queues = [], ageMs = 0 }) => queues.map((queue) => ({ ...queue, ageMs })))
    .filter(({ name }) => !told.has(name))
    .sort((a, b) => Number(a.notDue) - Number(b.notDue) || b.oldestMs - a.oldestMs);
  if (queues.length === 0) return "";
  const shown = all ? queues : queues.slice(0, QUEUES_SHOWN);
  const table = formatTable(shown, [
    { title: "QUEUE", text: ({ name }) => name },
    { title: "DEPTH", text: ({ depth }) => withCommas(depth), align: "right" },
    { title: "OLDEST", text: ({ oldestMs }) => formatDuration(oldestMs), align: "right" },
    { title: "WHY IT WAITS", text: ({ reason, ageMs }) => asOf(ageMs) + reason, wrap: true },
  ]);
  return table + andMore(queues.length - shown.length, "queue");
}

/** If there are too many, the transit nodes and then those in trouble. */
function formatNodes({ nodes, nodesLeftOut, troubles }: Status, all: boolean): string {
  const troubled = new Set(troubles.flatMap((trouble) => trouble.nodes));
  const rankOf = ({ name, transit }: Site): number => 2 * Number(transit) + Number(troubled.has(name));
  const notable = nodes.filter((node) => rankOf(node) > 0).sort((a, b) => rankOf(b) - rankOf(a));
  const shown = all || nodes.length <= NODES_SHOWN ? nodes : notable.slice(0, NODES_SHOWN);
  const count = (figure: number | undefined): string => (figure === undefined ? "-" : withCommas(figure));
  const table = formatTable(shown, [
    { title: "NODE", text: ({ name }) => name },
    {
      title: "STATE",
      text: ({ state }) => state,
      style: ({ state }) => (state === "online" ? "green" : "red"),
    },
    {
      title: "LINKS UP",
      text: ({ links }) =>
        links ? `${links.filter(({ state }) => state === "up").length}/${links.length}` : "-",
      align: "right",
    },
    { title: "ON THE WAY", text: ({ outbound }) => count(outbound), align: "right" },
    { title: "QUEUED", text: ({ queued }) => count(queued), align: "right" },
    { title: "DEAD", text: ({ deadLetters }) => count(deadLetters), align: "right" },
    {
      title: "DISK",
      text: (node) => (node.heldBytes === undefined ? "-" : percentFull(node)),
      align: "right",
    },
    {
      title: "AS OF",
      text: ({ ageMs }) =>
        ageMs === undefined ? "-" : ageMs < 1000 ? "now" : `${formatDuration(ageMs)} ago`,
    },
  ]);
  return table + andMore(nodes.length + nodesLeftOut - shown.length, "node");
}

function formatOwn(status: Status): string {
  const { node, network, run, heldBytes, capacityBytes, keptMessages, keptBytes, undelivered, damage } =
    status;
  const fields = formatFields({
    Node: `${node} of network ${network}, run ${run}`,
    Holds: `${formatSize(heldBytes)} of ${formatSize(capacityBytes)}, ${percentFull(status)} full`,
    ...(keptMessages > 0 && {
      Keeps: `copies of ${plural(keptMessages, "message")}, ${formatSize(keptBytes)}`,
    }),
    Undelivered: formatCounts(undelivered),
    Damage: damage.length > 0 ? `${plural(damage.length, "finding")}. Check the disk.` : "none found",
  });
  const findings = formatTable(damage, [
    { title: "FOUND", text: ({ foundAt }) => foundAt },
    { title: "DAMAGE", text: ({ description }) => description, style: () => "red" },
  ]);
  return damage.length > 0 ? `${fields}\n\n${findings}` : fields;
}

function percentFull({ heldBytes, capacityBytes }: { heldBytes: number; capacityBytes: number }): string {
  return `${capacityBytes === 0 ? 100 : Math.floor((100 * heldBytes) / capacityBytes)}%`;
}

function asOf(ageMs: number): string {
  return ageMs < FRESH_MS ? "" : `As of ${formatDuration(ageMs)} ago: `;
}

function andMore(count: number, noun: string): string {
  return count === 0 ? "" : `\n${styled("dim", `And ${plural(count, `more ${noun}`)}. --all shows them.`)}`;
}
