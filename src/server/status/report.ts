import { create } from "@bufbuild/protobuf";
import { BacklogSchema, NodeReportSchema } from "../../gen/hopmq/v1/status_pb.js";
import type { Backlog, NodeReport } from "../../gen/hopmq/v1/status_pb.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../model/names.js";
import { depthOf } from "../../node/manage-queues.js";
import type { Run } from "../../node/run.js";
import { whyWaiting } from "../../node/watching/why-waiting.js";
import type { Queue } from "../../queues/queues.js";
import type { Keyring } from "../../recovery/signatures.js";
import { expiryOf } from "../../transport/tls/certificate.js";
import { summarise, summariseLink } from "../admin-doors.js";
import { MAX_REPORTED_QUEUES } from "./limits.js";

/** A finding is never cleared, and must not keep a monitor ringing for good. */
const DAMAGE_NEWS_MS = 7 * 86_400_000;

/** What a node says of itself. It reads the head of each lane that holds messages, and no more. */
export async function reportOf(run: Run, keyring: Keyring | undefined): Promise<NodeReport> {
  const { plan, queues, context, scope } = run;
  const bins = [DEAD_LETTERS, INVALID_MESSAGES].flatMap((name): Queue[] | Queue => queues.local(name) ?? []);
  const holding = [...queues].filter((queue) => depthOf(queue) > 0 && !bins.includes(queue));
  const backlogs = new Map(
    await Promise.all(holding.map(async (queue) => [queue, await backlogOf(run, queue)] as const)),
  );
  const unlinked = holding.filter((queue) => queue.kind === "local" || queue === queues.siding);
  const wallMs = Math.floor(scope.clock.wall());
  return create(NodeReportSchema, {
    node: plan.node,
    run: run.id,
    uptimeMs: BigInt(Math.floor(scope.clock.now() - run.startedAt)),
    wallMs: BigInt(wallMs),
    topologyDigest: plan.topology.digest,
    heldBytes: BigInt(context.blocks.heldBytes),
    capacityBytes: BigInt(run.space.capacityBytes),
    damage: context.damage.latest.filter(({ foundAtMs }) => wallMs - Number(foundAtMs) < DAMAGE_NEWS_MS)
      .length,
    queued: depthOfAll(holding.filter(({ kind }) => kind === "local")),
    outbound: depthOfAll(holding.filter(({ kind }) => kind === "transmit")),
    deadLetters: depthOfAll(bins),
    certificateLeftMs: keyring && BigInt(validUntil(keyring) - wallMs),
    links: Array.from(run.links, summariseLink).map((link) => {
      const queue = queues.transmit(link.peer ?? "");
      return { link, backlog: queue && backlogs.get(queue) };
    }),
    queues: unlinked
      .flatMap((queue) => backlogs.get(queue) ?? [])
      // By what makes a queue trouble, so that none that is gives its place to one that is not.
      .sort((a, b) => Number(b.full) - Number(a.full) || waitOf(b) - waitOf(a))
      .slice(0, MAX_REPORTED_QUEUES),
    queuesLeftOut: Math.max(0, unlinked.length - MAX_REPORTED_QUEUES),
  });
}

/** How long its oldest message has been waiting for something other than its time. */
export function waitOf({ queue, notDue }: Backlog): number {
  return notDue ? 0 : Number(queue?.oldestMs ?? 0);
}

async function backlogOf(run: Run, queue: Queue): Promise<Backlog> {
  const why = whyWaiting(run, queue);
  // A message that was delayed for a week must not make those that are ready look a week old.
  const ready =
    queue.kind === "local" && !why.notDue
      ? [...queue.lanes, ...[...queue.holds.values()].flatMap(({ lanes }) => lanes)]
      : undefined;
  return create(BacklogSchema, { ...why, queue: await summarise(run, queue, ready) });
}

function depthOfAll(queues: readonly Queue[]): bigint {
  return BigInt(queues.reduce((sum, queue) => sum + depthOf(queue), 0));
}

/** When the first of the node's certificate and its authorities' expires. */
export function validUntil({ pair, trust }: Keyring): number {
  return Math.min(
    ...(trust.pathOf(pair.chain) ?? pair.chain).map((certificate) => expiryOf(certificate) || 0),
  );
}
