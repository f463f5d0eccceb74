import type { Signals } from "../../link/signals/signals.js";
import type { Log } from "../../model/log.js";
import type { Random } from "../../model/random.js";
import type { Scope } from "../../model/scope.js";
import type { QueueContext } from "../../queues/context.js";
import type { Ledger } from "../../queues/ledger/ledger.js";
import type { Queues } from "../../queues/queues.js";
import type { Plan } from "../../routing/plan.js";
import type { Store } from "../../store/store.js";
import type { Job } from "../intake.js";
import type { Numbering } from "../origin/numbering.js";
import type { Space } from "../space.js";
import type { OwnFlows } from "./own-flows.js";

/** What confirmation needs of its run. */
export interface ConfirmationParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly scope: Scope;
  readonly random: Random;
  readonly log: Log;
  readonly store: Store;
  readonly space: Space;
  readonly queues: Queues;
  readonly ledger: Ledger;
  readonly numbering: Numbering;
  readonly flows: OwnFlows;
  readonly signals: Signals;
  readonly intake: (job: Job) => void;
}
