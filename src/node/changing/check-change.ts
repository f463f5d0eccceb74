import { HopmqError } from "../../model/errors.js";
import type { Topology } from "../../topology/topology.js";

/** Throws unless the node can go from one file to the other while it runs. */
export function checkReload(before: Topology, after: Topology, node: string): void {
  checkSameNode(before, after, node);
  if (before.tls?.dir !== after.tls?.dir) throw refusal(`It changes "tls". Restart ${node} for that.`);
  const storeOf = ({ nodes }: Topology): string => {
    const url = nodes.get(node)?.store;
    return JSON.stringify([url, url?.password()]);
  };
  if (storeOf(before) !== storeOf(after))
    throw refusal(
      `It changes the "store" of ${node}. Restart it for that, after "hopmq store migrate" if the store moves.`,
    );
}

/** Throws unless every node could go from one to the other. Where its certificates and its store are is for each site's own file. */
export function checkVersion(before: Topology, after: Topology, node: string): void {
  checkSameNode(before, after, node);
  if (before.routing === "auto" || after.routing === "auto") {
    const remedy = 'Change the files at their sites, and run "hopmq reload --at NODE".';
    throw refusal(
      `With "routing: auto" each node has a file of its own, so none is applied to all. ${remedy}`,
    );
  }
  if ((before.tls === undefined) !== (after.tls === undefined))
    throw refusal('It turns "tls" on or off. That takes a new file and a restart at each site.');
}

function checkSameNode(before: Topology, after: Topology, node: string): void {
  if (before.network !== after.network)
    throw refusal(
      `It is for the network ${after.network}, and ${node} is in ${before.network}. Check the file.`,
    );
  if (!after.nodes.has(node))
    throw refusal(
      `It does not have ${node}. To remove a node, give the file to the others, and stop that one.`,
    );
}

function refusal(why: string): HopmqError {
  return new HopmqError("BAD_TOPOLOGY", `The topology was not taken. ${why}`);
}
