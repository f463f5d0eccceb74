import type { History, Send } from "../history.js";
import type { Simulation } from "../simulation.js";

// The limits of the promises, as docs/guarantees.md states them. The audits excuse nothing else.

/**
 * A destroyed disk loses what it alone held. A copy at an earlier node is no help: that node may have had
 * its acknowledgement, and only not yet written the deletion.
 */
export function wasDestroyed({ replacements }: History, { serial }: Send): boolean {
  return replacements.some(({ before, after, elsewhere }) => {
    const path = before.messages.get(serial)?.join(" ");
    if (path === undefined || after.messages.has(serial)) return false;
    return !elsewhere.some(({ messages }) => messages.get(serial)?.join(" ").startsWith(`${path} `));
  });
}

/**
 * How often a message may enter a queue at `node`: once, and once more for each time that the node's disk
 * was replaced by one that still had the message, or that had no record of it when a copy came again.
 */
export function entriesAllowed(
  { history, wiretap }: Simulation,
  send: Send,
  id: string,
  node: string,
): number {
  const forgettings = history.replacements.filter(({ node: replaced, atMs, after }) => {
    if (replaced !== node || send.sentAtMs > atMs) return false;
    if (after.messages.has(send.serial)) return true;
    const arrivals = wiretap.crossingsOf(id).filter(({ to }) => to === node);
    return (
      arrivals.some((arrival) => arrival.atMs <= atMs) && arrivals.some((arrival) => arrival.atMs >= atMs)
    );
  });
  return 1 + forgettings.length;
}

/** How often the origin was restored while the send had no answer. Each time, the retry may count as a new send. */
export function restoresInDoubt({ replacements }: History, { origin, sentAtMs, answer }: Send): number {
  return replacements.filter(
    ({ node, atMs, backupAtMs }) =>
      node === origin && backupAtMs !== undefined && sentAtMs <= atMs && atMs <= (answer?.atMs ?? Infinity),
  ).length;
}

/** Nodes on the way keep no record of what they pass on, so of two copies one may go on and one be dead-lettered. */
export function travelledTwice({ wiretap, history }: Simulation, send: Send, id: string): boolean {
  const crossings = wiretap.crossingsOf(id);
  const restored = history.replacements.some(({ after }) => after.messages.has(send.serial));
  const repeats = (end: "from" | "to") =>
    new Set(crossings.map((crossing) => crossing[end])).size < crossings.length;
  return restored || repeats("from") || repeats("to");
}
