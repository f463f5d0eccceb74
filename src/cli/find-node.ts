import { parseEndpoints } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { didYouMean, printable, quote } from "../model/text.js";
import type { Whereabouts } from "../topology/load-endpoints.js";
import type { Network } from "../transport/network.js";
import type { GlobalOptions } from "./options.js";
import { nodesUnderUp } from "./up-record.js";

/** How long a command waits for a node that does not answer. */
export const PATIENCE_MS = 10_000;

/** Where a node is, and the way to it. Of several endpoints, the first has just answered. */
export interface FoundNode {
  readonly network: Network;
  readonly endpoints: readonly Endpoint[];
}

/** The node that `--node` names. */
export async function findNode(options: GlobalOptions): Promise<FoundNode> {
  const { endpoints, whereabouts } = await locate(options);
  // Commands that dial nothing import this file too.
  const { findIdentity } = await import("./find-identity.js");
  const { clientNetwork } = await import("../transport/grpc-network.js");
  const network = clientNetwork(await findIdentity(options, endpoints, whereabouts));
  if (endpoints.length === 1) return { network, endpoints };
  const { servingFirst } = await import("./serving-first.js");
  return { network, endpoints: await servingFirst(network, endpoints) };
}

/** The topology is read only if it has to be. */
async function locate({
  node,
  topology: file,
}: GlobalOptions): Promise<{ endpoints: readonly Endpoint[]; whereabouts?: Whereabouts }> {
  if (node.includes(":")) return { endpoints: parseEndpoints(node) };
  const running = nodesUnderUp(file).find(({ name }) => name === node.normalize("NFC"));
  if (running) return { endpoints: parseEndpoints(running.address) };
  const { loadEndpoints } = await import("../topology/load-endpoints.js");
  const whereabouts = await loadEndpoints(file);
  const { addresses, listen } = nodeNamed(node, whereabouts, file);
  return { endpoints: addresses.length > 0 ? addresses : listen.map(dialledLocally), whereabouts };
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
