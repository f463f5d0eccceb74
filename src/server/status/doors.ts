import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Caller } from "../../access/caller.js";
import { StatusService } from "../../gen/hopmq/v1/status_pb.js";
import type { GetStatusResponseSchema, NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { demand, HopmqError } from "../../model/errors.js";
import { matches } from "../../model/node-pattern.js";
import { withCommas } from "../../model/text.js";
import { writeFailure } from "../../model/wire.js";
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
import type { Sight } from "./desk.js";
import {
  DEFAULT_STATUS_WAIT_MS,
  MAX_DESKS,
  MAX_LISTED,
  MAX_REPORT_FIELDS,
  MAX_STATUS_PATTERNS,
  MAX_STATUS_WAIT_MS,
  MAX_TROUBLES,
} from "./limits.js";
import { reportOf } from "./report.js";
import { troublesOf } from "./troubles.js";
import type { Trouble } from "./troubles.js";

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

/** Each caller has its own, since other nodes may tell one what they would not tell another. */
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

function writeStatus(
  { topology, network, node }: Plan,
  sights: readonly Sight[],
  troubles: readonly Trouble[],
): MessageInitShape<typeof GetStatusResponseSchema> {
  const troubled = new Set(troubles.flatMap(({ nodes }) => nodes));
  const byNeed = sights
    .toSorted((a, b) => Number(troubled.has(b.name)) - Number(troubled.has(a.name)))
    .slice(0, MAX_LISTED);
  let fields = 0;
  const detailed = new Set(byNeed.filter(({ report }) => (fields += fieldsOf(report)) <= MAX_REPORT_FIELDS));
  const listed = new Set(byNeed.map(({ name }) => name));
  const total = (figure: "queued" | "outbound" | "deadLetters"): bigint =>
    sights.reduce((sum, { report }) => sum + (report?.[figure] ?? 0n), 0n);
  return {
    network: topology.network,
    node,
    troubles: troubles
      .slice(0, MAX_TROUBLES)
      .map(({ ageMs = 0, ...trouble }) => ({ ...trouble, ageMs: BigInt(Math.floor(ageMs)) })),
    troublesLeftOut: Math.max(0, troubles.length - MAX_TROUBLES),
    nodes: sights
      .filter(({ name }) => listed.has(name))
      .map((sight) => ({
        ...sight,
        failure: sight.failure && writeFailure(sight.failure),
        report: detailed.has(sight) ? sight.report : undefined,
        ageMs: BigInt(Math.floor(sight.ageMs)),
        roundTripMs: Math.round(sight.roundTripMs),
        skewMs: BigInt(Math.round(sight.skewMs)),
        transit: network.nodes.get(sight.name)?.transit,
      })),
    nodesLeftOut: sights.length - listed.size,
    links: network.links
      .filter(({ from, to }) => listed.has(from) || listed.has(to))
      .slice(0, MAX_LISTED)
      .map(({ from, to, backup }) => ({ from, to, backup })),
    queued: total("queued"),
    outbound: total("outbound"),
    deadLetters: total("deadLetters"),
  };
}

/** At most. */
function fieldsOf(report: NodeReport | undefined): number {
  if (!report) return 0;
  const backlogs = report.queues.length + report.links.filter(({ backlog }) => backlog).length;
  return 16 + 14 * report.links.length + 12 * backlogs;
}
