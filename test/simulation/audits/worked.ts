import { parseDuration } from "../../../src/model/units.js";
import type { Job } from "../history.js";
import type { Audit, Simulation } from "../simulation.js";
import { WORK, WORK_SETTINGS } from "../workloads/workers.js";
import { total } from "./accounted.js";
import { describe } from "./describe.js";

const { attempts, backoff } = WORK_SETTINGS.retry;

/** The verdict that each reason for a letter needs. */
const CAUSES: Record<string, string> = { REJECTED: "dead-letter", INVALID: "invalid" };

/** Each job ended in one way, for a cause, within its attempts. No retry came early, and no key lost its order. */
export const worked: Audit = (simulation) => {
  const { jobs, replacements } = simulation.history;
  const all = [...jobs.values()];
  for (const job of all) {
    if (job.tries.some(({ selected = job.colour }) => selected !== job.colour))
      simulation.violation("unwanted", describe(job));
  }
  const missing = all.filter(
    ({ serial, answer, receipts, tries }) =>
      answer?.id &&
      !receipts.some(({ reason }) => reason) &&
      !tries.some(({ verdict, decidedAtMs }) => verdict === "ack" && decidedAtMs !== undefined) &&
      !replacements.some(({ before }) => before.messages.has(serial)),
  );
  const counts = [...simulation.inventories(), ...replacements.map(({ before }) => before)].flatMap(
    (each) => each.counts,
  );
  if (missing.length > total(counts.filter(({ kind }) => kind === "removed")))
    simulation.violation("lost", missing.slice(0, 3).map(describe).join(", "));
  // A disk that goes back in time takes verdicts and attempts back with it.
  if (replacements.length > 0) return;
  for (const job of all) judgeAttempts(simulation, job);
  judgeKeys(simulation, all);
};

function judgeAttempts(simulation: Simulation, job: Job): void {
  const { tries } = job;
  const letters = job.receipts.filter(
    ({ queue, node }) => queue !== WORK && job.address.endsWith(`@${node}`),
  );
  const numbers = tries.map(({ receipt }) => receipt.attempt);
  if (new Set(numbers).size < numbers.length) simulation.violation("unmarked", describe(job));
  if (numbers.some((number) => number > attempts)) simulation.violation("overtried", describe(job));
  const clockStepped = simulation.lines.some(({ level, text }) => level === "note" && text.includes("clock"));
  for (const { receipt, verdict, decidedAtMs = 0 } of tries.filter(({ confirmed }) => confirmed)) {
    const later = tries.filter((other) => other.receipt.attempt > receipt.attempt);
    const hasLetter = letters.length > 0;
    if (verdict !== "retry" && (later.length > 0 || hasLetter !== (verdict !== "ack")))
      simulation.violation("doubled", `Its verdict was ${verdict}: ${describe(job)}`);
    const waitMs = parseDuration(backoff[receipt.attempt - 1] ?? backoff.at(-1)!);
    if (!clockStepped && later.some((next) => next.receipt.atMs < decidedAtMs + waitMs))
      simulation.violation(
        "early",
        `Attempt ${receipt.attempt} failed at ${decidedAtMs}, and the next came at ${later[0]?.receipt.atMs}: ${describe(job)}`,
      );
  }
  for (const { reason = "", attempt } of letters) {
    const hasCause =
      reason === "RETRIES_EXHAUSTED"
        ? attempt > attempts
        : tries.some(({ verdict }) => verdict === CAUSES[reason]);
    if (!hasCause && (reason in CAUSES || reason === "RETRIES_EXHAUSTED"))
      simulation.violation("misrouted", describe(job));
  }
}

/** A verdict that took effect proves that its message was held until then, and so that none behind it could be. */
function judgeKeys(simulation: Simulation, jobs: readonly Job[]): void {
  const tries = jobs.flatMap((job) => job.tries);
  const paths = tries.map(({ receipt }) => receipt.path);
  // A path that comes back to a node shows by itself that the route changed.
  const isOneRoute = new Set(paths.map(String)).size === 1 && new Set(paths[0]).size === paths[0]?.length;
  // A selective worker does not wait for an earlier message that it does not want.
  const isSelective = tries.some(({ selected }) => selected);
  for (const [index, job] of jobs.entries()) {
    const others = jobs.slice(index + 1).filter(({ key }) => key !== undefined && key === job.key);
    for (const { receipt, decidedAtMs = 0 } of job.tries.filter(({ confirmed }) => confirmed)) {
      const since = isOneRoute && !isSelective ? -Infinity : receipt.atMs;
      const passing = others.find((other) =>
        other.tries.some(
          (each) => each.confirmed && each.receipt.atMs > since && each.receipt.atMs < decidedAtMs,
        ),
      );
      if (passing)
        simulation.violation("reordered", `${describe(passing)} did not wait for ${describe(job)}`);
    }
  }
}
