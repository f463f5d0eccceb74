import type { Cancel } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { neighboursOf } from "../topology/topology.js";
import type { Neighbour, NodeSettings, Topology } from "../topology/topology.js";
import type { Facts, Failures } from "./facts.js";
import { routesAround } from "./routes-around.js";
import { unknownNode } from "./routing-table.js";
import type { RoutingTable } from "./routing-table.js";

/** The network as one node sees it: the topology, and what the records say has become of it. */
export class Plan {
  readonly topology: Topology;
  readonly node: string;
  readonly settings: NodeSettings;
  readonly neighbours: ReadonlyMap<string, Neighbour>;
  readonly #listeners = new Set<(before: RoutingTable) => void>();
  #failures: Failures = new Map();
  #routes: RoutingTable | undefined;

  constructor(topology: Topology, node: string) {
    const settings = topology.nodes.get(node);
    if (!settings) throw unknownNode(node, topology.nodes.keys());
    this.topology = topology;
    this.node = node;
    this.settings = settings;
    this.neighbours = neighboursOf(topology, node);
  }

  get failures(): Failures {
    return this.#failures;
  }

  /** Always current, so it is not to be kept. */
  get routes(): RoutingTable {
    return (this.#routes ??= routesAround(this.topology, this.node, this.#failures));
  }

  /** Every listener has been called when this returns, so no message is routed by an older table after it. */
  follow({ failures }: Facts): void {
    if (areSame(failures, this.#failures)) return;
    const before = this.#routes ?? new Map();
    this.#failures = failures;
    this.#routes = undefined;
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
export function noRoute({ topology, node }: Plan, destination: string): HopmqError {
  if (!topology.nodes.has(destination)) return unknownNode(destination, topology.nodes.keys());
  return new HopmqError(
    "NO_ROUTE",
    `${node} has no route to ${destination}. Add a link, or a route under nodes.${node}.routes.`,
  );
}

function areSame(a: Failures, b: Failures): boolean {
  return a === b || (a.size === b.size && [...a].every(([link, verdict]) => b.get(link) === verdict));
}
