import { PATIENT_GAP_TIMEOUT_MS } from "../draw-network.js";
import type { Receipt, Send } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import type { Line } from "../world.js";
import { formatLine } from "../world.js";
import { describe, targetOf } from "./describe.js";
import { wasForgotten } from "./excuses.js";
import { cameAgain, firstOffers } from "./order.js";

/** The line that a node logs when a gap times out. */
interface Timeout extends Line {
  readonly queue: string;
  readonly origin: string;
}

/**
 * A strict queue keeps its order whatever the routes do, unless it has waited its full time for a message and said
 * so. And one that is patient enough never has to, unless something was lost for good.
 */
export const strict: Audit = (simulation) => {
  const timeouts = simulation.lines.filter((line): line is Timeout => "waitedMs" in line);
  const earlier = new Map<string, { send: Send; receipt: Receipt }[]>();
  for (const { send, receipt } of firstOffers(simulation)) {
    const gapTimeoutMs = gapTimeoutOf(simulation, targetOf(send));
    if (gapTimeoutMs === undefined) continue;
    const series = `${send.sender} ${send.colleague} ${send.address} ${targetOf(send)} ${send.priority}`;
    const offered = earlier.get(series) ?? [];
    earlier.set(series, offered);
    const wasGivenUp = (beforeMs: number) =>
      timeouts.some(
        ({ queue, origin, atMs }) =>
          queue === targetOf(send) &&
          origin === send.origin &&
          send.sentAtMs + gapTimeoutMs <= atMs &&
          atMs <= beforeMs,
      );
    const ahead = offered.find(
      (other) =>
        other.send.serial > send.serial &&
        !wasGivenUp(other.receipt.atMs) &&
        !wasForgotten(simulation, send, other.send),
    );
    if (ahead && !cameAgain(simulation, send, receipt))
      simulation.violation("overtaken", `${describe(send)} came after ${describe(ahead.send)}`);
    offered.push({ send, receipt });
  }

  if (simulation.history.replacements.length > 0 || simulation.wiretap.hasLostVoids) return;
  for (const timeout of timeouts) {
    if (gapTimeoutOf(simulation, timeout.queue) === PATIENT_GAP_TIMEOUT_MS)
      simulation.violation("stalled", formatLine(timeout));
  }
};

function gapTimeoutOf({ topology }: Simulation, address: string): number | undefined {
  const [queue = "", node = ""] = address.split("@");
  return topology.nodes.get(node)?.queues.get(queue)?.gapTimeoutMs;
}
