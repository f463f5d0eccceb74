// Small things that several pages have.
import type { Queue } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { count, duration, plural } from "../format.js";
import type { Network, Site } from "../network.js";
import { hrefOf } from "../page.js";
import type { Path } from "../page.js";

const ICONS = {
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.5 3.5L13 4.5",
  moon: "M13.5 9.5A5.75 5.75 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7z",
  sun: "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5zM8 1.25v1M8 13.75v1M1.25 8h1M13.75 8h1M3.2 3.2l.7.7M12.1 12.1l.7.7M3.2 12.8l.7-.7M12.1 3.9l.7-.7",
};

export function icon(name: keyof typeof ICONS): Sketch {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}

export function iconButton(name: keyof typeof ICONS, label: string, click: () => void): Sketch {
  return h("button.square", { type: "button", title: label, "aria-label": label, on: { click } }, icon(name));
}

/** The node's words, with the commands that they quote set as code. */
export function prose(text: string): Child {
  return text
    .split(/"(hopmq [^"]*)"/)
    .map((part, index) => (index % 2 === 1 ? h("code.command", {}, part) : part));
}

export function notice(text: string): Sketch {
  return h("p.notice", { role: "alert" }, prose(text));
}

export function empty(title: string, text: string, sign?: Child): Sketch {
  return h("div.empty", {}, sign, h("strong", {}, title), h("p", {}, text));
}

/** `tone` is a node's health or a link's state. */
export function badge(tone: string, text: string): Sketch {
  return h("span.badge", { class: tone }, text);
}

export function describeHealth({ presence, troubles }: Site): string {
  if (presence !== "online") return presence;
  return troubles.length > 0 ? plural(troubles.length, "problem") : "healthy";
}

export function describeAge({ report, ageMs }: Site): string {
  if (!report) return "none";
  return ageMs < 1000 ? "just now" : `${duration(ageMs)} ago`;
}

export function readers({ kind, consumers, depth }: Queue): Child {
  if (kind === "transmit") return consumers > 0 ? badge("up", "its link") : badge("down", "link is down");
  if (consumers > 0) return badge("good", plural(consumers, "consumer"));
  return badge(depth > 0 ? "warning" : "unknown", "no consumer");
}

export interface Figure {
  readonly label: string;
  readonly value: string;
  readonly remark?: string | undefined;
  readonly tone?: "warning" | "critical" | false;
}

export function figures(all: readonly Figure[]): Sketch {
  return h(
    "dl.figures",
    {},
    all.map(({ label, value, remark, tone }) =>
      h(
        "div.card",
        { class: tone },
        h("dt", {}, label),
        h("dd", {}, h("b", {}, value), remark && h("small", {}, ` ${remark}`)),
      ),
    ),
  );
}

export function fields(all: Record<string, Child>): Sketch {
  const given = Object.entries(all).filter(([, value]) => value);
  return h(
    "dl.fields",
    {},
    given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** A count that is easy to pass over when it is nothing. */
export function amount(number: number | undefined): Child {
  return number ? count(number) : h("span.faint", {}, number === undefined ? "–" : "0");
}

/** Gives the values of a form's fields, without the spaces that come with pasting. */
export function onSubmit(take: (values: Record<string, string>) => void): (event: SubmitEvent) => void {
  return (event) => {
    event.preventDefault();
    const values = Array.from(new FormData(event.target as HTMLFormElement), ([name, value]) => [
      name,
      (value as string).trim(),
    ]);
    take(Object.fromEntries(values) as Record<string, string>);
  };
}

export function nodeSelect({ sites }: Network, name: string, chosen: string): Sketch {
  const options = Array.from(sites.keys(), (node) =>
    h("option", { key: node, selected: node === chosen }, node),
  );
  return h("select", { key: chosen, name }, options);
}

/** Leads to the same page at another node. */
export function nodeChooser(network: Network, path: Path, at: string): Sketch {
  const submit = onSubmit((values) => (location.hash = hrefOf(path, values)));
  return h(
    "form.row",
    { on: { submit } },
    h("label", {}, "Node", nodeSelect(network, "at", at)),
    h("button", {}, "Open"),
  );
}
