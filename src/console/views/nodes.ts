import { h } from "../dom.js";
import type { Child } from "../dom.js";
import { rate, size } from "../format.js";
import { sum } from "../network.js";
import type { Network, Site } from "../network.js";
import { hrefOf } from "../page.js";
import type { Page, Shell } from "../page.js";
import { amount, badge, describeAge, describeHealth } from "./parts.js";
import { Table } from "./table.js";
import type { Column } from "./table.js";

const GRAVITY = { away: 3, critical: 2, warning: 1, good: 0 };

const COLUMNS: Column<Site>[] = [
  {
    title: "Node",
    rank: ({ name }) => name,
    cell: ({ name }) => h("a", { href: hrefOf("", { node: name }) }, name),
  },
  {
    title: "State",
    rank: ({ health }) => GRAVITY[health],
    cell: (site) => badge(site.health, describeHealth(site)),
  },
  {
    title: "Links up",
    numeric: true,
    cell: ({ wires }) => `${wires.filter(({ state }) => state === "up").length} of ${wires.length}`,
  },
  {
    title: "Sending",
    numeric: true,
    rank: sending,
    cell: (site) => (sending(site) > 0 ? rate(sending(site)) : amount(0)),
  },
  countColumn("Waiting for a link", "outbound", "queues"),
  countColumn("In local queues", "queued", "queues"),
  countColumn("Dead letters", "deadLetters", "dead-letters"),
  {
    title: "Disk",
    numeric: true,
    rank: fullness,
    cell: (site) =>
      site.report && [
        size(site.report.heldBytes),
        h("progress", { value: fullness(site), "aria-label": `of ${size(site.report.capacityBytes)}` }),
      ],
  },
  { title: "Last report", numeric: true, rank: ({ ageMs }) => ageMs, cell: describeAge },
];

/** All that the map shows, as a table with trouble first. */
export class NodesPage implements Page {
  readonly title = "Nodes";
  readonly #table: Table<Site>;

  constructor({ redraw }: Shell) {
    this.#table = new Table(COLUMNS, redraw);
  }

  view({ sites }: Network): Child {
    return [
      h("div.heading", {}, h("h1", {}, "Nodes"), this.#table.filterField("Find a node")),
      this.#table.view([...sites.values()].sort((a, b) => GRAVITY[b.health] - GRAVITY[a.health])),
    ];
  }
}

function countColumn(
  title: string,
  figure: "outbound" | "queued" | "deadLetters",
  path: "queues" | "dead-letters",
): Column<Site> {
  return {
    title,
    numeric: true,
    rank: ({ report }) => report?.[figure] ?? -1,
    cell: ({ name, report }) =>
      report?.[figure]
        ? h("a", { href: hrefOf(path, { at: name }) }, amount(report[figure]))
        : amount(report?.[figure]),
  };
}

function sending({ rates }: Site): number {
  return sum(rates.values(), (each) => each);
}

function fullness({ report }: Site): number {
  return report ? report.heldBytes / Math.max(1, report.capacityBytes) : 0;
}
