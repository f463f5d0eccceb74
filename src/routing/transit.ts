import { HopmqError } from "../model/errors.js";
import { MAX_HOPS } from "../model/limits.js";
import type { Plan } from "./plan.js";

const REMEDY = "Check that every node has the same topology.";

/** Why a message may not go on from this node, if it may not. `passed` counts its nodes, this one included. */
export function transitRefusal(
  { node, settings }: Plan,
  destination: string,
  passed: number,
): HopmqError | undefined {
  if (passed > 1 && !settings.transit) {
    return new HopmqError("NO_ROUTE", `${node} is a leaf, and carries nothing for ${destination}. ${REMEDY}`);
  }
  if (passed < MAX_HOPS) return undefined;
  const loop = `The message passed ${passed} nodes without reaching ${destination}, so its route may be a loop.`;
  return new HopmqError("HOP_LIMIT", `${loop} ${REMEDY}`);
}

/** Whether what another node says is believed, even of others. A leaf's is not, once there is `tls` or `access`. */
export function trusts({ policy, network }: Plan, node: string): boolean {
  // With automatic routing this node's file may not have it, and its neighbours have checked what it says of itself.
  return !policy.distrustsLeaves || (!policy.confines(node) && network.nodes.get(node)?.transit === true);
}
