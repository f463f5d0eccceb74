import { formatEndpoint, parseEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { didYouMean, printable, quote } from "../model/text.js";
import type { GlobalOptions } from "./options.js";
import { addressUnderUp } from "./up-record.js";

/** How long a command waits for a node that does not answer. */
export const PATIENCE_MS = 10_000;

/** The HOST:PORT of the node that `--node` names. The topology is read only if it has to be. */
export async function findNode({ node, topology: file }: GlobalOptions): Promise<string> {
  if (node.includes(":")) return formatEndpoint(parseEndpoint(node));
  const running = addressUnderUp(node.normalize("NFC"), file);
  if (running !== undefined) return running;
  const { loadEndpoints } = await import("../topology/load-endpoints.js");
  const { address, listen } = nodeNamed(node, { nodes: await loadEndpoints(file) }, file);
  return formatEndpoint(address ?? dialledLocally(listen));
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
