import { systemClock } from "../model/clock.js";
import { DEFAULT_ENDPOINT, parseEndpoints } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { systemRandom } from "../model/random.js";
import { quote } from "../model/text.js";
import { clientNetwork } from "../transport/grpc-network.js";
import { badArgument, checkText } from "./arguments.js";
import { openClient } from "./client.js";
import type { Client, ConnectOptions } from "./client.js";
import { loadSecurity } from "./tls.js";

/**
 * Connects to the node at `HOST:PORT`, or to the first of a list that answers, and reconnects by itself
 * from then on. Rejects with UNREACHABLE if none answers now.
 */
export async function connect(
  address?: string | readonly string[],
  options?: ConnectOptions,
): Promise<Client> {
  const endpoints =
    address === undefined
      ? defaultEndpoints()
      : [address].flat().flatMap((text) => parseEndpoints(checkText(text, "A node's address")));
  const network = clientNetwork(options?.tls === undefined ? undefined : await loadSecurity(options.tls));
  return openClient({ network, clock: systemClock, random: systemRandom }, endpoints, options);
}

/** The variable may also hold a node's name. To pass over it would be to send through some other node. */
function defaultEndpoints(): Endpoint[] {
  const text = process.env["HOPMQ_NODE"]?.trim() ?? "";
  if (text === "") return [DEFAULT_ENDPOINT];
  if (text.includes(":")) return parseEndpoints(text);
  throw badArgument(
    `HOPMQ_NODE is ${quote(text)}, and only the command line can look up a name. ` +
      "Set it to HOST:PORT, or pass that to connect().",
  );
}
