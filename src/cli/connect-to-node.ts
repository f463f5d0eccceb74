import { openClient } from "../client/client.js";
import type { Client } from "../client/client.js";
import type { Nodes } from "../client/line.js";
import { systemClock } from "../model/clock.js";
import { systemRandom } from "../model/random.js";
import { PATIENCE_MS } from "./find-node.js";
import type { FoundNode } from "./find-node.js";

/** The `sender` of the messages that the command sends. */
const CLIENT_NAME = "cli";

export function connectToNode(node: FoundNode): Promise<Client> {
  return openClient(nodesAt(node), node.endpoints, { name: CLIENT_NAME, timeout: PATIENCE_MS });
}

/** For moving large bodies without a client. */
export function nodesAt(node: FoundNode): Nodes {
  return { ...node, clock: systemClock, random: systemRandom, preferred: 0 };
}
