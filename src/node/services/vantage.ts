import { formatTarget } from "../../model/bundle.js";
import { laneName } from "../../model/flow.js";
import type { Pauses } from "../../queues/pauses.js";
import type { Queues } from "../../queues/queues.js";
import type { Vantage } from "../../routing/addresses/chooser.js";
import type { Plan } from "../../routing/plan.js";

/** What this node's links and queues tell it of the others. */
export function vantageOf(plan: Plan, queues: Queues, pauses: Pauses): Vantage {
  return {
    isLinked: (node) => node === plan.node || queues.towards(node)?.consumers === 1,
    costTo: (node) => (node === plan.node ? 0 : (plan.routes.get(node)?.cost ?? Infinity)),
    isFull(provider, priority) {
      const { node, address } = provider;
      const [paused, target] =
        node === plan.node ? [pauses, provider] : [queues.towards(node)?.paused, { node, queue: address }];
      return [formatTarget(target), laneName(target, priority)].some((lane) => paused?.has(lane));
    },
  };
}
