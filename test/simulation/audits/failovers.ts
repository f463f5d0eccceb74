import { linkName } from "../../../src/routing/graph.js";
import { routingTable } from "../../../src/routing/routing-table.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import type { Posting } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import type { Crossing } from "../wiretap.js";
import { formatLine } from "../world.js";
import type { Line } from "../world.js";

/** Timers and log lines of one moment differ by rounding. */
const SLACK_MS = 1;

/** A link fails over only after it has been down, or has kept dropping, for the whole of its failover_after. */
export const failovers: Audit = (simulation) => {
  const { lines, topology, history, wiretap } = simulation;
  if (wiretap.hasLostVoids && !history.rerouted)
    simulation.violation("lost", "A void met the hop limit, in no loop.");
  for (const failure of failuresIn(lines)) {
    const { host, peer = "", atMs } = failure;
    const afterMs = neighboursOf(topology, host).get(peer)?.link.failoverAfterMs ?? Infinity;
    const before = lines.slice(0, lines.indexOf(failure));
    const states = before.filter((line) => line.host === host && line.peer === peer);
    // A pause hides whether the link is up.
    if (states.some(({ state }) => state === "paused")) continue;
    const ups = states.filter((line) => line.state === "up" && line.atMs > atMs - afterMs + SLACK_MS);
    const drops = states.filter(({ state }) => state === "down");
    // The first of three may be a link that did not come up after a start, which is not logged.
    const flapped = failure.text.includes("flapped") && drops.length >= 2;
    const earlier = before.filter((line) => line.atMs <= atMs - afterMs + SLACK_MS);
    // A flap is timed from its first drop, which came before the link was up for the last time but one.
    const beforeFlap = flapped ? lines.slice(0, lines.indexOf(states.filter(isUp).at(-2) ?? failure)) : [];
    const wasCalledDown =
      states[0]?.state !== "up" ||
      earlier.includes(drops[0]!) ||
      [earlier, beforeFlap].some((part) => endedWithRun(part, host, peer));
    if (atMs < afterMs || !wasCalledDown || (ups.length > 0 && !flapped))
      simulation.violation("hasty", formatLine(failure));
  }
};

function isUp({ state }: Line): boolean {
  return state === "up";
}

/**
 * A node does not log the links that go down with its run. Its restart or reload shows it, or else the neighbour's log does.
 * Nor does it log the same failed write twice in a minute, so the fault that was set for it counts too.
 */
function endedWithRun(lines: readonly Line[], host: string, peer: string): boolean {
  const lastUp = lines.findLastIndex(
    (line) => line.host === host && line.peer === peer && line.state === "up",
  );
  return lines
    .slice(lastUp + 1)
    .some((line) =>
      line.host === host
        ? /is listening|store is open again|now runs|next write will fail/.test(line.text)
        : line.host === peer && line.peer === host && line.state === "down",
    );
}

/**
 * Gives the neighbours to which a node may have sent a message for a destination, at some time. News takes its time,
 * so any of the links that had failed over by then may have counted, but no other.
 */
export function hopsAllowed({
  lines,
  topology,
}: Simulation): (from: string, to: string, atMs: number) => Set<string> {
  const failedAt = new Map<string, number>();
  for (const { host, peer = "", atMs } of failuresIn(lines).toReversed())
    failedAt.set(linkName(host, peer), atMs);
  const known = new Map<string, ReturnType<typeof routingTable>[]>();
  return (from, to, atMs) => {
    const failed = [...failedAt].filter(([, sinceMs]) => sinceMs <= atMs).map(([link]) => link);
    const key = `${from} ${failed.length}`;
    const tables =
      known.get(key) ?? subsetsOf(failed).map((down) => routingTable(topology, from, new Set(down)));
    known.set(key, tables);
    return new Set(tables.flatMap((table) => table.get(to)?.via ?? []));
  };
}

/** Whether a table changed while a message was on its way, as one can even without a fault. */
export function metChangeOfRoute(
  { lines }: Simulation,
  { sentAtMs }: Posting,
  crossings: readonly Crossing[],
): boolean {
  const lastMs = crossings.at(-1)?.atMs ?? 0;
  return lines.some(
    ({ text, atMs }) => text.startsWith("Routes have changed") && sentAtMs <= atMs && atMs <= lastMs,
  );
}

function failuresIn(lines: readonly Line[]): Line[] {
  return lines.filter(({ text }) => text.endsWith("and has failed over."));
}

function subsetsOf([first, ...rest]: readonly string[]): string[][] {
  return first === undefined ? [[]] : subsetsOf(rest).flatMap((subset) => [subset, [first, ...subset]]);
}
