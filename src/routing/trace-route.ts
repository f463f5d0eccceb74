import type { QueueAddress } from "../model/address.js";
import { HopmqError } from "../model/errors.js";
import { MAX_HOPS } from "../model/limits.js";
import { transmitQueueName } from "../model/names.js";
import type { Topology } from "../topology/topology.js";
import { pathsTo } from "./cheapest-paths.js";
import { buildGraph } from "./graph.js";
import type { Graph } from "./graph.js";
import { chooseRoute, findVertex } from "./routing-table.js";

/** One node on a message's way. */
export interface Hop {
  readonly node: string;
  /** Where the message waits there: `to_mq2@mq1`, and at the end `orders@mq3`. */
  readonly queue: string;
  /** The next node, or undefined at the end. */
  readonly via: string | undefined;
  readonly reason: string;
}

/** The way that a message sent at `from` would take, worked out from the topology alone. */
export function traceRoute(topology: Topology, from: string, address: QueueAddress): Hop[] {
  const { queue, node = from } = address;
  const way = traceWay(buildGraph(topology), from, node);
  return [...way, { node, queue: `${queue}@${node}`, via: undefined, reason: "local queue" }];
}

/** The transmit queues between two nodes. */
export function traceWay(graph: Graph, from: string, to: string): Hop[] {
  let at = findVertex(graph, from);
  const destination = findVertex(graph, to);
  const paths = pathsTo(graph, destination);
  const hops: Hop[] = [];

  while (at !== destination) {
    const node = at.name;
    const route = chooseRoute(graph, at, destination, paths[at.rank]);
    if (!route) {
      throw new HopmqError(
        "NO_ROUTE",
        `${node} has no route to ${destination.name}. Run \`hopmq topology check\` to see why.`,
      );
    }
    hops.push({
      node,
      queue: `${transmitQueueName(route.via)}@${node}`,
      via: route.via,
      reason: route.reason,
    });
    const loops = hops.some((hop) => hop.node === route.via);
    if (loops || hops.length >= MAX_HOPS) {
      const way = [...hops.map((hop) => hop.node), route.via].join(" -> ");
      const fault = loops ? "is a loop" : `passes more than ${MAX_HOPS} nodes`;
      throw new HopmqError(
        "HOP_LIMIT",
        `The way to ${destination.name} ${fault}: ${way}. Run \`hopmq topology check\` to see what to change.`,
      );
    }
    at = findVertex(graph, route.via);
  }
  return hops;
}
