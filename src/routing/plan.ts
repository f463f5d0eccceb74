import { Policy } from "../access/policy.js";
import type { Cancel } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { didYouMean, quote } from "../model/text.js";
import { neighboursOf } from "../topology/topology.js";
import type { Neighbour, NodeSettings, Topology } from "../topology/topology.js";
import type { Description, Descriptions } from "./description.js";
import type { Facts, Failures } from "./facts.js";
import { describeAll, learnNetwork } from "./learn-network.js";
import type { LearnedNetwork } from "./learn-network.js";
import { routesAround } from "./routes-around.js";
import { unknownNode } from "./routing-table.js";
import type { RoutingTable } from "./routing-table.js";

/** The network as one node sees it: the topology, and what the records say has become of it. */
export class Plan {
  /** This node's file. For which nodes and links there are, ask `network`. */
  readonly topology: Topology;
  readonly node: string;
  readonly settings: NodeSettings;
  readonly neighbours: ReadonlyMap<string, Neighbour>;
  readonly policy: Policy;
  readonly #listeners = new Set<(before: RoutingTable) => void>();
  /** What the file says of each node, if the routing is automatic. */
  readonly #written: Descriptions | undefined;
  #heard: Descriptions = new Map();
  #network: LearnedNetwork | undefined;
  #failures: Failures = new Map();
  #routes: RoutingTable | undefined;
  #edition = 0;

  constructor(topology: Topology, node: string) {
    const settings = topology.nodes.get(node);
    if (!settings) throw unknownNode(node, topology.nodes.keys());
    this.topology = topology;
    this.node = node;
    this.settings = settings;
    this.neighbours = neighboursOf(topology, node);
    this.policy = new Policy(topology, node);
    this.#written = topology.routing === "auto" ? describeAll(topology) : undefined;
  }

  /** The nodes and links that there are. It is the same object until they may have changed. */
  get network(): LearnedNetwork {
    return (this.#network ??= this.#written
      ? learnNetwork(this.node, this.#written, this.#heard)
      : this.topology);
  }

  /** What this node has to say of itself. With static routing, everyone knows that already. */
  get description(): Description | undefined {
    return this.#written?.get(this.node);
  }

  /** What the nodes have said of themselves, those that have left included. With static routing it is empty. */
  get heard(): Descriptions {
    return this.#heard;
  }

  /** How often it has changed. */
  get edition(): number {
    return this.#edition;
  }

  get failures(): Failures {
    return this.#failures;
  }

  /** Always current, so it is not to be kept. */
  get routes(): RoutingTable {
    return (this.#routes ??= routesAround(this.network, this.node, this.#failures));
  }

  /** Every listener has been called when this returns, so no message is routed by an older table after it. */
  follow({ failures, descriptions }: Facts): void {
    const heard = this.#written ? descriptions : this.#heard;
    if (heard === this.#heard && areSame(failures, this.#failures)) return;
    if (heard !== this.#heard) this.#network = undefined;
    this.#heard = heard;
    const before = this.#routes ?? new Map();
    this.#failures = failures;
    this.#routes = undefined;
    this.#edition++;
    for (const listener of this.#listeners) listener(before);
  }

  /** Listeners are called in the order in which they came, even if this node's own routes are as `before`. */
  onChange(listener: (before: RoutingTable) => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function planOf(topology: Topology, node: string): Plan {
  return new Plan(topology, node);
}

/** Why the routing table has nothing for `destination`. */
export function noRoute(plan: Plan, destination: string): HopmqError {
  const { network, node } = plan;
  if (!network.nodes.has(destination)) return notInNetwork(plan, destination);
  return new HopmqError(
    "NO_ROUTE",
    `${node} has no route to ${destination}. Add a link, or a route under nodes.${node}.routes.`,
  );
}

export function notInNetwork(
  { topology, network, node }: Pick<Plan, "topology" | "network" | "node">,
  name: string,
): HopmqError {
  if (topology.routing === "static") return unknownNode(name, network.nodes.keys());
  const remedy =
    didYouMean(name, network.nodes.keys()) ||
    ` Check the name, that the links of ${node} have been up, and that a neighbour of that node has it in its file.`;
  return new HopmqError("UNKNOWN_NODE", `${node} knows of no node ${quote(name)} in the network.${remedy}`);
}

function areSame(a: Failures, b: Failures): boolean {
  return a === b || (a.size === b.size && [...a].every(([link, verdict]) => b.get(link) === verdict));
}
