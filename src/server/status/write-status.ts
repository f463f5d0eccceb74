import type { MessageInitShape } from "@bufbuild/protobuf";
import type { GetStatusResponseSchema, NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { writeFailure } from "../../model/wire.js";
import type { Plan } from "../../routing/plan.js";
import type { Sight } from "./desk.js";
import { MAX_LISTED, MAX_REPORT_FIELDS, MAX_TROUBLES } from "./limits.js";
import type { Trouble } from "./troubles.js";

/** The answer has to fit one frame. Where not all does, the nodes in trouble keep their places and their reports. */
export function writeStatus(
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

/** How many fields of a frame a report takes, at most. */
function fieldsOf(report: NodeReport | undefined): number {
  if (!report) return 0;
  const backlogs = report.queues.length + report.links.filter(({ backlog }) => backlog).length;
  return 16 + 14 * report.links.length + 12 * backlogs;
}
