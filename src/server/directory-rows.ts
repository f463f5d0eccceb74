import { Source } from "../gen/hopmq/v1/admin_pb.js";
import { formatAddress } from "../model/address.js";
import { LIST_PREFIX, TOPIC_PREFIX } from "../model/binding.js";
import type { Binding } from "../model/binding.js";
import { formatTarget } from "../model/bundle.js";
import { SERVICE_PREFIX, USER_PREFIX } from "../model/names.js";
import type { Run } from "../node/run.js";
import { vantageOf } from "../node/services/vantage.js";
import { Chooser } from "../routing/addresses/chooser.js";
import { judgeOffer } from "../routing/directory/judge-offer.js";
import { mergeOffers, offerOf } from "../routing/directory/offers.js";
import type { Offer, Offers } from "../routing/directory/offers.js";

/** One member of one address. admin.proto's DirectoryEntry describes each field. */
export interface Row extends Pick<Binding, "address" | "group" | "where" | "weight" | "priority"> {
  readonly source: Source;
  readonly state: string;
  /** Empty for a list or a service that is declared with none. */
  readonly member: string;
}

/** Records also hold what nodes say among themselves, such as which links have failed. */
const SHOWN = [TOPIC_PREFIX, LIST_PREFIX, SERVICE_PREFIX, USER_PREFIX];

/** What a node knows of who wants what, for an operator. */
export function directoryRows(run: Run): Row[] {
  const { topology, network, heard } = run.plan;
  const stateOf = statesIn(run);
  const rows: Row[] = [];
  const add = (node: string, offer: Offer, source: Source): void => {
    const { address, queue, group, where, weight, priority } = offer;
    if (!SHOWN.some((prefix) => address.startsWith(prefix))) return;
    const member = queue === "" ? node : formatTarget({ node, queue });
    rows.push({ address, group, where, weight, priority, source, state: stateOf(node, offer), member });
  };
  const declare = (address: string, member = ""): void =>
    void rows.push({ address, group: "", where: "", source: Source.TOPOLOGY, state: "", member });

  const declaredFor = (node: string): Offers =>
    mergeOffers(topology.nodes.get(node)?.subscriptions.map((each) => offerOf(each)) ?? []);

  for (const node of topology.nodes.keys()) {
    if (!heard.has(node)) for (const offer of declaredFor(node).values()) add(node, offer, Source.TOPOLOGY);
  }
  for (const [name, members] of topology.lists) {
    for (const member of members.length > 0 ? members.map(formatAddress) : [""])
      declare(LIST_PREFIX + name, member);
  }
  for (const address of Array.from(topology.services.keys(), (name) => SERVICE_PREFIX + name)) {
    if (run.interest.directory.boundTo(address).length === 0) declare(address);
  }
  for (const { node, offers } of run.interest.host.records) {
    if (!network.nodes.has(node)) continue;
    // A record does not say which of its offers that node's file declares.
    const declared = heard.has(node) ? declaredFor(node) : undefined;
    for (const [key, offer] of offers) {
      if (node !== run.plan.node && judgeOffer(run.plan, node, offer)) continue;
      add(node, offer, offer.transient ? Source.LIVE : declared?.has(key) ? Source.TOPOLOGY : Source.DURABLE);
    }
  }
  return rows;
}

function statesIn({
  plan,
  queues,
  context,
  interest: { directory },
}: Run): (node: string, offer: Offer) => string {
  const chooser = new Chooser(
    { topology: plan.topology, network: plan.network, node: plan.node, directory },
    vantageOf(plan, queues, context.pauses),
  );
  return (node, { address, queue }) => {
    if (address.startsWith(USER_PREFIX)) {
      const holder = directory.holder(address);
      return holder?.node === node && holder.queue === queue ? "bound" : "outbid";
    }
    if (!address.startsWith(SERVICE_PREFIX)) return "";
    if (directory.isDrained({ address, node, queue })) return "drained";
    return chooser.reachable([{ node, queue }]).length > 0 ? "up" : "unreachable";
  };
}
