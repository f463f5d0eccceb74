import { tokenFileOf } from "../access/tokens.js";
import { systemClock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { silentLog } from "../model/log.js";
import type { Log } from "../model/log.js";
import { parseName } from "../model/names.js";
import { systemRandom } from "../model/random.js";
import { quote } from "../model/text.js";
import type { TopologySource } from "../node/changing/topology-keeper.js";
import { loadCheckedTopology } from "../routing/check-topology.js";
import { diskToServe } from "../store/disk-at.js";
import type { Topology } from "../topology/topology.js";
import { nodeNetwork } from "../transport/grpc-network.js";
import { loadNodeCredentials } from "../transport/tls/node-credentials.js";
import { listenHttp } from "./http/listen.js";
import { runNode } from "./run-node.js";
import type { RunningNode } from "./run-node.js";

export type { RunningNode };

export interface NodeOptions {
  /** The path of the topology file. */
  readonly topology: string;
  /** The node's name in it. */
  readonly node: string;
  /** The node's own data directory. It is created if need be, unless the topology gives the node a `store`. */
  readonly data: string;
  /** A pino logger, or anything with its four methods. Default: nothing is logged. */
  readonly log?: Log;
}

/** Runs a node inside this process, as `hopmq serve` does in its own. */
export async function startNode(options: NodeOptions): Promise<RunningNode> {
  const { topology, node, data, log = silentLog, ...surplus } = { ...options };
  if (![topology, node, data].every((value) => typeof value === "string" && value !== "")) {
    throw new HopmqError("BAD_ARGUMENT", "startNode needs { topology: FILE, node: NAME, data: DIRECTORY }.");
  }
  const [unknown] = Object.keys(surplus);
  if (unknown !== undefined) {
    const remedy = "It takes topology, node, data and log. A node's settings belong in the topology.";
    throw new HopmqError("BAD_ARGUMENT", `startNode has no option ${quote(unknown)}. ${remedy}`);
  }
  if (!Object.keys(silentLog).every((level) => typeof log?.[level as keyof Log] === "function")) {
    throw new HopmqError("BAD_ARGUMENT", "log must have the methods debug, info, warn and error.");
  }
  const source = fileSource(topology);
  return startNodeOf(await source.read(), source, parseName(node, "node"), data, log);
}

interface FileSource extends TopologySource {
  readonly file: string;
}

export function fileSource(file: string): FileSource {
  return { file, read: () => loadCheckedTopology(file) };
}

export async function startNodeOf(
  topology: Topology,
  source: FileSource,
  name: string,
  directory: string,
  log: Log,
): Promise<RunningNode> {
  const disk = await diskToServe(name, topology.nodes.get(name)?.store, directory);
  const credentials = topology.tls && (await loadNodeCredentials(topology.tls.dir, name, log));
  const tokens = tokenFileOf(source.file);
  return runNode(topology, name, {
    source,
    disk,
    network: nodeNetwork(credentials, log),
    keyring: credentials,
    revoker: credentials,
    listenHttp: (endpoint, host) => listenHttp(endpoint, host, { credentials, tokens, log }),
    clock: systemClock,
    random: systemRandom,
    log,
  });
}
