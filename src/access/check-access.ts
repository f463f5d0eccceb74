import { formatAddress } from "../model/address.js";
import type { Address } from "../model/address.js";
import { matches } from "../model/node-pattern.js";
import { someOf } from "../model/text.js";
import type { Draft } from "../topology/draft-topology.js";
import { parseNodeNames } from "../topology/node-names.js";
import { splitRemedy } from "../topology/problems.js";
import type { Problems } from "../topology/problems.js";
import type { Right, Topology } from "../topology/topology.js";
import { needsToSend, toBind } from "./need.js";
import type { Need } from "./need.js";
import { Policy } from "./policy.js";

/** Finds what the file declares and its own `access` would defeat. The draft has no other mistakes. */
export function checkAccess({ topology, file, declared }: Draft, problems: Problems): void {
  if (!topology.access) return;
  const policy = new Policy({ ...topology, schedules: [] }, "");
  for (const [{ value: name }, { at = [], to = [] }] of file.schedules ?? []) {
    for (const node of at.flatMap(({ value }) => value.expand())) {
      const allows = (need: Need): boolean => !policy.refusalBeyond(node, need);
      for (const { value: address, place } of to.filter((each) => problems.wants(each.place))) {
        const [need] = unmet(topology, node, address, allows, new Set());
        const refusal = need && policy.refusalOfNode(node, need);
        if (!refusal) continue;
        const [why, remedy] = splitRemedy(refusal.message);
        problems.add(place, `The schedule ${name} would be refused. ${why}`, remedy);
      }
    }
  }
  if (topology.routing === "static") return;
  for (const { name, place } of declared.values()) {
    for (const { address } of topology.nodes.get(name)?.subscriptions ?? []) {
      const refusal = problems.wants(place) && policy.refusalOfNode(name, toBind(address));
      if (!refusal) continue;
      const [why, remedy] = splitRemedy(refusal.message);
      problems.add(place, `With "routing: auto", what a node declares needs a right too. ${why}`, remedy);
    }
  }
}

/** A list or a rule that is not allowed by its name is, for a schedule, if all that it leads to is. */
function unmet(
  topology: Topology,
  node: string,
  address: Address,
  allows: (need: Need) => boolean,
  seen: Set<string>,
): Need[] {
  const text = formatAddress(address);
  if (seen.has(text)) return [];
  seen.add(text);
  const lacking = needsToSend(address, node).filter((need) => !allows(need));
  const leads = lacking.length > 0 ? leadsOf(topology, address) : [];
  return leads.length > 0 ? leads.flatMap((next) => unmet(topology, node, next, allows, seen)) : lacking;
}

function leadsOf({ lists, rules }: Topology, address: Address): readonly Address[] {
  if (address.kind === "several") return address.addresses;
  if (address.kind === "list") return lists.get(address.name) ?? [];
  const rule = address.kind === "rule" ? rules.get(address.name) : undefined;
  return rule ? [...rule.cases.flatMap(({ to }) => to), ...rule.otherwise] : [];
}

/** Finds what is allowed, but unlikely to do what its author thinks. */
export function adviseOnAccess(draft: Draft, advice: Problems): void {
  const { topology, file } = draft;
  const [first] = file.access?.clients ?? [];
  if (first && !topology.tls)
    advice.add(
      first[0].place,
      "Without tls no client has a certificate, so these entries apply to nobody.",
      'Run "hopmq cert init", and add the tls line that it shows.',
    );
  adviseOnTrust(draft, advice);
  adviseOnClients(draft, advice);
}

/** An address makes a node a transit node, which is easily overlooked. */
function adviseOnTrust({ topology, file }: Draft, advice: Problems): void {
  const dialled = new Set(topology.links.map(({ to }) => to));
  const needless = [...topology.nodes.values()].filter(({ name, transit }) => transit && !dialled.has(name));
  for (const [{ value: key, place }] of file.access?.nodes ?? []) {
    const range = key.includes("*") ? undefined : new Set(parseNodeNames(key).expand());
    const names = needless.map(({ name }) => name).filter((name) => range?.has(name) ?? matches(key, name));
    if (names.length === 0) continue;
    advice.add(
      place,
      `No neighbour holds ${someOf(names)} to these rights, since transit nodes are trusted.`,
      'Give "transit: false" to a node that carries nothing for others.',
    );
  }
}

/** A client can do no more than the node that it is connected to. */
function adviseOnClients({ topology, file }: Draft, advice: Problems): void {
  const policy = new Policy(topology, "");
  const nodes = [...topology.nodes.keys()];
  const given = (right: Right): boolean => !!file.access?.nodes?.some(([, grants]) => grants[right]?.length);
  for (const [{ value: client }, grants] of file.access?.clients ?? []) {
    for (const right of ["send", "publish", "subscribe", "bind"] as const) {
      for (const { value: on, place } of grants[right] ?? []) {
        const isQueue = right === "send" && !on.includes(":");
        // A queue can always be sent to at its own node, and the file does not say where a client is.
        if (isQueue && (nodes.length === 1 || on.endsWith("@{node}"))) continue;
        const isExact = !isQueue && !/[*{]/.test(on);
        if (isExact ? nodes.some((node) => policy.allowsNode(node, { right, on })) : given(right)) continue;
        advice.add(
          place,
          `No node has this right, so ${client} can use it ${isQueue ? "only at the queue's own node" : "nowhere"}.`,
          `Add it to the ${right} of that client's node, under access.nodes.`,
        );
      }
    }
  }
}
