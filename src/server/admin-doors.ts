import type { MessageInitShape } from "@bufbuild/protobuf";
import { AdminService, LinkState, QueueKind } from "../gen/hopmq/v1/admin_pb.js";
import type {
  GetQueueResponseSchema,
  LinkSummarySchema,
  PeekQueueRequest,
  PeekQueueResponseSchema,
  QueueSummarySchema,
} from "../gen/hopmq/v1/admin_pb.js";
import type { Link } from "../link/link.js";
import { formatTarget } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { MAX_PEEK } from "../model/limits.js";
import { parseName } from "../model/names.js";
import { didYouMean, quote } from "../model/text.js";
import { readNumber, writeRanges } from "../model/wire.js";
import { createQueue, deleteQueue, depthOf, findQueue, purgeQueue } from "../node/manage-queues.js";
import type { Removed } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import type { Lane } from "../queues/lane.js";
import type { LocalQueue } from "../queues/local-queue.js";
import { oldestArrival, peek } from "../queues/peek.js";
import type { Queue } from "../queues/queues.js";
import type { Plan } from "../routing/plan.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { writeDelivery } from "./receive-door.js";
import { administer, ANY_CALLER, LOOK } from "./rule.js";

const LANES_SHOWN = 1000;

export const LINK_STATES = {
  up: LinkState.UP,
  down: LinkState.DOWN,
  stalled: LinkState.STALLED,
  paused: LinkState.PAUSED,
} as const;

export function adminDoors(door: AdminDoor): Door[] {
  const { method } = AdminService;
  return [
    door(method.ping, ANY_CALLER, () => ({})),
    door(method.getNode, LOOK, ({ plan, id, confirmation, context, space, queues }) => ({
      network: plan.topology.network,
      node: plan.node,
      run: id,
      heldBytes: BigInt(context.blocks.heldBytes),
      capacityBytes: BigInt(space.capacityBytes),
      keptMessages: BigInt(confirmation.kept("depth")),
      keptBytes: BigInt(confirmation.kept("bytes")),
      damage: context.damage.latest,
      undelivered: queues.undelivered.counts.voided,
    })),
    door(method.listQueues, LOOK, async (run) => {
      const queues = [...run.queues].sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
      return { queues: await Promise.all(queues.map((queue) => summarise(run, queue))) };
    }),
    door(method.getQueue, LOOK, (run, { queue }) => describe(run, findQueue(run, queue))),
    door(
      method.peekQueue,
      administer(({ queue, cursor }) => !cursor && `read the messages of ${quote(queue)}`),
      peekQueue,
    ),
    door(
      method.createQueue,
      administer(({ queue }) => `create the queue ${quote(queue)}`),
      (run, { queue }) => createQueue(run, queue),
    ),
    door(
      method.deleteQueue,
      administer(({ queue, dryRun }) => !dryRun && `delete the queue ${quote(queue)}`),
      (run, { queue, dryRun }) => deleteQueue(run, queue, dryRun).then(writeRemoved),
    ),
    door(
      method.purgeQueue,
      administer(({ queue, dryRun }) => !dryRun && `purge ${quote(queue)}`),
      (run, { queue, dryRun }) => purgeQueue(run, queue, dryRun).then(writeRemoved),
    ),
    door(method.listLinks, LOOK, ({ links }) => ({ links: Array.from(links, summariseLink) })),
    door(
      method.setLinkPaused,
      administer(({ peer, paused }) => `${paused ? "pause" : "resume"} the link to ${quote(peer)}`),
      async (run, { peer, paused }) => {
        const link = findLink(run, parseName(peer, "node"));
        link.setPaused(paused);
        await run.context.committer.committed();
        return { link: summariseLink(link) };
      },
    ),
  ];
}

/** Its oldest message is looked for in the lanes that are `aged`. */
export async function summarise(
  { scope }: Run,
  queue: Queue,
  aged = everyLane(queue),
): Promise<MessageInitShape<typeof QueueSummarySchema>> {
  const { name, consumers, tally } = queue;
  const lanes = everyLane(queue);
  const arrivedAtMs = await oldestArrival(aged);
  return {
    name,
    kind: queue.kind === "local" ? QueueKind.LOCAL : QueueKind.TRANSMIT,
    depth: BigInt(depthOf(queue)),
    bytes: BigInt(lanes.reduce((sum, { bytes }) => sum + bytes, 0)),
    oldestMs:
      arrivedAtMs === undefined
        ? undefined
        : BigInt(Math.max(0, Math.floor(scope.clock.wall() - arrivedAtMs))),
    consumers,
    entered: BigInt(tally.entered),
    acknowledged: BigInt(tally.acknowledged),
  };
}

