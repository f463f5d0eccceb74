import { DEAD_LETTERS, INVALID_MESSAGES } from "../../../src/model/names.js";
import type { Count } from "../inventory.js";
import type { Audit, Simulation } from "../simulation.js";
import { MOVED, ORDERS, WORK } from "../workloads/letters.js";
import type { Order } from "../workloads/letters.js";

/** Whether the operator of that workload may have caused a count. `oneEnd` judges those messages by name. */
export function isOperators(simulation: Simulation, { queue, reason }: Count): boolean {
  const isInBin = queue.startsWith(DEAD_LETTERS) || queue.startsWith(INVALID_MESSAGES);
  return ORDERS.has(simulation) && (reason === "moved" || (reason === "purged" && isInBin));
}

/**
 * However often an order was sent, retried and moved, it was one message, and had one end: it was acknowledged, dropped
 * by name, or counted by a full link. A disk that was replaced has forgotten keys and messages, so it excuses the run.
 */
export const oneEnd: Audit = (simulation) => {
  const orders = ORDERS.get(simulation) ?? [];
  if (simulation.history.replacements.length > 0) return;
  // Time during which a node was off comes from its wall clock, so a step can make its keys lapse.
  const mayHaveLapsed = simulation.lines.some(
    ({ level, text }) => level === "note" && text.includes("The clock is now"),
  );
  const missing: Order[] = [];
  for (const order of orders) {
    const { node, answers, inDoubt, deliveries } = order;
    const report = (kind: string, what: string): void =>
      simulation.violation(kind, `${what}: ${JSON.stringify(order)}`);
    const ids = new Set([...answers, ...deliveries].map(({ id }) => id));
    if (!mayHaveLapsed && (ids.size > 1 || answers.filter(({ duplicate }) => !duplicate).length > 1))
      report("doubled", "One key made two messages");
    if (answers.length === 0 && !inDoubt && deliveries.length > 0)
      report("doubled", "It was refused, and arrived");
    if (answers.length > 0 && !inDoubt && answers.every(({ duplicate }) => duplicate))
      report("lost", "A refused send used up its key");
    for (const id of ids) {
      const own = deliveries.filter((delivery) => delivery.id === id);
      if (own.slice(0, -1).some(({ ack }) => ack === "confirmed"))
        report("doubled", "It came back after its acknowledgement");
    }
    if (deliveries.some(({ place }) => place !== `${WORK}@${node}` && !place.startsWith(MOVED)))
      report("misrouted", "It was retried to another queue");
    if (answers.length > 0 && !order.dropped && deliveries.every(({ ack }) => ack === "none"))
      missing.push(order);
  }
  const counts = simulation.inventories().flatMap((inventory) => inventory.counts);
  const dropped = counts.filter(({ kind, reason }) => kind === "removed" && reason === "dropped");
  if (missing.length > dropped.reduce((sum, { messages }) => sum + messages, 0))
    simulation.violation("lost", `Too few are counted for ${JSON.stringify(missing.slice(0, 3))}`);
};
