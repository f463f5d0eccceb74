import { ask } from "../api.js";
import type { QueueDetail } from "../api.js";
import { h } from "../dom.js";
import type { Child } from "../dom.js";
import { count, duration, rate, size } from "../format.js";
import type { History } from "../history.js";
import { sum } from "../network.js";
import { hrefOf } from "../page.js";
import type { Page, Shell } from "../page.js";
import { chart } from "./chart.js";
import { MessageList } from "./messages.js";
import { badge, empty, figures, readers } from "./parts.js";

const LANES_SHOWN = 20;

/** One queue: its figures, its graphs, and on request its messages. */
export class QueuePage implements Page {
  readonly title: string;
  readonly #history: History;
  readonly #at: string;
  readonly #queue: string;
  readonly #messages: MessageList;
  #detail: QueueDetail | undefined;

  constructor({ history, redraw }: Shell, at: string, queue: string) {
    this.title = `${queue}@${at}`;
    this.#history = history;
    this.#at = at;
    this.#queue = queue;
    this.#messages = new MessageList(at, queue, redraw);
  }

  async refresh(): Promise<void> {
    if (!this.#detail) await this.#history.catchUp(this.#at);
    this.#detail = await ask("GetQueue", { queue: this.#queue }, this.#at);
    this.#history.note(this.#detail.summary);
  }

  view(): Child {
    const detail = this.#detail;
    const back = h("a.faint", { href: hrefOf("queues", { at: this.#at }) }, `Queues at ${this.#at}`);
    const heading = h(
      "div.heading",
      {},
      h("h1", {}, back, h("span.faint", {}, " / "), this.#queue),
      detail && readers(detail.summary),
    );
    if (!detail) return heading;
    const moments = this.#history.of(detail.summary.name);
    const messages = this.#messages;
    return [
      heading,
      figuresOf(detail),
      h(
        "div.charts",
        {},
        chart("Depth", moments, [{ figure: "depth", title: "now", format: count }]),
        chart("Messages a second", moments, [
          { figure: "inRate", title: "in", format: rate },
          { figure: "outRate", title: "out", format: rate },
        ]),
      ),
      detail.summary.kind === "transmit" && lanes(detail),
      h(
        "section.card",
        { key: "messages" },
        h(
          "div.heading",
          {},
          h("h2", {}, "Messages"),
          h(
            "button",
            { on: { click: () => void messages.load() } },
            messages.isLoaded ? "Peek again" : "Peek",
          ),
        ),
        messages.view() ||
          empty(
            "Peek to see what is waiting",
            "The messages stay where they are. The node's log notes that you looked.",
          ),
      ),
    ];
  }
}

function figuresOf({ summary: { depth, bytes, oldestMs }, maxDepth, inFlight, removed }: QueueDetail): Child {
  return figures([
    {
      label: "Depth",
      value: count(depth),
      remark: maxDepth === undefined ? undefined : `of ${count(maxDepth)}`,
      tone: depth >= (maxDepth ?? Infinity) && "critical",
    },
    { label: "In flight", value: count(inFlight) },
    { label: "Oldest", value: oldestMs === undefined ? "–" : duration(oldestMs) },
    { label: "Size", value: size(bytes) },
    {
      label: "Removed",
      value: count(sum(Object.values(removed), (each) => each)),
      remark: Object.keys(removed).join(", "),
    },
  ]);
}

function lanes({ lanes: deepestFirst }: QueueDetail): Child {
  const lines = deepestFirst
    .slice(0, LANES_SHOWN)
    .map(({ target, priority, depth, paused }) =>
      h(
        "li",
        {},
        h("b", {}, target),
        paused && badge("paused", `paused: ${paused}`),
        h("span.faint", {}, `priority ${priority}`),
        count(depth),
      ),
    );
  return (
    lines.length > 0 &&
    h(
      "section.card",
      { key: "lanes" },
      h("div.heading", {}, h("h2", {}, "Deepest lanes")),
      h("ul.lines", {}, lines),
    )
  );
}
