import { DEAD_LETTERS, neighbourOfQueue } from "../../../src/model/names.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import type { WhenFull } from "../../../src/topology/topology.js";
import { QUEUES } from "../draw-network.js";
import type { Posting, Receipt, Send } from "../history.js";
import type { Count } from "../inventory.js";
import type { Audit, Simulation } from "../simulation.js";
import { describe, targetOf } from "./describe.js";
import { wasDestroyed } from "./excuses.js";
import { isOperators } from "./letters.js";

/**
 * Each accepted message was acknowledged by a consumer, of its queue or of the dead letters, or else its
 * queue has counted it as dropped or purged. The counts must be neither too low nor too high, and nothing is
 * refused, removed or dead-lettered without a cause.
 */
export const accounted: Audit = (simulation) => {
  const { sends } = simulation.history;
  const counts = simulation.inventories().flatMap((inventory) => inventory.counts);
  for (const count of counts) {
    if (!mayRemove(simulation, count) && !isOperators(simulation, count))
      simulation.violation("lost", `Removed for no cause: ${JSON.stringify(count)}`);
  }
  for (const send of sends) {
    const full = send.answer?.refusal === "QUEUE_FULL" && hasLimit(simulation, send, send.origin, "hold");
    if (!full && !mayAnswer(simulation, send))
      simulation.violation("refused", `For no cause: ${describe(send)}`);
    if (!send.receipts.every((receipt) => mayEndIn(simulation, send, receipt))) {
      simulation.violation("misrouted", describe(send));
    }
  }
  for (const queue of new Set(sends.map(targetOf))) {
    const own = sends.filter((send) => targetOf(send) === queue);
    balance(simulation, queue, own, counts);
  }
};

function balance(simulation: Simulation, queue: string, sends: Send[], counts: readonly Count[]): void {
  const { history } = simulation;
  const sum = (of: readonly Count[]) => total(of.filter((count) => count.queue === queue));
  // What is reported as lost has to be excused message by message all the same.
  const counted = sum(counts.filter(({ reason }) => reason !== "lost"));
  // Counts and voids go with the disk that they are on.
  const forgotten = sum(history.replacements.flatMap(({ before }) => before.counts));
  const missing = sends.filter(
    (send) =>
      send.answer?.id && send.receipts.every(({ ack }) => ack === "none") && !wasDestroyed(history, send),
  );
  if (missing.length > counted + forgotten + simulation.wiretap.voidsLostTo(queue)) {
    const some = missing.slice(0, 3).map(describe).join(", ");
    simulation.violation(
      "lost",
      `${queue} misses ${missing.length} and has counted ${counted}, among them ${some}`,
    );
  }
  const unconsumed = sends.filter(
    ({ answer, receipts, node }) =>
      (answer?.id ?? answer?.refusal === "OUTCOME_UNKNOWN") &&
      !receipts.some((receipt) => receipt.node === node && receipt.ack === "confirmed"),
  );
  if (counted > unconsumed.length && history.replacements.length === 0) {
    simulation.violation(
      "miscounted",
      `${queue} has counted ${counted}, but misses only ${unconsumed.length}.`,
    );
  }
}

export function total(counts: readonly Count[]): number {
  return counts.reduce((sum, { messages }) => sum + messages, 0);
}

function mayRemove(simulation: Simulation, { queue: name, kind, reason }: Count): boolean {
  const { topology, history } = simulation;
  const [queue = "", node = ""] = name.split("@");
  if (history.timings.sends.length > 0 && reason === "expired") return true;
  if (reason === "lost") return history.replacements.length > 0 || simulation.wiretap.hasLostVoids;
  if (reason === "unreported") return topology.routing === "auto";
  if (reason === "expired" || reason === "reassigned") return history.errands.size > 0;
  if (reason === "superseded" || reason === "unmatched") return !QUEUES.includes(queue);
  if (kind !== "removed") return reason === "dropped" || reason === "purged";
  if (reason === "purged") return history.purged.has(name);
  const neighbour = neighbourOfQueue(queue);
  const settings = neighbour
    ? neighboursOf(topology, node).get(neighbour)?.link
    : topology.nodes.get(node)?.queues.get(queue);
  return reason === "dropped" && settings?.whenFull === "drop-oldest";
}

/** Whether it was accepted, or else refused for a cause that any address may meet. */
export function mayAnswer(simulation: Simulation, send: Posting): boolean {
  const { history, topology, lines } = simulation;
  const { origin, patient, bytes } = send;
  const settings = topology.nodes.get(origin);
  switch (send.answer?.refusal) {
    case undefined:
      return true;
    case "TOO_LARGE":
      return (
        bytes > Math.min(settings?.maxMessageBytes ?? Infinity, 0.9 * (settings?.maxDiskBytes ?? Infinity))
      );
    case "DISK_FULL":
      return (
        settings?.maxDiskBytes !== Infinity ||
        lines.some(({ host, text }) => host === origin && text.startsWith("The disk has room"))
      );
    case "UNREACHABLE":
      return !patient || (send.chunked === true && history.replacements.some(({ node }) => node === origin));
    case "OUTCOME_UNKNOWN":
      return !patient || history.replacements.some(({ node }) => node === origin);
    default:
      return false;
  }
}

function mayEndIn(simulation: Simulation, send: Send, { node, queue, reason }: Receipt): boolean {
  const tooLarge = send.bytes > (simulation.topology.nodes.get(send.node)?.maxMessageBytes ?? Infinity);
  if (queue !== DEAD_LETTERS) return node === send.node && queue === send.queue && !reason && !tooLarge;
  const neverFits = (neighbour: string) =>
    send.chunked && send.bytes > 0.9 * (simulation.topology.nodes.get(neighbour)?.maxDiskBytes ?? Infinity);
  if (reason === "TOO_LARGE")
    return node === send.node
      ? tooLarge
      : [...neighboursOf(simulation.topology, node).keys()].some(neverFits);
  if (reason === "QUEUE_FULL") return hasLimit(simulation, send, node, "dead-letter");
  return reason === "HOP_LIMIT" && simulation.history.rerouted;
}

/** Whether the message can meet a limit with this policy at `node`. */
function hasLimit({ topology }: Simulation, send: Send, node: string, policy: WhenFull): boolean {
  if (node === send.node) return topology.nodes.get(node)?.queues.get(send.queue)?.whenFull === policy;
  const links = Array.from(neighboursOf(topology, node).values(), ({ link }) => link);
  return links.some(({ whenFull, maxLaneBytes }) => whenFull === policy && maxLaneBytes < Infinity);
}
