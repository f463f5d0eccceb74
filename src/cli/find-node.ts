import { formatEndpoints, parseEndpoints } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { didYouMean, printable, quote } from "../model/text.js";
import type { GlobalOptions } from "./options.js";
import { addressUnderUp } from "./up-record.js";

/** How long a command waits for a node that does not answer. */
export const PATIENCE_MS = 10_000;

/** The HOST:PORT of the node that `--node` names. Of several, with commas between them, the first has just answered. */
export async function findNode(options: GlobalOptions): Promise<string> {
  const endpoints = await endpointsOf(options);
  if (endpoints.length === 1) return formatEndpoints(endpoints);
  const { servingFirst } = await import("./serving-first.js");
  return formatEndpoints(await servingFirst(endpoints));
}

/** The topology is read only if it has to be. */
async function endpointsOf({ node, topology: file }: GlobalOptions): Promise<readonly Endpoint[]> {
  if (node.includes(":")) return parseEndpoints(node);
  const running = addressUnderUp(node.normalize("NFC"), file);
  if (running !== undefined) return parseEndpoints(running);
  const { loadEndpoints } = await import("../topology/load-endpoints.js");
  const { addresses, listen } = nodeNamed(node, { nodes: await loadEndpoints(file) }, file);
  return addresses.length > 0 ? addresses : listen.map(dialledLocally);
}

export function nodeNamed<Node>(
  name: string,
  { nodes }: { nodes: ReadonlyMap<string, Node> },
  file: string,
): Node {
  const node = nodes.get(name.normalize("NFC"));
  if (node !== undefined) return node;
  const remedy = didYouMean(name, nodes.keys()) || " hopmq topology graph shows those that it has.";
  throw new HopmqError("BAD_ARGUMENT", `${printable(file)} has no node ${quote(name)}.${remedy}`);
}

/** Where a program on the same machine reaches a listener. */
export function dialledLocally({ host, port }: Endpoint): Endpoint {
  return { host: host === "0.0.0.0" ? "127.0.0.1" : host === "::" ? "::1" : host, port };
}
