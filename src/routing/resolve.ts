import type { Address } from "../model/address.js";
import type { Target } from "../model/bundle.js";
import { noRoute } from "./plan.js";
import type { Plan } from "./plan.js";

/** Where a message for `address` is to go. It is worked out once, at the origin. */
export function resolve(plan: Plan, { queue, node = plan.node }: Address): Target {
  if (node !== plan.node && !plan.routes.has(node)) throw noRoute(plan, node);
  return { node, queue };
}
