import { connect } from "../client/index.js";
import type { Client } from "../client/index.js";
import { PATIENCE_MS } from "./find-node.js";

/** The `sender` of the messages that the command sends. */
const CLIENT_NAME = "cli";

export function connectToNode(address: string): Promise<Client> {
  return connect(address, { name: CLIENT_NAME, timeout: PATIENCE_MS });
}
