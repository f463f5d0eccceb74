import type { Address } from "../../model/address.js";
import { patternOf } from "../../model/binding.js";
import { TopicTrie } from "../../model/topic-trie.js";
import type { Work } from "../../model/work.js";
import type { Subscription, Topology } from "../../topology/topology.js";
import { Directory } from "../directory/directory.js";
import { expandAtOnce } from "../addresses/expand.js";
import type { Expansion, Judge, Outlook } from "../addresses/expand.js";
import { explainService } from "./explain-service.js";
import type { Standing } from "./explain-service.js";
import { Survey } from "./survey.js";
import { traceWay } from "./trace-route.js";
import type { Hop } from "./trace-route.js";

/** One node that a message reaches, and all that happens from there on. */
export interface Tree {
  readonly node: string;
  /** The local queues that it enters, and why. */
  readonly deliveries: Hop[];
  /** One copy leaves for each. */
  readonly branches: { readonly hop: Hop; readonly tree: Tree }[];
  /** How many nodes from here on have a queue that it enters. */
  destinations: number;
}

type Traced = Tree & { readonly providers: readonly Standing[] };

/** Where a message sent at `from` would go, worked out from the topology alone unless there is more that is `known`. */
export function traceTree(...question: Parameters<typeof growTree>): Traced {
  for (const work = growTree(...question); ;) {
    const piece = work.next();
    if (piece.done) return piece.value;
  }
}

/** The same a destination at a time, for a node that has messages to carry meanwhile. */
export function* growTree(
  topology: Topology,
  from: string,
  address: Address,
  judge: Judge,
  survey = new Survey(topology),
  known: Pick<Outlook, "network" | "directory"> = { network: topology, directory: new Directory(topology) },
): Work<Traced> {
  const outlook = { ...known, topology, node: from };
  const expansion = expandAtOnce(outlook, address, judge);
  const providers = [...expansion.bound].flatMap((bound) => explainService(outlook, survey, bound));
  const root: Tree = { node: from, deliveries: [], branches: [], destinations: 0 };
  const branches = new Map<string, Tree>();
  for (const [node, reasons] of deliveriesOf(topology, expansion, providers, judge)) {
    let [tree, path] = [root, ""];
    for (const hop of traceWay(survey, from, node)) {
      tree.destinations++;
      path += ` ${hop.via}`;
      const next = branches.get(path) ?? {
        node: hop.via ?? node,
        deliveries: [],
        branches: [],
        destinations: 0,
      };
      if (!branches.has(path)) tree.branches.push({ hop, tree: next });
      branches.set(path, next);
      tree = next;
    }
    tree.destinations++;
    for (const [queue, reason] of reasons)
      tree.deliveries.push({ node, queue: `${queue}@${node}`, via: undefined, reason });
    yield known.network.nodes.size;
  }
  return { ...root, providers };
}

/** By node, in the order of names, and then by queue: why the message enters it. */
function deliveriesOf(
  topology: Topology,
  expansion: Expansion,
  providers: readonly Standing[],
  judge: Judge,
): [string, Map<string, string>][] {
  const deliveries = new Map<string, Map<string, string>>();
  const note = (node: string, queue: string, reason: string): void => {
    const queues = deliveries.get(node) ?? new Map<string, string>();
    deliveries.set(node, queues.has(queue) ? queues : queues.set(queue, reason));
  };
  for (const [node, queues] of expansion.queues) for (const queue of queues) note(node, queue, "local queue");
  for (const node of expansion.subscribers) {
    const trie = new TopicTrie<Subscription>();
    for (const declared of topology.nodes.get(node)?.subscriptions ?? []) {
      const pattern = patternOf(declared);
      if (pattern !== undefined && declared.group === "") trie.add(pattern, declared);
    }
    // A node is sent the message for its pattern, even if its filters then find no queue for it.
    deliveries.set(node, deliveries.get(node) ?? new Map());
    for (const topic of expansion.topics) {
      for (const subscription of trie.match(topic)) {
        const passed = subscription.filter ? judge(subscription.filter, topic) : true;
        const condition = passed === undefined ? `, if ${subscription.where}` : "";
        if (passed !== false)
          note(node, subscription.queue, `subscribes to ${patternOf(subscription)}${condition}`);
      }
    }
  }
  for (const [group, members] of expansion.groups) {
    for (const { node, queue } of members) note(node, queue, `in turn with the rest of group ${group}`);
  }
  for (const { provider, chosen, reason } of providers) {
    if (chosen) note(provider.node, provider.queue, `provides ${provider.address}, and ${reason}`);
  }
  return [...deliveries].sort(([a], [b]) => (a < b ? -1 : 1));
}
