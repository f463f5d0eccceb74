import type { Receipt, Send } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import { copiesOf } from "./audience.js";
import { describe } from "./describe.js";
import { entriesAllowed, restoresInDoubt, travelledTwice, wasGivenUpInDoubt } from "./excuses.js";
import { groupBy } from "./group-by.js";

/**
 * A message enters one queue, once. A slow consumer may look at a delivery long after the node made it, so
 * this goes by the attempts and not by the time: each has its own number, and none follows an acknowledgement.
 */
export const once: Audit = (simulation) => {
  for (const send of simulation.history.postings) {
    const ids = new Set([send.answer?.id, ...send.receipts.map(({ id }) => id)]);
    ids.delete(undefined);
    const refused = send.answer?.refusal !== undefined && send.answer.refusal !== "OUTCOME_UNKNOWN";
    if (ids.size > Number(!refused) + restoresInDoubt(simulation.history, send)) {
      simulation.violation(
        "doubled",
        `It was ${refused ? "refused, yet taken" : "taken twice"}: ${describe(send)}`,
      );
    }
  }
  for (const send of [...simulation.history.sends, ...simulation.history.publications.flatMap(copiesOf)]) {
    for (const [id, receipts] of groupBy(send.receipts, (receipt) => receipt.id)) {
      const byNode = groupBy(receipts, ({ node }) => node);
      const ends = [...byNode.values()].filter(
        (here) => !here.every((each) => wasGivenUpInDoubt(simulation, each)),
      );
      if (ends.length > 1 && !travelledTwice(simulation, send, id)) {
        simulation.violation("doubled", `It ended at two nodes: ${describe(send)}`);
      }
      for (const [node, here] of byNode) if (here.length > 1) judgeRepeats(simulation, send, id, node, here);
    }
  }
};

function judgeRepeats(
  simulation: Simulation,
  send: Send,
  id: string,
  node: string,
  receipts: Receipt[],
): void {
  const allowed = entriesAllowed(simulation, send, id, node);
  const acknowledged = receipts.filter(({ ack }) => ack === "confirmed");
  const cameBack = acknowledged.some((last) => receipts.some(({ attempt }) => attempt > last.attempt));
  const queues = new Set(receipts.map(({ queue }) => queue));
  const sameAttempts = [...groupBy(receipts, ({ attempt }) => attempt).values()];
  if (Math.max(acknowledged.length, queues.size, cameBack ? 2 : 1) > allowed) {
    simulation.violation("doubled", describe(send));
  } else if (sameAttempts.some(({ length }) => length > allowed)) {
    simulation.violation("unmarked", `Two deliveries have one attempt: ${describe(send)}`);
  }
}
