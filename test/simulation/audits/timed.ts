import type { ReportEvent } from "../../../src/client/index.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import type { Receipt } from "../history.js";
import { LONGEST_LINE_MS } from "../simulation.js";
import type { Audit, Simulation } from "../simulation.js";
import type { Report, TimedSend } from "../timings.js";
import { describe } from "./describe.js";
import { groupBy } from "./group-by.js";

/** Time on a line is not taken off a message's life. */
const ON_THE_LINE_MS = 1500;

/** Nothing is delivered before its time or after its life. Each message has an end, and each event one report. */
export const punctual: Audit = (simulation) => {
  const { timings, replacements } = simulation.history;
  const reportsOf = groupBy([...timings.reports.values()], ({ id }) => id);
  const [stepped, slowed] = [wasNoted(simulation, /clock/), wasNoted(simulation, /slows/)];
  const complete = isComplete(simulation);
  for (const send of timings.sends) {
    const { sentAtMs, delayMs = 0, ttlMs = Infinity, answer } = send;
    const firsts = send.receipts.filter(({ queue, attempt }) => queue !== DEAD_LETTERS && attempt === 1);
    if (!stepped && firsts.some(({ atMs }) => atMs < sentAtMs + delayMs))
      simulation.violation("early", `It was to wait ${delayMs} ms: ${describe(send)}`);
    const isLate = ({ id, atMs }: Receipt): boolean =>
      atMs > sentAtMs + ttlMs + ON_THE_LINE_MS &&
      // One that has gone round a loop can have spent longer than that on lines.
      atMs > sentAtMs + ttlMs + simulation.wiretap.crossingsOf(id).length * LONGEST_LINE_MS;
    if (!stepped && !slowed && firsts.some(isLate))
      simulation.violation("late", `It had ${ttlMs} ms: ${describe(send)}`);
    if (!answer?.id || replacements.length > 0) continue;
    const reports = reportsOf.get(answer.id) ?? [];
    const flaw =
      surplusOf(simulation, send, answer.id, reports) ?? (complete ? lackOf(send, reports) : undefined);
    if (flaw) simulation.violation("misreported", `${flaw}: ${describe(send)} ${JSON.stringify(reports)}`);
    if (complete && send.receipts.length === 0 && !reports.some(({ event }) => event === "expired"))
      simulation.violation("lost", `It has no end: ${describe(send)}`);
  }
};

/** A schedule sends once for each due time. No fault lasts long enough for one to be missed. */
export const scheduled: Audit = (simulation) => {
  const { timings, replacements } = simulation.history;
  const times = [...timings.ticks.values()].sort((a, b) => a - b);
  const isWhole = isComplete(simulation) && !wasNoted(simulation, /clock/);
  if (replacements.length > 0) return;
  for (const [index, ms] of times.entries()) {
    const stepMs = ms - (times[index - 1] ?? ms - 1000);
    if (stepMs === 0) simulation.violation("doubled", `Two messages were due at ${ms}.`);
    else if (stepMs > 1000 && isWhole) simulation.violation("lost", `Nothing was due at ${ms - 1000}.`);
  }
};

/** A report that no event calls for. */
function surplusOf(
  simulation: Simulation,
  send: TimedSend,
  id: string,
  reports: readonly Report[],
): string | undefined {
  const isMortal = send.ttlMs !== undefined || send.queue === "aging";
  const wasHad = (queue: string): boolean => send.receipts.some((receipt) => receipt.queue === queue);
  const isOnTheWay = ({ node }: Report): boolean => node !== send.node;
  // A copy that is in doubt can meet an end of its own on the way.
  const wasInDoubt = simulation.wiretap.crossingsOf(id).length > 0;
  const counted = reports.filter((report) => !(isOnTheWay(report) && wasInDoubt));
  const count = (event: ReportEvent): number => counted.filter((report) => report.event === event).length;
  if (count("arrived") > 1 || count("consumed") + count("expired") > 1 || count("dead-lettered") > 1)
    return "Twice";
  if (count("consumed") > 0 && !wasHad(send.queue)) return "Nobody had it";
  if (reports.some(({ event }) => event === "expired") && !isMortal) return "It had no time to live";
  return undefined;
}

/** An event that has no report. */
function lackOf(send: TimedSend, reports: readonly Report[]): string | undefined {
  const has = (event: ReportEvent): boolean => reports.some((report) => report.event === event);
  const wasHad = (queue: string): boolean => send.receipts.some((receipt) => receipt.queue === queue);
  const expiredInQueue = reports.some(({ event, queue }) => event === "expired" && queue === send.address);
  if (wasHad(send.queue) && !has("arrived")) return "No arrival";
  if (wasHad(send.queue) && !has("consumed") && !has("expired") && !has("dead-lettered")) return "No end";
  if (wasHad(DEAD_LETTERS) !== has("dead-lettered")) return "Its dead letter and its report disagree";
  if (expiredInQueue && send.queue === "aging" && !wasHad(DEAD_LETTERS))
    return "It expired, and is no dead letter";
  return undefined;
}

/** A full lane may drop a report like any other message, and a node may not know its origin yet. */
function isComplete(simulation: Simulation): boolean {
  const counts = simulation.inventories().flatMap((inventory) => inventory.counts);
  const mayNotKnow = simulation.topology.routing === "auto";
  return !counts.some(({ reason }) => reason === "dropped" || (reason === "unreported" && mayNotKnow));
}

function wasNoted({ lines }: Simulation, pattern: RegExp): boolean {
  return lines.some(({ level, text }) => level === "note" && pattern.test(text));
}
