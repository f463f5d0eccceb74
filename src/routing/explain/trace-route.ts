import type { QueueAddress } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_HOPS } from "../../model/limits.js";
import { transmitQueueName } from "../../model/names.js";
import type { Network } from "../graph.js";
import { Survey } from "./survey.js";

/** One node on a message's way. */
export interface Hop {
  readonly node: string;
  /** Where the message waits there: `to_mq2@mq1`, and at the end `orders@mq3`. */
  readonly queue: string;
  /** The next node, or undefined at the end. */
  readonly via: string | undefined;
  readonly reason: string;
  /** Present where a failure has changed the route. */
  readonly failure?: string;
  /** Present where no path is left, and the message waits for one. */
  readonly cutOff?: true;
}

/** The way that a message sent at `from` would take, worked out from the topology alone. */
export function traceRoute(
  network: Network,
  from: string,
  address: QueueAddress,
  survey = new Survey(network),
): Hop[] {
  const { queue, node = from } = address;
  const way = traceWay(survey, from, node);
  return [...way, { node, queue: `${queue}@${node}`, via: undefined, reason: "local queue" }];
}

/** The transmit queues between two nodes. */
export function traceWay(survey: Survey, from: string, to: string): Hop[] {
  const hops: Hop[] = [];

  for (let node = from; node !== to;) {
    const route = survey.route(node, to);
    if (!route) {
      throw new HopmqError(
        "NO_ROUTE",
        `${node} has no route to ${to}. Run \`hopmq topology check\` to see why.`,
      );
    }
    hops.push({
      node,
      queue: `${transmitQueueName(route.via)}@${node}`,
      via: route.via,
      reason: route.reason,
      ...(route.failure !== undefined && { failure: route.failure }),
      ...(route.cutOff && { cutOff: true }),
    });
    const loops = hops.some((hop) => hop.node === route.via);
    if (loops || hops.length >= MAX_HOPS) {
      const way = [...hops.map((hop) => hop.node), route.via].join(" -> ");
      const fault = loops ? "is a loop" : `passes more than ${MAX_HOPS} nodes`;
      throw new HopmqError(
        "HOP_LIMIT",
        `The way to ${to} ${fault}: ${way}. Run \`hopmq topology check\` to see what to change.`,
      );
    }
    node = route.via;
  }
  return hops;
}
