import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { isName } from "../model/names.js";
import { quote } from "../model/text.js";

/** The contents of a topology file. */
export interface Drawn {
  readonly network: string;
  readonly nodes: Record<string, { address: string }>;
  readonly links: { from: string; to: string }[];
}

/** Reads chains such as `s1 - r1 - hq`, apart by commas or on lines of their own. The left end of a link dials. */
export function readDrawing(drawing: string): Drawn {
  const names = new Set<string>();
  const links = new Map<string, Drawn["links"][number]>();
  for (const chain of drawing.trim().split(/[,\n]+/)) {
    let from: string | undefined;
    for (const to of chain.trim().split(/\s+-\s+/)) {
      if (!isName(to)) {
        throw new HopmqError(
          "BAD_ARGUMENT",
          `${quote(to)} is not a node's name. Draw a network like "s1 - r1 - hq, s2 - r1", ` +
            "or give a topology as { file } or { text }.",
        );
      }
      names.add(to);
      if (from !== undefined) links.set(`${from} ${to}`, { from, to });
      from = to;
    }
  }
  const { host, port } = DEFAULT_ENDPOINT;
  const nodes = Array.from(names, (name, index) => [name, { address: `${host}:${port + index}` }] as const);
  return { network: "test", nodes: Object.fromEntries(nodes), links: [...links.values()] };
}
