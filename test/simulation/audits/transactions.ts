import { MAX_CHECKS } from "../../../src/model/limits.js";
import type { Decision } from "../../../src/model/transaction.js";
import type { Audit } from "../simulation.js";
import { DEALS, STAGES } from "../workloads/transactions.js";
import type { Deal } from "../workloads/transactions.js";

/**
 * The messages of a deal were all sent, once and after its commit, or none was. Each then became one message of each
 * later stage. A disk that was replaced has forgotten decisions and acknowledgements, so it excuses the run.
 */
export const allOrNothing: Audit = (simulation) => {
  if (simulation.history.replacements.length > 0) return;
  const missing: string[] = [];
  for (const deal of DEALS.get(simulation) ?? []) {
    const { prepare, ids, toldAtMs, confirmed, refused, checks, arrivals } = deal;
    const text = (what: string) =>
      `${what}: ${JSON.stringify(deal, (_, value) => (value instanceof Set ? [...value] : value))}`;
    const report = (kind: string, what: string) => simulation.violation(kind, text(what));
    const decision = decisionOn(deal);
    if (ids.size > (prepare === "refused" ? 0 : 1))
      report("doubled", "It was prepared twice, or though refused");
    if (confirmed.size > 1 || refused.size > 1 || [...confirmed].some((each) => refused.has(each)))
      report("overruled", "Its first decision was not final");
    if (checks.some((count) => count >= MAX_CHECKS))
      report("overtried", "It was asked about when it was parked");
    if (arrivals.some(({ atMs }) => atMs < (toldAtMs.commit ?? Infinity)))
      report("early", "A message arrived before any commit");
    if (decision === "rollback" && arrivals.length > 0)
      report("overruled", "It was rolled back, and arrived");

    for (const item of deal.items.keys()) {
      const own = arrivals.filter((arrival) => arrival.item === item);
      const counts = STAGES.map(
        (name) => new Set(own.flatMap(({ stage, id }) => (stage === name ? id : []))).size,
      );
      if (counts.some((count) => count > 1)) report("doubled", `Its item ${item} was sent twice`);
      const hasEnded =
        own.some(({ stage, isDead }) => stage === STAGES[0] && isDead) && !counts[1] && !counts[2];
      if (decision === "commit" && counts.includes(0) && !hasEnded)
        missing.push(text(`Its item ${item} is missing`));
    }
  }
  const counts = simulation.inventories().flatMap((inventory) => inventory.counts);
  const dropped = counts.filter(({ kind, reason }) => kind === "removed" && reason === "dropped");
  if (missing.length > dropped.reduce((sum, { messages }) => sum + messages, 0))
    simulation.violation("lost", missing[0]!);
};

/** What the node has said, or else the only thing that it was told, or else what the messages show. */
function decisionOn({ toldAtMs, confirmed, refused, arrivals }: Deal): Decision {
  const told = (["commit", "rollback"] as const).filter((each) => each in toldAtMs && !refused.has(each));
  const [said] = confirmed.size > 0 ? confirmed : told.length === 1 ? told : [];
  return said ?? (arrivals.length > 0 ? "commit" : "rollback");
}
