import type { Bundle } from "../model/bundle.js";
import type { Void } from "../model/flow.js";
import type { Log } from "../model/log.js";
import type { Random } from "../model/random.js";
import type { Scope } from "../model/scope.js";
import type { Pauses } from "../queues/pauses.js";
import type { Plan } from "../routing/plan.js";
import type { Committer } from "../store/committer.js";
import type { Network } from "../transport/network.js";

/** What a link needs of the node that it belongs to. */
export interface LinkHost {
  readonly plan: Plan;
  readonly run: string;
  readonly scope: Scope;
  readonly network: Network;
  readonly random: Random;
  readonly log: Log;
  readonly committer: Committer;
  readonly pauses: Pauses;
  /** How much each neighbour may send beyond what is on disk here. */
  creditBytes(): number;
  /** Hands a parcel to the intake. `committed` is called once it is on disk. */
  takeIn(cargo: Bundle | Void, committed: () => void): void;
  /** Runs `task` once all that was handed to the intake so far is on disk. */
  afterIntake(task: () => void): void;
}
