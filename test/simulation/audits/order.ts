import type { Receipt, Send } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import { copiesOf } from "./audience.js";
import { describe } from "./describe.js";
import {
  entriesAllowed,
  restoresInDoubt,
  wasDestroyed,
  wasForgotten,
  wasLatecomer,
  wentAnotherWay,
} from "./excuses.js";

/**
 * One sender's messages to one address at one priority are first offered to a lone consumer in the order sent,
 * if they came the same way.
 */
export const order: Audit = (simulation) => {
  const latest = new Map<string, Send>();
  for (const { send, receipt } of firstOffers(simulation)) {
    const route = receipt.path.join();
    const flow = `${send.sender} ${send.colleague} ${send.address} ${send.queue} ${send.node} ${send.priority} ${route}`;
    const ahead = latest.get(flow);
    if (!ahead || ahead.serial < send.serial) {
      latest.set(flow, send);
      continue;
    }
    // A strict queue may be holding it back, and cannot know that the other is to wait for it.
    const isStrict =
      simulation.topology.nodes.get(send.node)?.queues.get(send.queue)?.gapTimeoutMs !== undefined;
    if (isStrict && (wasForgotten(simulation, send, ahead) || wasLatecomer(simulation, ahead))) continue;
    if (!cameAgain(simulation, send, receipt) && !wentAnotherWay(simulation, send, receipt))
      simulation.violation("reordered", `${describe(send)} came after ${describe(ahead)}`);
  }
};

/** Each message as a lone consumer first saw it, in the order in which that happened. */
export function firstOffers({ history }: Simulation): { send: Send; receipt: Receipt }[] {
  const firsts = [...history.sends, ...history.publications.flatMap(copiesOf)].flatMap((send) => {
    const receipt = send.receipts.find(({ alone, attempt }) => alone && attempt === 1);
    return receipt ? [{ send, receipt }] : [];
  });
  return firsts.sort((a, b) => a.receipt.turn - b.receipt.turn);
}

/** Whether its first copy ended without being consumed, and this is a second one. */
export function cameAgain(simulation: Simulation, send: Send, receipt: Receipt): boolean {
  const { history } = simulation;
  const everywhere = history.postings[send.serial]?.receipts ?? [];
  return (
    wasDestroyed(history, send) ||
    restoresInDoubt(history, send) > 0 ||
    entriesAllowed(simulation, send, receipt.id, send.node) > 1 ||
    everywhere.some(({ node, reason }) => reason && node !== send.node)
  );
}
