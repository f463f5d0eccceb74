import type { Caller } from "../../access/caller.js";
import { StatusService } from "../../gen/hopmq/v1/status_pb.js";
import type { NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { demand, HopmqError } from "../../model/errors.js";
import { matches } from "../../model/node-pattern.js";
import { withCommas } from "../../model/text.js";
import type { Run } from "../../node/run.js";
import type { Keyring } from "../../recovery/signatures.js";
import { notInNetwork } from "../../routing/plan.js";
import type { Plan } from "../../routing/plan.js";
import type { Door } from "../../transport/network.js";
import type { AdminDoor } from "../admin-door.js";
import { askAt } from "../ask-at.js";
import { checkWait } from "../check-wait.js";
import { LOOK } from "../rule.js";
import { Desk } from "./desk.js";
import { DEFAULT_STATUS_WAIT_MS, MAX_DESKS, MAX_STATUS_PATTERNS, MAX_STATUS_WAIT_MS } from "./limits.js";
import { reportOf } from "./report.js";
import { troublesOf } from "./troubles.js";
import { writeStatus } from "./write-status.js";

const DEFAULT_PATIENCE_MS = 300_000;

/** A report that misses one status may still serve the next. */
const GRACE_MS = 10_000;

export function statusDoors(door: AdminDoor, keyring: Keyring | undefined): Door[] {
  const { getReport, getStatus } = StatusService.method;
  const desks = new WeakMap<Run, Map<string, Desk>>();
  return [
    door(getReport, LOOK, async (run) => ({ report: await reportOf(run, keyring) })),
    door(getStatus, LOOK, async (run, request, caller) => {
      const { plan } = run;
      const waitMs = checkWait(request.waitMs || DEFAULT_STATUS_WAIT_MS, MAX_STATUS_WAIT_MS);
      const ask = async (node: string): Promise<NodeReport> => {
        const { report } = await askAt(door, { run, caller, node, waitMs: waitMs + GRACE_MS }, getReport, {});
        demand(report !== undefined, "an answer lacks its report");
        return report;
      };
      const gathering = { waitMs, maxAgeMs: request.maxAgeMs, ask };
      const sights = await deskOf(desks, run, caller).gather(namesOf(plan, request.nodes), gathering);
      const { routing, digest } = plan.topology;
      const troubles = troublesOf(sights, {
        patienceMs: Number(request.patienceMs) || DEFAULT_PATIENCE_MS,
        topology: routing === "static" ? { node: plan.node, digest } : undefined,
      });
      return writeStatus(plan, sights, troubles);
    }),
  ];
}

/** Each caller has its own, since other nodes may tell one what they would not tell another. The idlest goes first. */
function deskOf(desks: WeakMap<Run, Map<string, Desk>>, run: Run, { owner }: Caller): Desk {
  const byOwner = desks.get(run) ?? new Map<string, Desk>();
  const desk = byOwner.get(owner) ?? new Desk(run.scope.clock);
  byOwner.delete(owner);
  desks.set(run, new Map([...byOwner, [owner, desk] as const].slice(-MAX_DESKS)));
  return desk;
}

function namesOf(plan: Plan, written: readonly string[]): string[] {
  if (written.length > MAX_STATUS_PATTERNS) {
    const remedy = "Use a pattern such as store-*.";
    throw new HopmqError("BAD_ARGUMENT", `Name at most ${withCommas(MAX_STATUS_PATTERNS)} nodes. ${remedy}`);
  }
  const all = [...plan.network.nodes.keys()].sort();
  const named = written.flatMap((pattern) => {
    const found = all.filter((name) => matches(pattern.normalize("NFC"), name));
    if (found.length === 0) throw notInNetwork(plan, pattern);
    return found;
  });
  return written.length === 0 ? all : [...new Set(named)].sort();
}
