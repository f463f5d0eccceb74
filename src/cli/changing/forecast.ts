import type { GetTopologyResponse, PollTopologiesResponse } from "../../gen/hopmq/v1/topology_pb.js";
import { compareText } from "../../model/sorted.js";
import { compareRoutes, compareTopologies } from "../../routing/explain/compare-topologies.js";
import type { Comparison } from "../../routing/explain/compare-topologies.js";
import type { Topology } from "../../topology/topology.js";

/** Messages that wait at one node for another, and what the change does to them. */
export interface Affected {
  readonly node: string;
  readonly destination: string;
  readonly messages: number;
  readonly atLeast: boolean;
  readonly fate: "rerouted" | "dead-lettered" | "no route" | "left behind";
  readonly via: string | null;
}

/** What a change of topology will do. It is also the JSON of `topology diff`. */
export interface Forecast extends Comparison {
  /** The two digests. */
  readonly before: string;
  readonly after: string;
  readonly waiting: Affected[];
  /** The nodes whose messages could not be counted. */
  readonly unanswered: string[];
}

export function forecast(before: Topology, after: Topology, poll?: PollTopologiesResponse): Forecast {
  const answers = (poll?.answers ?? []).toSorted((a, b) => compareText(a.node, b.node));
  return {
    before: before.digest,
    after: after.digest,
    ...compareTopologies(before, after),
    waiting: answers
      .filter(({ node }) => before.nodes.has(node))
      .flatMap((each) => affectedAt(before, after, each)),
    unanswered: (poll?.unanswered ?? []).map(({ node }) => node).sort(),
  };
}

function affectedAt(
  before: Topology,
  after: Topology,
  { node, waiting, queued }: GetTopologyResponse,
): Affected[] {
  const counts = waiting.map(({ destination, messages, atLeast }) => ({
    node,
    destination,
    messages: Number(messages),
    atLeast,
  }));
  if (!after.nodes.has(node)) {
    const own = { node, destination: node, messages: Number(queued), atLeast: false };
    return [own, ...counts]
      .filter(({ messages }) => messages > 0)
      .map((count) => ({ ...count, fate: "left behind", via: null }));
  }
  if (counts.length === 0) return [];
  const wanted = counts.map(({ destination }) => destination);
  const changes = compareRoutes(before, after, node, wanted);
  const lost = after.routing === "auto" ? "no route" : "dead-lettered";
  return counts.flatMap((count): Affected[] => {
    const via = changes.find(({ destinations }) => destinations.includes(count.destination))?.after;
    return via === undefined ? [] : [{ ...count, fate: via === null ? lost : "rerouted", via }];
  });
}
