import type { Audit } from "../../access/audit.js";
import type { Records } from "../../link/directory/records.js";
import { judgeOffer } from "../../routing/directory/judge-offer.js";
import type { Plan } from "../../routing/plan.js";
import type { NodeRecord } from "../../routing/directory/record.js";

/** Logs the first offer that is left out of each record, as it comes and at every start. */
export function logForbiddenOffers(plan: Plan, records: Records, audit: Audit): void {
  if (!plan.policy.restricts) return;
  const review = ({ node, offers }: NodeRecord): void => {
    for (const offer of offers.values()) {
      const refusal = judgeOffer(plan, node, offer);
      if (refusal) return audit.refused({ who: `the node ${node}` }, refusal);
    }
  };
  for (const record of records) review(record);
  records.onChange(review);
}
