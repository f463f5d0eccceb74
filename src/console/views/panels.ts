// What stands beside the map.
import type { Failure, Route, Trouble } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { byName, compact, count, duration, plural, rate, size } from "../format.js";
import { wireKey } from "../network.js";
import type { Network, Site, Wire } from "../network.js";
import { hrefOf, queueHref } from "../page.js";
import {
  badge,
  describeAge,
  describeHealth,
  empty,
  fields,
  icon,
  iconButton,
  notice,
  prose,
} from "./parts.js";

const MAX_LISTED = 100;

const HEADLINES: Record<string, string> = {
  offline: "Offline",
  silent: "No answer",
  refusing: "Gives no report",
  link: "Link trouble",
  stalled: "Link stalled",
  waiting: "Messages wait",
  unread: "Nobody reads",
  full: "Queue full",
  "dead-letters": "Dead letters",
  disk: "Disk filling",
  damage: "Damaged store",
  clock: "Wrong clock",
  certificate: "Certificate",
  topology: "Topology differs",
};

export function troublePanel({ troubles, sites }: Network): Sketch {
  const calm = `${sites.size === 1 ? "The node is" : `All ${count(sites.size)} nodes are`} online, and no message is stuck.`;
  return panel(
    ["Needs attention", troubles.length > 0 && h("span.tally", {}, count(troubles.length))],
    undefined,
    troubles.length > 0 ? troubleList(troubles) : empty("Nothing needs you", calm, icon("check")),
  );
}

export function sitePanel(site: Site, closeHref: string): Sketch {
  const { name, health, report, troubles, wires } = site;
  const gravestFirst = wires.toSorted(
    (a, b) =>
      Number(a.state === "up") - Number(b.state === "up") ||
      Number(a.backup) - Number(b.backup) ||
      byName(a.key, b.key),
  );
  return panel(
    [h("span.name", {}, name), badge(health, describeHealth(site))],
    closeHref,
    h(
      "div.section",
      {},
      fields({
        "Last report": describeAge(site),
        "Running for": report && health !== "away" && duration(report.uptimeMs),
        "In local queues": report && count(report.queued),
        "Waiting for a link": report && count(report.outbound),
        "Dead letters": report && count(report.deadLetters),
        Disk: report && `${size(report.heldBytes)} of ${size(report.capacityBytes)}`,
      }),
      h(
        "div.row",
        {},
        h("a.button", { href: hrefOf("queues", { at: name }) }, "Queues"),
        h("a.button", { href: hrefOf("dead-letters", { at: name }) }, "Dead letters"),
      ),
    ),
    troubles.length > 0 && troubleList(troubles),
    h("h3", {}, plural(wires.length, "link")),
    list("ul.lines", gravestFirst, (wire) => wireLine(wire, name)),
  );
}

export function routePanel(
  { wires }: Network,
  address: string,
  route: Route | undefined,
  failure: Failure | undefined,
): Sketch {
  const title = h("span.name", {}, address);
  if (!route)
    return panel(
      title,
      hrefOf(""),
      h("div.section", {}, failure ? notice(failure.message) : "Working it out…"),
    );
  const { from, hops, destinations } = route;
  const states = new Map(wires.map(({ key, state }) => [key, state]));
  const steps = hops.map((hop) => ({ ...hop, state: states.get(wireKey(hop.node, hop.via)) ?? "unknown" }));
  const blocked = steps.filter(({ state }) => state !== "up");
  const nodes = new Set(destinations.map(({ node }) => node)).size;
  // A fan-out has too many to list, and only those that hold it up matter.
  const listed = nodes > 1 ? blocked : steps;
  const summary =
    nodes === 0
      ? `A message sent at ${from} has nowhere to go now.`
      : `From ${from} it can reach ${plural(nodes, "node")}, over ${plural(hops.length, "link")}.`;
  return panel(
    title,
    hrefOf(""),
    h(
      "p.section",
      { role: "status" },
      summary,
      blocked.length > 0 && ` It would wait at ${count(blocked.length)} of them.`,
    ),
    listed.length > 0 && h("h3", {}, nodes > 1 ? "Where it would wait" : "Hops"),
    list("ol.lines", listed, ({ node, via, reason, state }) =>
      h(
        "li",
        {},
        h("a", { href: queueHref(`to_${via}@${node}`) }, `${node} → ${via}`),
        badge(state, state),
        h("small", {}, reason),
      ),
    ),
    nodes > 0 && h("h3", {}, "Destinations"),
    list("ul.lines", destinations, ({ node, queue, reason }) =>
      h(
        "li",
        {},
        h("a", { href: queue ? queueHref(queue) : hrefOf("queues", { at: node }) }, queue ?? node),
        h("small", {}, reason),
      ),
    ),
  );
}

function panel(title: Child, closeHref: string | undefined, ...body: Child[]): Sketch {
  return h(
    "aside.card.panel",
    { "aria-labelledby": "panel-title" },
    h(
      "div.heading",
      {},
      h("h2", { id: "panel-title" }, title),
      closeHref !== undefined && iconButton("close", "Close", () => location.replace(closeHref)),
    ),
    h("div.scrolls", { key: closeHref }, body),
  );
}

function troubleList(troubles: readonly Trouble[]): Child {
  return list("ul.troubles", troubles, (trouble) => {
    const { severity, kind, nodes, subject, text } = trouble;
    const where = subject.includes("@")
      ? subject
      : nodes.length > 1
        ? plural(nodes.length, "node")
        : nodes[0];
    return h(
      "li",
      { key: `${kind} ${nodes[0]} ${subject}` },
      h(
        "a",
        { href: troubleHref(trouble) },
        badge(severity, HEADLINES[kind] ?? kind),
        h("b", {}, where),
        h("p", {}, prose(text)),
      ),
    );
  });
}

function troubleHref({ kind, nodes: [node], subject }: Trouble): string {
  if (kind === "dead-letters") return hrefOf("dead-letters", { at: node });
  return subject.includes("@") ? queueHref(subject) : hrefOf("", { node });
}

function wireLine(
  { key, from, to, state, reason, backup, backlog, forth, back }: Wire,
  here: string,
): Sketch {
  const peer = from === here ? to : from;
  const remarks = [
    backup && "backup",
    forth + back > 0 && rate(forth + back),
    backlog > 0 && `${compact(backlog)} waiting`,
  ];
  return h(
    "li",
    { key },
    h("a", { href: hrefOf("", { node: peer }) }, peer),
    h("span.faint", {}, remarks.filter(Boolean).join(" · ")),
    badge(state, state),
    reason && h("small", {}, reason),
  );
}

function list<Item>(selector: string, items: readonly Item[], line: (item: Item) => Sketch): Child {
  const more = items.length - MAX_LISTED;
  return [
    h(selector, {}, items.slice(0, MAX_LISTED).map(line)),
    more > 0 && h("p.footnote", {}, `and ${count(more)} more`),
  ];
}
