import { failureOf, routeOf } from "../api.js";
import type { Failure, Route } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { count, plural, rate } from "../format.js";
import { MapView } from "../map/map-view.js";
import { sum } from "../network.js";
import type { Network } from "../network.js";
import { hrefOf } from "../page.js";
import type { Page, Shell } from "../page.js";
import { routePanel, sitePanel, troublePanel } from "./panels.js";
import { badge, figures, nodeSelect, onSubmit } from "./parts.js";

/** The whole network: its totals, its map, and beside that whatever needs the reader or the reader has asked about. */
export class OverviewPage implements Page {
  readonly title = "Network";
  readonly #shell: Shell;
  readonly #map: MapView;
  #asked = "";
  #route: Route | undefined;
  #routeFailure: Failure | undefined;

  constructor(shell: Shell) {
    this.#shell = shell;
    this.#map = new MapView(shell.redraw, (node) =>
      location.replace(hrefOf("", { ...Object.fromEntries(shell.query), node })),
    );
  }

  view(network: Network): Child {
    const { query } = this.#shell;
    const [address, from] = [query.get("address") ?? "", query.get("from") ?? network.home];
    const site = network.sites.get(query.get("node") ?? "");
    this.#follow(network, address, from);
    const submit = onSubmit((values) => (location.hash = hrefOf("", values.address ? values : {})));
    return [
      h("h1.unseen", {}, "Network"),
      totals(network),
      h(
        "div.overview",
        {},
        h(
          "section.card.atlas",
          { "aria-label": "Map" },
          h(
            "form.row",
            { on: { submit } },
            h("label", {}, "Route from", nodeSelect(network, "from", from)),
            h(
              "label.wide",
              {},
              "to",
              h("input", {
                name: "address",
                value: address,
                placeholder: "an address, such as orders@hq or topic:prices.eu",
                spellcheck: "false",
                "aria-label": "Address",
              }),
            ),
            h("button", {}, "Show route"),
          ),
          this.#map.view(network, site?.name, this.#route),
          h(
            "p.legend",
            { "aria-hidden": "true" },
            badge("good", "healthy"),
            badge("warning", "needs a look"),
            badge("critical", "critical"),
            badge("away", "offline"),
            h("span.faint", {}, "Scroll to zoom, drag to move"),
          ),
        ),
        site
          ? sitePanel(site, hrefOf("", address ? { from, address } : {}))
          : address
            ? routePanel(network, address, this.#route, this.#routeFailure)
            : troublePanel(network),
      ),
    ];
  }

  /** Asks for the route anew when the question has changed, or a link has failed over or back. */
  #follow({ wires }: Network, address: string, from: string): void {
    const avoided = wires.filter(({ failedOver }) => failedOver).map(({ key }) => key);
    const asked = address && JSON.stringify([address, from, avoided]);
    if (asked === this.#asked) return;
    this.#asked = asked;
    const show = (route?: Route, failure?: Failure): void => {
      if (asked !== this.#asked) return;
      [this.#route, this.#routeFailure] = [route, failure];
      this.#shell.redraw();
    };
    if (address) routeOf(address, from).then(show, (error: unknown) => show(undefined, failureOf(error)));
    else show();
  }
}

function totals({ sites, wires, nodesLeftOut, outbound, queued, deadLetters }: Network): Sketch {
  const all = [...sites.values()];
  const present = all.filter(({ health }) => health !== "away").length;
  const up = wires.filter(({ state }) => state === "up").length;
  // A rate takes two reports.
  const isMeasured = all.some(({ rates }) => rates.size > 0);
  const withLetters = all.filter(({ report }) => report?.deadLetters).length;
  return figures([
    {
      label: "Nodes online",
      value: count(present + nodesLeftOut),
      remark: `of ${count(all.length + nodesLeftOut)}`,
      tone: present < all.length && "critical",
    },
    {
      label: "Links up",
      value: count(up),
      remark: `of ${count(wires.length)}`,
      tone: up < wires.length && "warning",
    },
    {
      label: "Crossing links",
      value: isMeasured ? rate(sum(wires, ({ forth, back }) => forth + back)) : "–",
    },
    { label: "Waiting for a link", value: count(outbound) },
    { label: "In local queues", value: count(queued) },
    {
      label: "Dead letters",
      value: count(deadLetters),
      remark: withLetters > 0 ? `at ${plural(withLetters, "node")}` : undefined,
      tone: withLetters > 0 && "warning",
    },
  ]);
}
