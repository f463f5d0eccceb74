import type { Caller } from "../../access/caller.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_UNDECIDED_PAGES } from "../../model/limits.js";
import { sparingly } from "../../model/log.js";
import type { Log } from "../../model/log.js";
import { Ranges } from "../../model/ranges.js";
import type { SavedState } from "../../queues/saved-state.js";
import { respondentOf } from "../../queues/undecided.js";
import type { Resolver } from "../../routing/addresses/resolve.js";
import type { Job } from "../intake.js";
import type { Origin, OriginParts } from "../origin/origin.js";
import type { Acceptance } from "../origin/submission.js";
import { CheckBack } from "./check-back.js";
import type { CheckBackParts, Checker, CheckSink } from "./check-back.js";
import { Deciding } from "./deciding.js";
import type { DecidingOptions, Motion } from "./deciding.js";
import type { Group } from "./group.js";
import { JointAdmission } from "./joint-admission.js";
import { JointOrigin } from "./joint-origin.js";
import { listPrepared } from "./list-prepared.js";
import type { PreparedQuery } from "./list-prepared.js";
import { Register } from "./register.js";
import type { Preparation } from "./register.js";
import { Settling } from "./settling.js";
import type { Acknowledgement, Holder } from "./settling.js";

export interface TransactionParts extends OriginParts {
  readonly origin: Origin;
  /** A second resolver. To try an address with the real one would use up the turn of a provider or a group. */
  readonly rehearser: Resolver;
  readonly log: Log;
  readonly intake: (job: Job) => void;
}

/** For each transaction of a group, why it was refused, if it was. */
export type Refusals = readonly (HopmqError | undefined)[];

/**
 * A node's transactions, local and prepared, for any door. The methods that take `wake` are for jobs of the intake:
 * if they return undefined nothing has happened yet, and what they return may be told only after the next commit.
 */
export class Transactions {
  readonly #parts: TransactionParts;
  readonly #checking: CheckBackParts;
  readonly #origin: JointOrigin;
  readonly #register: Register;
  /** By respondent. */
  readonly #checkBacks = new Map<string, CheckBack>();
  readonly #holders = new Map<string, Holder>();
  #enrolled = 0;

  constructor(parts: TransactionParts, saved: SavedState) {
    const { context, plan, run, log, intake } = parts;
    this.#parts = parts;
    this.#origin = new JointOrigin(parts.origin, parts);
    this.#register = new Register(context, run, plan.settings.idempotencyWindowMs, saved);
    this.#register.undecided.onDue = (respondent, at) => this.#checkBacks.get(respondent)?.dueAt(at);
    const quiet = sparingly(log, context.clock);
    this.#checking = { context, register: this.#register, origin: this.#origin, log: quiet, intake };
  }

  /** Gives a consumer the id by which transactions name it, until `dismiss`. No other run gives the same. */
  enrol(holder: Holder): string {
    const id = `${this.#parts.run}.${++this.#enrolled}`;
    this.#holders.set(id, holder);
    return id;
  }

  dismiss(id: string): void {
    this.#holders.delete(id);
  }

  /** To a caller, the consumers of others are as good as gone. */
  holder(id: string, { owner }: Caller): Holder | undefined {
    const holder = this.#holders.get(id);
    return holder?.owner === owner ? holder : undefined;
  }

  /** Carries out local transactions. `acknowledgements` has a list for each that makes any. */
  transact(
    { parts, members }: Group,
    acknowledgements: readonly (readonly Acknowledgement[])[],
    wake: () => void,
  ): (Acceptance & { refusals: Refusals }) | undefined {
    const divisions = this.#origin.divide(parts, wake);
    if (!divisions) return undefined;
    const admission = new JointAdmission(this.#parts, divisions);
    const settling = new Settling();
    const omitted: (Ranges | undefined)[] = [];
    const refusals = members.map((own, index) => {
      const acks = acknowledgements[index] ?? [];
      const vacated = acks.map(({ holder }) => holder?.queue ?? "");
      const refusal = settling.addIf(acks, () => admission.admit(own, vacated));
      if (refusal) for (const { part, offset } of own) (omitted[part] ??= new Ranges()).add(offset);
      return refusal;
    });
    return { ...settling.acknowledgeAnd(() => this.#origin.send(divisions, omitted)), refusals };
  }

  /** Stores transactions for a later decision. Their ids have the `serial`, and their index in the group. */
  prepare(
    group: Group,
    preparation: Preparation,
    wake: () => void,
  ): { serial: number; refusals: Refusals } | undefined {
    const { rehearser, plan } = this.#parts;
    const divisions = this.#origin.divide(group.parts, wake, rehearser);
    if (!divisions) return undefined;
    const admission = new JointAdmission(this.#parts, divisions);
    const crowded = this.#register.undecided.size < MAX_UNDECIDED_PAGES ? undefined : tooMany(plan.node);
    const refusals = group.members.map((own) => crowded ?? admission.admit(own));
    if (!refusals.includes(undefined)) return { serial: 0, refusals };
    const parts = divisions.map(({ submission, stretches }) => ({
      ...submission,
      pass: stretches.find((stretch) => "pass" in stretch)?.pass,
    }));
    return { serial: this.#register.add({ ...group, parts }, refusals, preparation), refusals };
  }

  /** Nothing happens until a job of the intake advances it. */
  deciding(motions: readonly Motion[], options: DecidingOptions): Deciding {
    return new Deciding(this.#checking, motions, options);
  }

  /** From now on, the `sink` gets its share of the checks on what its caller's identity has prepared under a producer name. */
  attachChecker(producer: string, { owner }: Caller, sink: CheckSink): Checker {
    const respondent = respondentOf({ producer, owner });
    const checkBack =
      this.#checkBacks.get(respondent) ??
      new CheckBack(this.#checking, { producer, owner }, () => this.#checkBacks.delete(respondent));
    this.#checkBacks.set(respondent, checkBack);
    return checkBack.attach(sink);
  }

  list(query: PreparedQuery): ReturnType<typeof listPrepared> {
    return listPrepared(this.#parts.context, this.#register.undecided, query);
  }
}

function tooMany(node: string): HopmqError {
  return new HopmqError(
    "LIMIT_REACHED",
    `${node} cannot keep track of more undecided transactions. Decide those that "hopmq prepared list" shows, ` +
      "and use one producer name for each service.",
  );
}
