import { AdminService, LinkState, QueueKind } from "../../src/gen/hopmq/v1/admin_pb.js";
import { systemClock } from "../../src/model/clock.js";
import { parseEndpoint } from "../../src/model/endpoint.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import { call } from "../../src/transport/unary.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import type { FaultProxy } from "../support/fault-proxy.js";
import { freePorts, Sites } from "../support/processes.js";
import type { TopologyFile } from "../support/processes.js";

const { method } = AdminService;

/** Short, so that a black hole is soon noticed. */
const HEARTBEAT = "250ms";

export interface Wiring {
  readonly sites: Sites;
  /** In the order of the topology's links. */
  readonly lines: readonly FaultProxy[];
}

/** `drawing` and `adjust` are as for `Sites`. No node is started. */
export async function wire(drawing: string, adjust?: (topology: TopologyFile) => void): Promise<Wiring> {
  const lines: FaultProxy[] = [];
  const sites = await Sites.create(drawing, async (topology) => {
    const { nodes, links } = topology;
    const portOf = (name: string) => parseEndpoint(nodes[name]!.address as string).port;
    // No node listens yet, so the system may offer their ports again.
    const taken = Object.keys(nodes).map(portOf);
    const ports = (await freePorts(taken.length + links.length)).filter((port) => !taken.includes(port));
    for (const link of links) {
      const line = await startFaultProxy(portOf(link.to), ports.pop());
      lines.push(line);
      Object.assign(link, { address: line.address, heartbeat: HEARTBEAT });
    }
    adjust?.(topology);
  });
  return { sites, lines };
}

/** Real nodes whose links run through faulty proxies. */
export class WiredSites {
  readonly sites: Sites;
  readonly #lines: readonly FaultProxy[];

  constructor({ sites, lines }: Wiring) {
    this.sites = sites;
    this.#lines = lines;
  }

  get names() {
    return Object.keys(this.sites.topology.nodes);
  }

  /** The line that a node dials out on. `to` chooses among several. */
  line(from: string, to?: string) {
    const { links } = this.sites.topology;
    return this.#lines[links.findLastIndex((link) => link.from === from && link.to === (to ?? link.to))]!;
  }

  /** Undefined while the node cannot answer. */
  node(name: string) {
    return this.#ask(name, method.getNode);
  }

  async link(name: string, peer: string) {
    const link = (await this.#ask(name, method.listLinks))?.links.find((each) => each.peer === peer);
    return link && { ...link, state: LinkState[link.state]!.toLowerCase() };
  }

  /** The messages in a node's queues of one kind, or of both. NaN while it cannot answer. */
  async depth(name: string, kind?: "local" | "transmit") {
    const queues = (await this.#ask(name, method.listQueues))?.queues;
    const counted = queues?.filter((queue) => !kind || QueueKind[queue.kind]!.toLowerCase() === kind);
    return counted?.reduce((sum, { depth }) => sum + Number(depth), 0) ?? NaN;
  }

  /** The messages that wait at a node for its neighbour. NaN while it cannot answer. */
  async backlog(name: string, peer: string) {
    const queues = (await this.#ask(name, method.listQueues))?.queues;
    return queues ? Number(queues.find((queue) => queue.name === `to_${peer}@${name}`)?.depth ?? 0) : NaN;
  }

  printLogs() {
    for (const name of this.names) {
      const last = this.sites.node(name)?.stderr.split("\n").slice(-15) ?? [];
      console.log(`The log of ${name} ends:\n${last.join("\n")}`);
    }
  }

  async close() {
    await Promise.all(this.names.map((name) => this.sites.node(name)?.signal("SIGKILL")));
    await Promise.all(this.#lines.map((line) => line.close()));
  }

  #ask(name: string, asked) {
    const endpoint = parseEndpoint(this.sites.address(name));
    const target = { network: grpcNetwork, clock: systemClock, endpoint, timeoutMs: 10_000 };
    return call(target, asked, {}).catch(() => undefined);
  }
}
