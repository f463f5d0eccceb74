import { groupBy } from "../../../model/group-by.js";
import { DEAD_LETTERS, INVALID_MESSAGES, REPLIES, TEMPORARY_PREFIX } from "../../../model/names.js";
import type { Run } from "../../../node/run.js";
import type { Queue } from "../../../queues/queues.js";
import { summarise } from "../../admin-doors.js";
import { MAX_METRIC_NAMES } from "../limits.js";
import { family } from "./exposition.js";
import type { Series } from "./exposition.js";

/** Stands for all that are beyond the limit. No queue or node can have this name. */
export const OTHERS = "(other)";

interface Member {
  readonly queue: Queue;
  readonly summary: Awaited<ReturnType<typeof summarise>>;
  /** Its own name, or one that it shares. */
  readonly label: string;
}

export async function queueMetrics(run: Run): Promise<string[]> {
  const groups = groupBy(await membersOf(run), ({ queue, label }) => `${queue.kind} ${label}`);
  const labelsOf = ({ queue, label }: Member): Series[0] => ({ queue: label, kind: queue.kind });
  const combined = (
    figure: (member: Member) => Series[1],
    combine = (a: number, b: number) => a + b,
  ): Series[] =>
    groups.map((group) => [
      labelsOf(group[0]),
      group.reduce((all, member) => combine(all, Number(figure(member) ?? 0)), 0),
    ]);
  // A counter of a group would fall when a member goes, and Prometheus would take that for a restart.
  const named = groups.map(([first]) => first).filter(({ label }) => label !== OTHERS && label !== REPLIES);
  const each = (figure: (member: Member) => Series[1]): Series[] =>
    named.map((member) => [labelsOf(member), figure(member)]);
  return [
    family(
      "hopmq_queue_messages",
      "Messages that have not been acknowledged.",
      combined(({ summary }) => summary.depth),
    ),
    family(
      "hopmq_queue_bytes",
      "The bytes of their bodies.",
      combined(({ summary }) => summary.bytes),
    ),
    family(
      "hopmq_queue_in_flight_messages",
      "Those that are with a consumer or on the line.",
      combined(({ queue }) => queue.inFlight),
    ),
    family(
      "hopmq_queue_not_due_messages",
      "Those that wait for a delay or a retry.",
      combined(({ queue }) => notDue(queue)),
    ),
    family(
      "hopmq_queue_oldest_age_seconds",
      "How long the oldest has been on this node, or 0.",
      combined(({ summary }) => Number(summary.oldestMs ?? 0) / 1000, Math.max),
    ),
    family(
      "hopmq_queue_consumers",
      "Its consumers. For a transmit queue, 1 while its link has a session.",
      combined(({ summary }) => summary.consumers),
    ),
    family(
      "hopmq_queue_max_messages",
      "Its max_depth, if it has one.",
      each(({ queue }) =>
        queue.kind === "local" && queue.settings.maxDepth < Infinity ? queue.settings.maxDepth : undefined,
      ),
    ),
    family(
      "hopmq_queue_entered_messages_total",
      "Messages that have entered it.",
      each(({ summary }) => summary.entered),
    ),
    family(
      "hopmq_queue_acknowledged_messages_total",
      "Messages that a consumer or the next node has acknowledged.",
      each(({ summary }) => summary.acknowledged),
    ),
    family(
      "hopmq_queue_removed_messages_total",
      "Messages that were removed from it in any other way than as dead letters.",
      named.flatMap((member) =>
        Object.entries(member.queue.tally.counts.removed).map(([reason, count]): Series => [
          { ...labelsOf(member), reason },
          count,
        ]),
      ),
    ),
  ];
}

/** The node's own order of queues has the declared ones first, and does not change as depths do. */
function membersOf(run: Run): Promise<Member[]> {
  const left = { local: MAX_METRIC_NAMES, transmit: MAX_METRIC_NAMES };
  const labelOf = (queue: Queue): string => {
    const [name = ""] = queue.name.split("@");
    if (name.startsWith(TEMPORARY_PREFIX)) return REPLIES;
    return name === DEAD_LETTERS || name === INVALID_MESSAGES || left[queue.kind]-- > 0 ? name : OTHERS;
  };
  return Promise.all(
    Array.from(run.queues, async (queue) => ({
      queue,
      label: labelOf(queue),
      summary: await summarise(run, queue),
    })),
  );
}

function notDue(queue: Queue): number {
  return queue.kind === "local" ? queue.shelves.timetable.load.depth + queue.shelves.keys.load.depth : 0;
}
