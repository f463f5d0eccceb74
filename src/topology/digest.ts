import { createHash } from "node:crypto";
import type { Element } from "./parse-elements.js";

/** Short enough to read out. It tells versions apart, and guards nothing. */
const DIGEST_DIGITS = 12;

/** Names what a file says. Comments, layout, quoting and encoding do not count. Order does, as it can in `topics`. */
export function digestOf(root: Element): string {
  return createHash("sha256")
    .update(JSON.stringify(contentOf(root)))
    .digest("hex")
    .slice(0, DIGEST_DIGITS);
}

function contentOf(element: Element): unknown {
  // Spaces pasted from a web page are read as spaces in a cron line or an expression too.
  if (element.kind === "scalar") return element.text.replaceAll("\u00a0", " ");
  if (element.kind === "list") return element.items.map(contentOf);
  return { entries: element.entries.map(([key, value]) => [key.text, contentOf(value)]) };
}
