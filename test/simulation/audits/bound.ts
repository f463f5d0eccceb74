import { DEAD_LETTERS } from "../../../src/model/names.js";
import type { Errand, Receipt } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import { BOUND_QUEUES, NAME, SERVICE } from "../workloads/bound.js";
import { mayAnswer, total } from "./accounted.js";
import { describe } from "./describe.js";

/** Time on a line is not taken off a message's life, and a request has a few lines to cross. */
const ON_THE_LINE_MS = 1500;

/** A message for a service or a name reached one queue, or is counted. No request was begun after its deadline. */
export const oneProvider: Audit = (simulation) => {
  const { errands, lastErrands, replacements } = simulation.history;
  const missing: Errand[] = [];
  for (const errand of errands.values()) {
    if (!mayBeAnswered(simulation, errand))
      simulation.violation("refused", `For no cause: ${describe(errand)}`);
    if (isLate(simulation, errand))
      simulation.violation("late", `It had ${errand.ttlMs} ms: ${describe(errand)}`);
    const dead = errand.receipts.some(({ queue }) => queue === DEAD_LETTERS);
    for (const address of [SERVICE, NAME] as const) {
      const receipts = errand.receipts.filter(
        ({ queue }) => queue === address || queue === BOUND_QUEUES[address],
      );
      const wanted = errand.address.includes(address);
      if (!wanted && receipts.length > 0) simulation.violation("unwanted", describe(errand));
      if (!mayReturn(simulation, errand)) judgeRepeats(simulation, errand, address, receipts);
      const destroyed = replacements.some(({ before }) => before.messages.has(errand.serial));
      if (wanted && errand.answer?.id && receipts.length === 0 && !dead && !destroyed) missing.push(errand);
    }
  }
  balance(simulation, [...new Set(missing)]);
  for (const [errand, home] of lastErrands) {
    if (errand.receipts.some(({ node, queue }) => node !== home && queue !== DEAD_LETTERS))
      simulation.violation("misrouted", `The name is at ${home}: ${describe(errand)}`);
  }
};

function mayBeAnswered(simulation: Simulation, errand: Errand): boolean {
  const { answer, request } = errand;
  const hasLimits = simulation.topology.links.some(({ maxLaneBytes }) => maxLaneBytes < Infinity);
  if (answer?.refusal === "QUEUE_FULL") return hasLimits;
  const unanswered = answer?.refusal === "OUTCOME_UNKNOWN" || answer?.refusal === "NO_RESPONDER";
  return (request && unanswered) || mayAnswer(simulation, errand);
}

/** Only a service's message is tied to the first provider that saw it. A name's follows the name, marked. */
function judgeRepeats(simulation: Simulation, errand: Errand, address: string, receipts: Receipt[]): void {
  if (address === SERVICE && new Set(receipts.map(({ node, queue }) => `${queue}@${node}`)).size > 1)
    simulation.violation("doubled", `Two providers had it: ${describe(errand)}`);
  if (new Set(receipts.map(({ attempt }) => attempt)).size < receipts.length)
    simulation.violation("doubled", `Two deliveries have one attempt: ${describe(errand)}`);
}

/** Whether a node has forgotten taking it in or passing it on, so that a copy which comes again counts as new. */
function mayReturn({ history, wiretap }: Simulation, errand: Errand): boolean {
  return history.replacements.some(({ node, atMs, after }) => {
    const arrivals = errand.receipts
      .flatMap(({ id }) => wiretap.crossingsOf(id))
      .filter(({ to }) => to === node);
    const cameAgain =
      arrivals.some((arrival) => arrival.atMs <= atMs) && arrivals.some((arrival) => arrival.atMs >= atMs);
    const inDoubt =
      node === errand.origin &&
      errand.sentAtMs <= atMs &&
      (errand.request || atMs <= (errand.answer?.atMs ?? 0));
    return after.messages.has(errand.serial) || cameAgain || inDoubt;
  });
}

function isLate({ lines }: Simulation, { sentAtMs, ttlMs = Infinity, begunAtMs }: Errand): boolean {
  const isTimeLost = lines.some(({ level, text }) => level === "note" && /slows|clock/.test(text));
  return !isTimeLost && begunAtMs.some((atMs) => atMs > sentAtMs + ttlMs + ON_THE_LINE_MS);
}

/** Removals leave counts and no names. Those without a time to live cannot be among the expired. */
function balance(simulation: Simulation, missing: readonly Errand[]): void {
  const { history } = simulation;
  const counts = [...simulation.inventories(), ...history.replacements.map(({ before }) => before)]
    .flatMap((inventory) => inventory.counts)
    .filter(
      ({ kind, queue, reason }) => reason !== "reassigned" && (kind === "removed" || queue.startsWith("*")),
    );
  const removed = total(counts.filter(({ reason }) => reason === "dropped" || reason === "purged"));
  const immortal = missing.filter(({ ttlMs }) => ttlMs === undefined);
  const unexplained = immortal.length > removed ? immortal : missing.length > total(counts) ? missing : [];
  if (unexplained.length > 0)
    simulation.violation(
      "lost",
      `Too few are counted for ${unexplained.slice(0, 3).map(describe).join(", ")}`,
    );
}
