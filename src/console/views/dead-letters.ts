import { ask, failureOf } from "../api.js";
import type { Cleaning, Selection } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { count, plural } from "../format.js";
import type { Network } from "../network.js";
import { hrefOf } from "../page.js";
import type { Page, Shell } from "../page.js";
import { MessageList } from "./messages.js";
import { empty, icon, nodeChooser } from "./parts.js";

const BINS = { "dead-letters": "Could not be delivered", "invalid-messages": "Not accepted by their queue" };

const MAX_NODES_OFFERED = 12;

/** What has gone wrong at one node, and a way to send it on. */
export class DeadLettersPage implements Page {
  readonly title: string;
  readonly #at: string;
  readonly #redraw: () => void;
  readonly #lists: { readonly heading: string; readonly list: MessageList }[];
  /** By queue, as of the last refresh. */
  #depths: Map<string, number> | undefined;
  #confirming: MessageList | undefined;
  #busy = false;
  #outcome = "";

  constructor({ redraw }: Shell, at: string) {
    this.title = `Dead letters at ${at}`;
    this.#at = at;
    this.#redraw = redraw;
    this.#lists = Object.entries(BINS).map(([queue, heading]) => ({
      heading,
      list: new MessageList(at, queue, redraw),
    }));
  }

  async refresh(): Promise<void> {
    const depths = new Map<string, number>();
    for (const { list } of this.#lists) {
      const depth = await this.#depthOf(list);
      if (depth > 0 && !this.#depths?.get(list.queue)) await list.load();
      depths.set(list.queue, depth);
    }
    this.#depths = depths;
  }

  view(network: Network): Child {
    const holders = [...network.sites.values()].filter(
      ({ name, report }) => name !== this.#at && report?.deadLetters,
    );
    const sections = this.#lists.flatMap(({ heading, list }) => {
      const depth = this.#depths?.get(list.queue);
      return depth ? this.#section(heading, list, depth) : [];
    });
    const none = empty(
      "No dead letters here",
      `Nothing has gone wrong with a message at ${this.#at}.`,
      icon("check"),
    );
    return [
      h("div.heading", {}, h("h1", {}, this.title), nodeChooser(network, "dead-letters", this.#at)),
      holders.length > 0 &&
        h(
          "p.row",
          { key: "elsewhere" },
          h("span.faint", {}, "At other nodes"),
          holders
            .slice(0, MAX_NODES_OFFERED)
            .map(({ name, report }) =>
              h(
                "a.button",
                { key: name, href: hrefOf("dead-letters", { at: name }) },
                name,
                h("span.tally", {}, count(report?.deadLetters ?? 0)),
              ),
            ),
          holders.length > MAX_NODES_OFFERED &&
            h("a", { href: hrefOf("nodes") }, `and ${count(holders.length - MAX_NODES_OFFERED)} more`),
        ),
      h("p.outcome", { key: "outcome", role: "status" }, this.#outcome),
      sections.length > 0 ? sections : this.#depths && h("section.card", {}, none),
    ];
  }

  #section(heading: string, list: MessageList, depth: number): Sketch {
    const button = (selector: string, key: string, text: string, click: () => void): Sketch =>
      h(
        selector,
        { key, "aria-disabled": String(this.#busy), on: { click: () => this.#busy || click() } },
        text,
      );
    const confirm = (which: MessageList | undefined): void => {
      this.#confirming = which;
      this.#redraw();
    };
    // "Cancel" takes the place and the focus of "Retry all", so a second press cannot do it by accident.
    const actions =
      this.#confirming === list
        ? [
            button(
              "button.primary",
              "confirm",
              `Yes, retry ${plural(depth, "message")}`,
              () => void this.#retry(list, { count: depth }),
            ),
            button("button", "all", "Cancel", () => confirm(undefined)),
          ]
        : [
            button("button", "reload", "Refresh", () => void list.load()),
            button("button", "all", "Retry all", () => confirm(list)),
          ];
    return h(
      "section.card",
      { key: list.queue },
      h("div.heading", {}, h("h2", {}, heading, h("span.tally", {}, count(depth))), actions),
      list.view(({ id }) => button("button", "retry", "Retry", () => void this.#retry(list, { ids: [id] }))),
    );
  }

  async #retry(list: MessageList, selection: Selection): Promise<void> {
    [this.#busy, this.#confirming, this.#outcome] = [true, undefined, "Retrying…"];
    this.#redraw();
    this.#outcome = await ask("MoveMessages", { queue: list.queue, selection }, this.#at).then(
      ({ cleaning }) => describe(cleaning),
      (error: unknown) => failureOf(error).message,
    );
    await list.load();
    this.#busy = false;
    this.#redraw();
  }

  /** `invalid-messages` is created with its first message. */
  async #depthOf({ queue }: MessageList): Promise<number> {
    try {
      return (await ask("GetQueue", { queue }, this.#at)).summary.depth;
    } catch (error) {
      if (failureOf(error).code === "NOT_FOUND") return 0;
      throw error;
    }
  }
}

function describe({ messages, staying }: Cleaning): string {
  const stays = staying.map(
    (each) => ` ${plural(each.messages, "message")} could not go: ${each.reason.message}`,
  );
  return `Retried ${plural(messages, "message")}.${stays.join("")}`;
}
