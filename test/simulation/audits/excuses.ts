import type { History, Posting, Receipt, Replacement, Send } from "../history.js";
import { pathsTo } from "../inventory.js";
import type { Simulation } from "../simulation.js";
import { targetOf } from "./describe.js";

// The limits of the promises, as docs/guarantees.md states them. The audits excuse nothing else.

const GAVE_UP = /^(\S+) has waited long enough for numbers? (\d+)(?:-(\d+))? of run (\w+)/;

/**
 * A destroyed disk loses what it alone held. A copy at an earlier node is no help: that node may have had
 * its acknowledgement, and only not yet written the deletion.
 */
export function wasDestroyed({ replacements }: History, send: Send): boolean {
  return replacements.some(({ before, after, elsewhere }) => {
    if (pathsTo(after, send.serial, send).length > 0) return false;
    const others = elsewhere.flatMap((other) => pathsTo(other, send.serial, send));
    return pathsTo(before, send.serial, send).some((path) => !others.some((on) => on.startsWith(`${path} `)));
  });
}

/** The neighbours that had an up-to-date copy of a node's bindings when its disk was replaced, and have kept theirs. */
export function keepersOf(
  { replacements }: History,
  { node, atMs, before, elsewhere }: Replacement,
): string[] {
  return elsewhere
    .filter(({ changes }) => changes.has(node) && changes.get(node) === before.changes.get(node))
    .map((keeper) => keeper.node)
    .filter((keeper) => !replacements.some((later) => later.node === keeper && later.atMs > atMs));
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
    if (pathsTo(after, send.serial, send).length > 0) return true;
    const arrivals = wiretap.crossingsOf(id).filter(({ to }) => to === node);
    return (
      arrivals.some((arrival) => arrival.atMs <= atMs) && arrivals.some((arrival) => arrival.atMs >= atMs)
    );
  });
  return 1 + forgettings.length;
}

/** How often the origin was restored while the send had no answer. Each time, the retry may count as a new send. */
export function restoresInDoubt({ replacements }: History, { origin, sentAtMs, answer }: Posting): number {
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

/** A node that dead-letters a message when its route changes cannot know whether the old neighbour has it. */
export function wasGivenUpInDoubt(
  { wiretap, lines }: Simulation,
  { id, node, reason, atMs }: Receipt,
): boolean {
  const left = wiretap.crossingsOf(id).find(({ from }) => from === node);
  if (!reason || !left) return false;
  return lines.some(
    (line) =>
      line.host === node &&
      line.text.startsWith("Routes have changed") &&
      left.atMs <= line.atMs &&
      line.atMs <= atMs,
  );
}

/** Whether a copy also set out on a link that is not in the path by which the message arrived. */
export function wentAnotherWay({ wiretap }: Simulation, { node }: Send, { id, path }: Receipt): boolean {
  const isInPath = (from: string, to: string) =>
    path.some((each, index) => each === from && path[index + 1] === to);
  return wiretap.crossingsOf(id).some(({ from, to, nodes }) => nodes.includes(node) && !isInPath(from, to));
}

/** A strict queue that has given up a number lets it straight in, ahead of whatever it still holds of earlier runs. */
export function wasLatecomer({ wiretap, lines }: Simulation, send: Send): boolean {
  const [first] = send.receipts;
  const number = first && wiretap.numberOf(first.id, send.node)?.number;
  if (!first || number === undefined) return false;
  return lines.some(({ text, atMs }) => {
    const [, queue, low, high = low, run] = GAVE_UP.exec(text) ?? [];
    const isOfItsFlow = queue === targetOf(send) && first.id.includes(`.${run}.`);
    return isOfItsFlow && Number(low) <= number && number <= Number(high) && atMs <= first.atMs;
  });
}

/** An origin that is wiped or restored no longer knows what it had sent, so what it sends next does not wait for that. */
export function wasForgotten({ history }: Simulation, earlier: Send, later: Send): boolean {
  return history.replacements.some(
    ({ node, atMs, backupAtMs = 0 }) =>
      node === earlier.origin &&
      earlier.sentAtMs <= atMs &&
      backupAtMs <= (earlier.answer?.atMs ?? Infinity) &&
      atMs <= (later.answer?.atMs ?? Infinity),
  );
}
