import { toBind } from "../../access/need.js";
import { LIST_PREFIX, TOPIC_PREFIX } from "../../model/binding.js";
import type { HopmqError } from "../../model/errors.js";
import { SERVICE_PREFIX, USER_PREFIX } from "../../model/names.js";
import type { Offer } from "./offers.js";
import type { Plan } from "../plan.js";

/** The offers that draw messages to a node. */
const DRAWING = [TOPIC_PREFIX, LIST_PREFIX, SERVICE_PREFIX, USER_PREFIX];

/**
 * Why an offer in the record of `node` does not count, if it does not. Records are kept and passed on whole, and each
 * node leaves such offers out of its directory, so they take effect as soon as a new topology grants the right.
 */
export function judgeOffer(
  { policy, topology }: Plan,
  node: string,
  { address }: Offer,
): HopmqError | undefined {
  if (!policy.restricts || !DRAWING.some((prefix) => address.startsWith(prefix))) return undefined;
  const need = toBind(address);
  if (policy.allowsNode(node, need)) return undefined;
  const isDeclared = topology.nodes.get(node)?.subscriptions.some((declared) => declared.address === address);
  return isDeclared ? undefined : policy.refusalOfNode(node, need);
}
