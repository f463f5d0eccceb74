import type { Child } from "./dom.js";
import type { History } from "./history.js";
import type { Network } from "./network.js";

/** What lies below the header. It lives until the reader goes to another path, or another node. */
export interface Page {
  readonly title: string;
  /** Called at once, and then every few seconds. What it throws is shown above the page. */
  refresh?(): Promise<void>;
  view(network: Network): Child;
}

/** What every page may use. */
export interface Shell {
  readonly history: History;
  /** The parameters of the address, as they are now. */
  readonly query: URLSearchParams;
  /** Draws again, at the next frame. */
  readonly redraw: () => void;
}

export type Path = "" | "nodes" | "queues" | "queue" | "dead-letters";

/** All of a page's place is in the address, so it can be bookmarked and sent to a colleague. */
export function hrefOf(path: Path, query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

/** `name` is QUEUE@NODE. */
export function queueHref(name: string): string {
  const [queue, at] = name.split("@");
  return hrefOf("queue", { at, queue });
}
