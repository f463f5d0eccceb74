import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import type { HoldSummary } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueAddress, parseQueueReference } from "../../model/address.js";
import { demand } from "../../model/errors.js";
import { Ranges } from "../../model/ranges.js";
import { readQueue } from "../../model/summaries.js";
import type { QueueRow } from "../../model/summaries.js";
import { plural, withCommas } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { formatCounts, readCounts } from "../counts.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatFields, formatTable } from "../terminal/table.js";

interface Hold {
  readonly origin: string;
  readonly priority: number;
  readonly depth: number;
  /** Null while the messages are being released. */
  readonly gap: { readonly run: string; readonly first: number; readonly last: number } | null;
  readonly waitedMs: number;
}

const { method } = AdminService;

export async function list(options: GlobalOptions): Promise<void> {
  const queues = (await askNode(options, method.listQueues, {})).queues.map(readQueue);
  const table = formatTable(queues, [
    { title: "QUEUE", text: ({ name }) => name },
    { title: "KIND", text: ({ kind }) => kind },
    { title: "DEPTH", text: ({ depth }) => withCommas(depth), align: "right" },
    { title: "SIZE", text: ({ bytes }) => formatSize(bytes), align: "right" },
    { title: "OLDEST", text: formatOldest, align: "right" },
    { title: "CONSUMERS", text: ({ consumers }) => withCommas(consumers), align: "right" },
  ]);
  await printResult(options, queues, queues.length > 0 ? table : "This node has no queues yet.");
}

export async function show(name: string, options: GlobalOptions): Promise<void> {
  const answer = await askNode(options, method.getQueue, { queue: formatAddress(parseQueueReference(name)) });
  demand(answer.summary !== undefined, "an answer lacks its queue");
  const queue = {
    ...readQueue(answer.summary),
    inFlight: Number(answer.inFlight),
    maxDepth: numberOrNull(answer.maxDepth),
    maxBytes: numberOrNull(answer.maxBytes),
    whenFull: answer.whenFull,
    order: answer.gapTimeoutMs === undefined ? "arrival" : "strict",
    gapTimeoutMs: numberOrNull(answer.gapTimeoutMs),
    held: Number(answer.held),
    holds: answer.holds.map(readHold),
    gapsTimedOut: Number(answer.gapsTimedOut),
    removed: readCounts(answer.removed),
    voided: readCounts(answer.voided),
    lanes: answer.lanes.map(({ target, priority, depth, bytes, paused }) => ({
      target,
      priority,
      depth: Number(depth),
      bytes: Number(bytes),
      paused,
    })),
  };
  const perLane = queue.kind === "transmit" ? " for each lane" : "";
  const fields = formatFields({
    Queue: `${queue.name} (${queue.kind})`,
    Depth: `${plural(queue.depth, "message")}, ${withCommas(queue.inFlight)} in flight`,
    Size: formatSize(queue.bytes),
    Oldest: formatOldest(queue),
    Consumers: withCommas(queue.consumers),
    "Max depth": queue.maxDepth === null ? "none" : withCommas(queue.maxDepth),
    "Max size": queue.maxBytes === null ? "none" : formatSize(queue.maxBytes) + perLane,
    "When full": queue.whenFull,
    ...(queue.gapTimeoutMs !== null && {
      Order: `strict, with a gap_timeout of ${formatDuration(queue.gapTimeoutMs)}`,
      "Held back": plural(queue.held, "message"),
      "Gaps timed out": withCommas(queue.gapsTimedOut),
    }),
    "Removed here": formatCounts(queue.removed),
    "Removed on the way": formatCounts(queue.voided),
  });
  const lanes = formatTable(queue.lanes, [
    { title: "LANE", text: ({ target }) => target },
    { title: "PRIORITY", text: ({ priority }) => String(priority), align: "right" },
    { title: "DEPTH", text: ({ depth }) => withCommas(depth), align: "right" },
    { title: "SIZE", text: ({ bytes }) => formatSize(bytes), align: "right" },
    { title: "PAUSED", text: ({ paused }) => paused || "no" },
  ]);
  const holds = formatTable(queue.holds, [
    { title: "HELD FROM", text: ({ origin }) => origin },
    { title: "PRIORITY", text: ({ priority }) => String(priority), align: "right" },
    { title: "DEPTH", text: ({ depth }) => withCommas(depth), align: "right" },
    { title: "WAITED", text: ({ waitedMs }) => formatDuration(waitedMs), align: "right" },
    { title: "FOR NUMBERS", text: formatGap },
  ]);
  const tables = [...(queue.lanes.length > 0 ? [lanes] : []), ...(queue.holds.length > 0 ? [holds] : [])];
  await printResult(options, queue, [fields, ...tables].join("\n\n"));
}

export async function create(name: string, options: GlobalOptions): Promise<void> {
  const answer = await askNode(options, method.createQueue, {
    queue: formatAddress(parseQueueAddress(name)),
  });
  const { name: queue, created } = answer;
  await printResult(
    options,
    { name: queue, created },
    created ? `Created ${queue}.` : `${queue} exists already.`,
  );
}

function readHold({ origin, priority, depth, missing, run, waitedMs }: HoldSummary): Hold {
  const gap = missing ? { run, first: Number(missing.start), last: Number(missing.end) - 1 } : null;
  return { origin, priority, depth: Number(depth), gap, waitedMs: Number(waitedMs) };
}

function formatGap({ gap }: Hold): string {
  return gap ? `${new Ranges([{ start: gap.first, end: gap.last + 1 }]).toString()} of run ${gap.run}` : "-";
}

function numberOrNull(value: bigint | undefined): number | null {
  return value === undefined ? null : Number(value);
}

function formatOldest({ oldestMs }: QueueRow): string {
  return oldestMs === null ? "-" : formatDuration(oldestMs);
}
