import type { Send } from "../history.js";
import type { Audit } from "../simulation.js";
import { copiesOf } from "./audience.js";
import { describe } from "./describe.js";
import { entriesAllowed, restoresInDoubt, wasDestroyed } from "./excuses.js";

/** One sender's messages to one address at one priority are first offered to a lone consumer in the order sent. */
export const order: Audit = (simulation) => {
  const { history } = simulation;
  const firsts = [...history.sends, ...history.publications.flatMap(copiesOf)].flatMap((send) => {
    const receipt = send.receipts.find(({ alone, attempt }) => alone && attempt === 1);
    return receipt ? [{ send, receipt }] : [];
  });
  const latest = new Map<string, Send>();
  for (const { send, receipt } of firsts.sort((a, b) => a.receipt.turn - b.receipt.turn)) {
    const route = history.rerouted ? receipt.path.join() : "";
    const flow = `${send.sender} ${send.address} ${send.queue} ${send.node} ${send.priority} ${route}`;
    const ahead = latest.get(flow);
    if (!ahead || ahead.serial < send.serial) {
      latest.set(flow, send);
      continue;
    }
    // Its first copy ended without being consumed, and this is a second one.
    const cameAgain =
      wasDestroyed(history, send) ||
      restoresInDoubt(history, send) > 0 ||
      entriesAllowed(simulation, send, receipt.id, send.node) > 1 ||
      history.postings[send.serial]?.receipts.some(({ node, reason }) => reason && node !== send.node);
    if (!cameAgain) simulation.violation("reordered", `${describe(send)} came after ${describe(ahead)}`);
  }
};