async function describe(run: Run, queue: Queue): Promise<MessageInitShape<typeof GetQueueResponseSchema>> {
  const [maxDepth, maxBytes] =
    queue.kind === "local"
      ? [queue.settings.maxDepth, queue.settings.maxBytes]
      : [Infinity, queue.settings.maxLaneBytes];
  const deepest = queue.lanes.sort((a, b) => b.depth - a.depth).slice(0, LANES_SHOWN);
  return {
    ...queue.tally.counts,
    ...(queue.kind === "local" && describeOrder(queue)),
    ...(queue.kind === "local" && {
      notDue: BigInt(queue.shelves.timetable.load.depth + queue.shelves.keys.load.depth),
    }),
    inFlight: BigInt(queue.inFlight),
    maxDepth: maxDepth === Infinity ? undefined : BigInt(maxDepth),
    maxBytes: maxBytes === Infinity ? undefined : BigInt(maxBytes),
    whenFull: queue.settings.whenFull,
    lanes: deepest.map((lane) => ({
      target: formatTarget(lane.target),
      priority: lane.priority,
      depth: BigInt(lane.depth),
      bytes: BigInt(lane.bytes),
      paused: queue.kind === "transmit" ? queue.pauseOf(lane) : undefined,
    })),
    summary: await summarise(run, queue),
  };
}

function describeOrder({
  settings,
  held,
  holds,
}: LocalQueue): Pick<MessageInitShape<typeof GetQueueResponseSchema>, "gapTimeoutMs" | "held" | "holds"> {
  const longest = [...holds.values()].sort((a, b) => b.waitedMs - a.waitedMs).slice(0, LANES_SHOWN);
  return {
    gapTimeoutMs: settings.gapTimeoutMs === undefined ? undefined : BigInt(Math.round(settings.gapTimeoutMs)),
    held: BigInt(held),
    holds: longest.map(({ flow, depth, gap, waitedMs }) => ({
      origin: flow.origin,
      priority: flow.priority,
      depth: BigInt(depth),
      missing: gap && writeRanges([gap])[0],
      run: gap?.flow.run,
      waitedMs: BigInt(Math.floor(waitedMs)),
    })),
  };
}

/** With those of what waits for a time, or strict order holds back. */
function everyLane(queue: Queue): Lane[] {
  if (queue.kind === "transmit") return queue.lanes;
  return [
    ...queue.shelves.all.map(({ lane }) => lane),
    ...[...queue.holds.values()].flatMap((hold) => hold.lanes),
  ];
}

async function peekQueue(
  run: Run,
  { queue, count, cursor }: PeekQueueRequest,
): Promise<MessageInitShape<typeof PeekQueueResponseSchema>> {
  if (count < 1 || count > MAX_PEEK)
    throw new HopmqError("BAD_ARGUMENT", `Peek at 1 to ${MAX_PEEK} messages.`);
  const from = cursor && { ...cursor, position: readNumber(cursor.position) };
  const page = await peek(run.context.committer, everyLane(findQueue(run, queue)), count, from);
  return {
    deliveries: page.deliveries.map((delivery) => writeDelivery(delivery, run)),
    cursor: page.cursor && { ...page.cursor, position: BigInt(page.cursor.position) },
  };
}

function writeRemoved({ name, messages }: Removed): { name: string; messages: bigint } {
  return { name, messages: BigInt(messages) };
}

function findLink({ links, plan }: Run, peer: string): Link {
  const link = links.get(peer);
  if (link) return link;
  throw noLink(plan, peer);
}

export function noLink({ node, neighbours }: Plan, peer: string): HopmqError {
  const remedy = didYouMean(peer, neighbours.keys()) || ' "hopmq link list" shows those that it has.';
  return new HopmqError("NOT_FOUND", `${node} has no link to ${peer}.${remedy}`);
}

export function summariseLink({ report }: Link): MessageInitShape<typeof LinkSummarySchema> {
  return {
    ...report,
    state: LINK_STATES[report.state],
    sinceMs: BigInt(report.sinceMs),
    messagesSent: BigInt(report.messagesSent),
    bytesSent: BigInt(report.bytesSent),
    bytesReceived: BigInt(report.bytesReceived),
  };
}
