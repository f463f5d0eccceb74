import { openClient } from "../client/client.js";
import type { Client, ConnectOptions } from "../client/client.js";
import type { Clock } from "../model/clock.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { Random } from "../model/random.js";
import { Scope } from "../model/scope.js";
import type { ListeningWorld } from "../server/listeners.js";
import { runNode } from "../server/run-node.js";
import type { RunningNode } from "../server/run-node.js";
import { MemoryDisk } from "../store/memory-disk.js";
import type { Topology } from "../topology/topology.js";
import type { MemoryNetwork, Standing } from "./memory-network.js";

/** What the sites of one network share. */
export interface Setting {
  readonly network: MemoryNetwork;
  readonly clock: Clock;
  readonly random: Random;
}

export interface Crash {
  /** Nobody is told, as when the power goes. */
  readonly silently: boolean;
  /** Whether the write that is under way reaches the disk. */
  readonly landed: boolean;
}

/** One start of a node. Its timers end with its scope. */
interface Process {
  readonly scope: Scope;
  readonly started: Promise<RunningNode>;
}

/** One machine in memory: a disk, and the real node running on it or not. */
export class Site {
  /** Its name on the network. */
  readonly host: string;
  readonly disk: MemoryDisk;
  /** The node that it runs, and its copy of the topology. Both are read at each start, and the topology at a reload. */
  node: string;
  topology: Topology;
  /** How far its wall clock is ahead. */
  skewMs = 0;
  /** With this, a node that has `http` serves it on a real port. */
  listenHttp: ListeningWorld["listenHttp"];
  readonly #setting: Setting;
  readonly #log: Log;
  #process: Process | undefined;

  constructor(setting: Setting, topology: Topology, name: string, log: Log) {
    this.host = this.node = name;
    this.topology = topology;
    this.disk = new MemoryDisk(setting.clock, `the disk of ${name}`);
    this.#setting = setting;
    this.#log = log;
  }

  get endpoint(): Endpoint {
    return endpointOf(this.host);
  }

  /** The host that its applications run on. No node can have this name. */
  get applications(): string {
    return `apps/${this.host}`;
  }

  /** Unless `standing` says otherwise, the client is on this machine and is whoever `options.tls` names. */
  connect(options?: ConnectOptions, standing?: Standing): Promise<Client> {
    const { network, clock, random } = this.#setting;
    const identity = options?.tls && { kind: "client" as const, name: options.tls.identity };
    const host = network.host(this.applications, { machine: this.host, identity, ...standing });
    return openClient({ network: host, clock, random }, [this.endpoint], options);
  }

  /** Does nothing if the node is running. */
  async start(): Promise<void> {
    this.#process ??= this.#spawn();
    try {
      await this.#process.started;
    } catch (error) {
      this.#exit();
      throw error;
    }
  }

  /** Stops the node as SIGTERM does. */
  async stop(): Promise<void> {
    const node = await this.#process?.started;
    await node?.stop();
    this.#exit();
  }

  /** Ends the node in the middle of whatever it is doing. A `start` or `stop` under way never settles. */
  crash({ silently, landed }: Crash): void {
    this.#exit();
    this.disk.powerOff(landed);
    this.#setting.network.kill(this.host, { silently });
  }

  #spawn(): Process {
    const { network, clock, random } = this.#setting;
    const scope = new Scope(clock);
    const place = (topology: Topology): Topology => placed(topology, this.node, this.endpoint);
    const started = runNode(place(this.topology), this.node, {
      source: { read: () => Promise.resolve(this.topology), place },
      disk: this.disk,
      network: network.host(this.host, { identity: { kind: "node", name: this.node } }),
      clock: { ...scope.clock, wall: () => clock.wall() + this.skewMs },
      random,
      log: this.#log,
      listenHttp: this.listenHttp,
    });
    return { scope, started };
  }

  #exit(): void {
    this.#process?.scope.end(new HopmqError("CLOSED", `${this.host} has ended.`));
    this.#process = undefined;
  }
}

function endpointOf(host: string): Endpoint {
  return { host, port: DEFAULT_ENDPOINT.port };
}

/** In memory a node is found by its name, whatever addresses and proxies the topology gives. */
function placed(topology: Topology, node: string, listen: Endpoint): Topology {
  const nodes = new Map(topology.nodes);
  const settings = nodes.get(node);
  if (settings) nodes.set(node, { ...settings, listen: [listen] });
  const links = topology.links.map((link) => ({ ...link, addresses: [endpointOf(link.to)] }));
  return { ...topology, nodes, links };
}
