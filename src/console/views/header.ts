import { hasToken, setToken } from "../api.js";
import { h } from "../dom.js";
import type { Child, Sketch } from "../dom.js";
import { compact } from "../format.js";
import type { Network } from "../network.js";
import { hrefOf } from "../page.js";
import type { Path } from "../page.js";
import { isDark, switchTheme } from "../theme.js";
import { badge, iconButton } from "./parts.js";

interface HeaderParts {
  readonly network: Network;
  readonly path: string;
  /** The node whose queues or dead letters are on the page. */
  readonly at: string | undefined;
  readonly live: boolean;
  readonly restart: () => void;
  readonly redraw: () => void;
}

export function header({ network, path, at, live, restart, redraw }: HeaderParts): Sketch {
  const current = path === "queue" ? "queues" : path;
  const tab = (to: Path, title: Child, query = {}): Sketch =>
    h("a", { href: hrefOf(to, query), "aria-current": to === current && "page" }, title);
  const { deadLetters } = network;
  const signOut = (): void => {
    setToken(undefined);
    restart();
  };
  return h(
    "header",
    {},
    h("div.brand", {}, logo(), h("b", {}, "hopmq"), h("span", {}, network.name)),
    h(
      "nav",
      {},
      tab("", "Network"),
      tab("nodes", "Nodes"),
      tab("queues", "Queues", { at }),
      tab("dead-letters", ["Dead letters", deadLetters > 0 && h("span.tally", {}, compact(deadLetters))], {
        at,
      }),
    ),
    badge(live ? "good" : "critical", live ? `Live from ${network.home}` : `No answer from ${network.home}`),
    hasToken() && h("button", { key: "out", on: { click: signOut } }, "Sign out"),
    iconButton(isDark() ? "sun" : "moon", isDark() ? "Light theme" : "Dark theme", () => {
      switchTheme();
      redraw();
    }),
  );
}

export function logo(): Sketch {
  return h("img.logo", { src: "console/icon.svg", alt: "" });
}
