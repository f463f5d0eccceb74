import { ask } from "../api.js";
import type { Queue } from "../api.js";
import { h } from "../dom.js";
import type { Child } from "../dom.js";
import { byName, duration, rate, size } from "../format.js";
import { MAX_TRACKED_QUEUES } from "../history.js";
import type { History } from "../history.js";
import type { Network } from "../network.js";
import { queueHref } from "../page.js";
import type { Page, Shell } from "../page.js";
import { sparkline } from "./chart.js";
import { amount, nodeChooser, readers } from "./parts.js";
import { Table } from "./table.js";
import type { Column } from "./table.js";

/** Every queue of one node. */
export class QueuesPage implements Page {
  readonly title: string;
  readonly #history: History;
  readonly #at: string;
  readonly #table: Table<Queue>;
  #queues: Queue[] | undefined;

  constructor({ history, redraw }: Shell, at: string) {
    this.title = `Queues at ${at}`;
    this.#history = history;
    this.#at = at;
    this.#table = new Table(columnsOf(history), redraw);
  }

  async refresh(): Promise<void> {
    if (!this.#queues) await this.#history.catchUp(this.#at);
    const { queues } = await ask("ListQueues", {}, this.#at);
    // Rows that followed the depth would not stay still to be clicked.
    this.#queues = queues.sort(
      (a, b) => Number(isUnused(a)) - Number(isUnused(b)) || byName(a.kind, b.kind) || byName(a.name, b.name),
    );
    for (const queue of queues.slice(0, MAX_TRACKED_QUEUES)) this.#history.note(queue);
  }

  view(network: Network): Child {
    return [
      h(
        "div.heading",
        {},
        h("h1", {}, this.title),
        this.#table.filterField("Find a queue"),
        nodeChooser(network, "queues", this.#at),
      ),
      this.#queues && this.#table.view(this.#queues),
    ];
  }
}

function isUnused({ depth, entered }: Queue): boolean {
  return depth + entered === 0;
}

function columnsOf(history: History): Column<Queue>[] {
  const rateColumn = (title: string, figure: "inRate" | "outRate"): Column<Queue> => {
    const latest = ({ name }: Queue): number | undefined => history.of(name).at(-1)?.[figure];
    return {
      title,
      numeric: true,
      rank: (queue) => latest(queue) ?? 0,
      cell: (queue) => (latest(queue) ? rate(latest(queue) ?? 0) : amount(latest(queue))),
    };
  };
  return [
    {
      title: "Queue",
      rank: ({ name }) => name,
      cell: ({ name }) => h("a", { href: queueHref(name) }, name.split("@")[0]),
    },
    { title: "Read by", cell: readers },
    { title: "Depth", numeric: true, rank: ({ depth }) => depth, cell: ({ depth }) => amount(depth) },
    { title: "Last 10 minutes", cell: ({ name }) => sparkline(history.of(name)) },
    rateColumn("In", "inRate"),
    rateColumn("Out", "outRate"),
    {
      title: "Oldest",
      numeric: true,
      rank: ({ oldestMs = -1 }) => oldestMs,
      cell: ({ oldestMs }) => (oldestMs === undefined ? amount(undefined) : duration(oldestMs)),
    },
    {
      title: "Size",
      numeric: true,
      rank: ({ bytes }) => bytes,
      cell: ({ bytes }) => (bytes > 0 ? size(bytes) : amount(undefined)),
    },
  ];
}
