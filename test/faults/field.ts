import { mkdirSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import type { TestContext } from "vitest";
import { AdminService, LinkState, QueueKind } from "../../src/gen/hopmq/v1/admin_pb.js";
import { systemClock } from "../../src/model/clock.js";
import { parseEndpoint } from "../../src/model/endpoint.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import { call } from "../../src/transport/unary.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import type { FaultProxy } from "../support/fault-proxy.js";
import { Sites, until } from "../support/processes.js";
import type { TopologyFile } from "../support/processes.js";
import { smallFileSystem } from "../support/small-file-system.js";
import { Traffic } from "./traffic.js";

const { method } = AdminService;

/** Short, so that a black hole is soon noticed. */
export const HEARTBEAT = "250ms";

/** Real nodes whose links run through faulty proxies, and the traffic that must survive them. */
export class Field {
  readonly #traffic: Traffic[] = [];

  /** `drawing` and `adjust` are as for `Sites`. No node is started, and all end with the test. */
  static async create(context: TestContext, drawing: string, adjust?: (topology: TopologyFile) => void) {
    const lines = new Map<string, FaultProxy>();
    const sites = await Sites.create(drawing, async (topology) => {
      for (const link of topology.links) {
        const line = await startFaultProxy(parseEndpoint(topology.nodes[link.to]!.address as string).port);
        lines.set(link.from, line);
        Object.assign(link, { address: line.address, heartbeat: HEARTBEAT });
      }
      adjust?.(topology);
    });
    const field = new Field(context, sites, lines);
    context.onTestFailed(() => field.#printLogs());
    context.onTestFinished(() => field.#close());
    return field;
  }

  private constructor(
    private readonly context: TestContext,
    readonly sites: Sites,
    private readonly lines: Map<string, FaultProxy>,
  ) {}

  get names() {
    return Object.keys(this.sites.topology.nodes);
  }

  /** The line that a node dials out on. */
  line(from: string) {
    return this.lines.get(from)!;
  }

  /** Gives a node that has not started yet a file system of its own. */
  mount(name: string, bytes: number) {
    const fileSystem = smallFileSystem(this.context, bytes);
    mkdirSync(`${fileSystem.path}/data`);
    mkdirSync(dirname(this.sites.data(name)), { recursive: true });
    symlinkSync(`${fileSystem.path}/data`, this.sites.data(name));
    return fileSystem;
  }

  /** Messages from a node, or from a HOST:PORT, to a queue of their own on another. */
  traffic(from: string, to: string, bodyBytes = 200) {
    const origin = from.includes(":") ? from : this.sites.address(from);
    const queue = `q${this.#traffic.length}@${to}`;
    const traffic = new Traffic(origin, this.sites.address(to), queue, bodyBytes);
    this.#traffic.push(traffic);
    return traffic;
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

  /** Waits until no node holds a message. */
  async drained() {
    // A message that moves between two looks could be missed by both, so they go in either direction.
    for (const name of [...this.names, ...this.names.toReversed(), ...this.names])
      await until(async () => (await this.depth(name)) === 0);
  }

  /**
   * How every story ends: each accepted message arrived once, intact and in order, and no other did. A story
   * that damages a store says how many it `mayLose`. In any other, no node may claim to have found damage.
   */
  async audit({ mayLose = 0 } = {}) {
    const { expect } = this.context;
    for (const traffic of this.#traffic) await traffic.stopSending();
    for (const traffic of this.#traffic) await traffic.consume();
    await this.drained();
    let lost = 0;
    for (const traffic of this.#traffic) {
      expect(traffic.accepted.size).toBeGreaterThan(0);
      expect(traffic.violations.slice(0, 10)).toEqual([]);
      lost += traffic.missing.length;
    }
    expect(lost, "accepted messages that never arrived").toBeLessThanOrEqual(mayLose);
    for (const name of this.names) {
      expect(this.sites.node(name).log.filter(({ code }) => code === "INTERNAL")).toEqual([]);
      if (mayLose === 0) expect((await this.node(name)).damage).toEqual([]);
    }
  }

  #ask(name: string, asked) {
    const endpoint = parseEndpoint(this.sites.address(name));
    const target = { network: grpcNetwork, clock: systemClock, endpoint, timeoutMs: 10_000 };
    return call(target, asked, {}).catch(() => undefined);
  }

  #printLogs() {
    for (const name of this.names) {
      const last = this.sites.node(name)?.stderr.split("\n").slice(-15) ?? [];
      console.log(`The log of ${name} ends:\n${last.join("\n")}`);
    }
  }

  async #close() {
    await Promise.all(this.#traffic.map((traffic) => traffic.close()));
    await Promise.all(this.names.map((name) => this.sites.node(name)?.signal("SIGKILL")));
    await Promise.all([...this.lines.values()].map((line) => line.close()));
  }
}
