import { Caller } from "../access/caller.js";
import { ADMIN, CONNECT } from "../access/need.js";
import type { Need } from "../access/need.js";
import { EXPOSED } from "../access/policy.js";
import type { Run } from "../node/run.js";
import type { Pipe } from "../transport/network.js";

/** What a door asks of its callers. No door can be made without one. */
export interface Rule<Request> {
  /** All of them have to be met. It may throw if the request makes no sense. */
  readonly needs: (request: Request, caller: Caller, run: Run) => readonly Need[];
  /** What the log is to say of it, as in "purge orders", unless it changes nothing and reads no message. */
  readonly deed?: (request: Request) => string | false;
  /** Whether a neighbour's certificate gets as far as `needs`, though it is no client's. */
  readonly admitsNeighbours?: true;
}

/** For an administrator's look at a node. */
export const LOOK: Rule<unknown> = { needs: () => [ADMIN] };

/** For a door that lets in whoever is known, and then judges each thing that is brought or shown. */
export const ANY_CALLER: Rule<unknown> = { needs: () => [CONNECT] };

/**
 * For what holds no secret and changes nothing. Nobody is asked who they are, and the node need not be ready.
 * Doors know it by its identity, and never ask what it `needs`.
 */
export const PUBLIC: Rule<unknown> = { needs: () => [CONNECT] };

/** For a door that tells no more than a link's Hello does. */
export const NEIGHBOUR_OR_CALLER: Rule<unknown> = { needs: () => [], admitsNeighbours: true };

/** For an administrator's act. One that puts messages somewhere needs `also` what sending them there would. */
export function administer<Request>(
  deed: (request: Request) => string | false,
  also: Rule<Request>["needs"] = () => [],
): Rule<Request> {
  return {
    needs: (request, caller, run) => (caller.may(ADMIN) ? also(request, caller, run) : [ADMIN]),
    deed,
  };
}

/** Who calls, and from where. */
export type Visit = Pick<Pipe, "party" | "remote">;

/** Throws unless the rule is met. */
export function letIn<Request>(run: Run, visit: Visit, rule: Rule<Request>, request: Request): Caller {
  const caller = new Caller(run.plan.policy, run.audit, visit);
  const { identity } = visit.party;
  const isNeighbour = identity?.kind === "node" && run.plan.neighbours.has(identity.name);
  if (!(rule.admitsNeighbours && isNeighbour)) caller.demand([CONNECT]);
  caller.demand(rule.needs(request, caller, run));
  if (rule.deed && visit.party.unproven)
    throw caller.refuse(`${run.plan.node} refuses that from afar. ${EXPOSED}`);
  const deed = rule.deed?.(request);
  if (deed) caller.acts(deed);
  return caller;
}
