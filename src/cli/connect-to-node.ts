import { connect } from "../client/index.js";
import type { Client } from "../client/index.js";
import type { Nodes } from "../client/line.js";
import { systemClock } from "../model/clock.js";
import { parseEndpoints } from "../model/endpoint.js";
import { systemRandom } from "../model/random.js";
import { grpcNetwork } from "../transport/grpc-network.js";
import { PATIENCE_MS } from "./find-node.js";

/** The `sender` of the messages that the command sends. */
const CLIENT_NAME = "cli";

export function connectToNode(address: string): Promise<Client> {
  return connect(address, { name: CLIENT_NAME, timeout: PATIENCE_MS });
}

/** For moving large bodies without a client. */
export function nodesAt(address: string): Nodes {
  const endpoints = parseEndpoints(address);
  return { network: grpcNetwork, clock: systemClock, random: systemRandom, endpoints, preferred: 0 };
}
