import type { Dice } from "./dice.js";

/** Every node has this queue in the seeds that run the `kept` workload. Origins keep copies of what they send to it. */
export const KEPT_QUEUE = "kept";
export const UNKEPT_QUEUE = "unkept";

/** A message that was accepted for a queue on another node. One that has several destinations is here for each. */
export interface Consignment {
  readonly id: string;
  readonly origin: string;
  readonly node: string;
  readonly sentAtMs: number;
  /** Whether the origin's own file says that the queue has keep_at_origin. */
  readonly isKept: boolean;
}

/** What the `kept` workload did and saw. */
export class Consignments {
  /** Where it sends to. Empty in other seeds. */
  readonly nodes: string[] = [];
  readonly accepted: Consignment[] = [];
  /** By `ID NODE`, the deliveries at the destination that were not marked as repeats. Dead letters count as none. */
  readonly firstDeliveries = new Map<string, number>();
}

export function withKeptQueues(file: object, dice: Dice): object {
  const { nodes } = file as { nodes: Record<string, { queues: object }> };
  const kept = Object.entries(nodes).map(([name, node]) => {
    const settings = {
      keep_at_origin: "1h",
      ...dice.maybe(0.3, { order: "strict" }),
      ...dice.maybe(0.2, { max_depth: 5 }),
    };
    return [name, { ...node, queues: { ...node.queues, [KEPT_QUEUE]: settings, [UNKEPT_QUEUE]: {} } }];
  });
  return { ...file, nodes: Object.fromEntries(kept) };
}
