import { queueOf } from "../../model/bundle.js";
import type { Destination, Target } from "../../model/bundle.js";
import { isName } from "../../model/names.js";
import type { Topology } from "../../topology/topology.js";

/** What the topology's `keep_at_origin` asks of an origin. */
export class Keeping {
  /** By node and then by queue, how long a copy stays after its arrival is confirmed. */
  readonly #times = new Map<string, Map<string, number>>();

  constructor({ nodes }: Topology) {
    for (const [node, { queues }] of nodes) {
      for (const [queue, { keepAtOriginMs }] of queues) {
        if (keepAtOriginMs === undefined) continue;
        const times = this.#times.get(node) ?? new Map<string, number>();
        this.#times.set(node, times.set(queue, keepAtOriginMs));
      }
    }
  }

  hasQueuesAt(node: string): boolean {
    return this.#times.has(node);
  }

  /** An origin knows which nodes subscribe, and not which of their queues do. So any queue there may be among them. */
  keeps(leg: Destination): boolean {
    const times = this.#times.get(leg.node);
    if (!times) return false;
    return (
      !!leg.subscribers || times.has(queueOf(leg)) || !!leg.recipients?.some(({ queue }) => times.has(queue))
    );
  }

  /** For a lane that several queues share, it is the longest time of any. */
  timeFor({ node, queue }: Target): number {
    const times = this.#times.get(node);
    return isName(queue) ? (times?.get(queue) ?? 0) : Math.max(0, ...(times?.values() ?? []));
  }
}
