import { LocateService } from "../../gen/hopmq/v1/locate_pb.js";
import type { LogbookLine, MessageTrail } from "../../gen/hopmq/v1/locate_pb.js";
import { parseMessageId } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { FAN_OUT } from "../../model/names.js";
import { printable, someOf } from "../../model/text.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { print, toJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { formatTable } from "../terminal/table.js";

interface LocateOptions extends GlobalOptions {
  readonly idempotencyKey?: string;
}

interface Located {
  readonly id: string;
  /** Each copy that is in a queue. */
  readonly now: readonly { node: string; queue: string; reason: string }[];
  readonly events: readonly Passage[];
  /** Nodes that had it, and whose logbook says nothing of it or may have lost its first lines. */
  readonly forgotten: readonly { node: string; before: string | null }[];
  readonly unanswered: readonly { node: string; reason: string }[];
}

interface Passage extends Pick<LogbookLine, "event" | "queue" | "lane" | "detail"> {
  readonly node: string;
  readonly at: string;
}

/** The nodes on a message's way are asked one after another. */
const WAY_PATIENCE_MS = 120_000;

/** The events after which a copy is in no queue of any node. */
const ENDS = ["consumed", "expired", "dropped", "superseded", "purged", "moved", "unmatched", "lost"];

export async function locate(id: string | undefined, options: LocateOptions): Promise<void> {
  const { idempotencyKey } = options;
  if ((id === undefined) === (idempotencyKey === undefined))
    throw new HopmqError("BAD_ARGUMENT", "Give either the id that send printed, or --idempotency-key.");
  if (id !== undefined) parseMessageId(id);
  const message =
    id === undefined
      ? ({ case: "idempotencyKey", value: idempotencyKey ?? "" } as const)
      : ({ case: "id", value: id } as const);
  const { trails } = await withProgress(
    () => "Reading the logbooks",
    () => askNode(options, LocateService.method.locate, { message }, WAY_PATIENCE_MS),
  );
  const all = trails.map(readTrail);
  if (all[0] && all.every(({ events }) => events.length === 0)) throw notFound(all[0]);
  await print(options.json ? all.map(toJson).join("\n") : all.map(describe).join("\n\n"));
}

function readTrail({ id, logbooks, unanswered }: MessageTrail): Located {
  const timeOf = (ms: bigint): string => new Date(Number(ms)).toISOString();
  return {
    id,
    now: logbooks.flatMap(({ node, whereabouts }) =>
      whereabouts.map(({ queue, reason }) => ({ node, queue, reason })),
    ),
    events: logbooks.flatMap(({ node, lines }) =>
      lines.map(({ atMs, event, queue, lane, detail }) => ({
        node,
        at: timeOf(atMs),
        event,
        queue,
        lane,
        detail,
      })),
    ),
    forgotten: logbooks.flatMap(({ node, lines, sinceMs }) =>
      ["queued", "held", "unmatched"].includes(lines[0]?.event ?? "")
        ? []
        : { node, before: sinceMs === undefined ? null : timeOf(sinceMs) },
    ),
    unanswered: unanswered.map(({ node, reason }) => ({ node, reason })),
  };
}

function notFound(located: Located): HopmqError {
  const doubts = doubtsOf({ ...located, forgotten: located.forgotten.filter(({ before }) => before) });
  const code = located.unanswered.length > 0 ? "UNREACHABLE" : "NOT_FOUND";
  return new HopmqError(code, `No logbook has ${located.id}. ${doubts.join(" ") || "Check the id."}`);
}

function describe(located: Located): string {
  const table = formatTable(located.events, [
    { title: "TIME", text: ({ at }) => at },
    { title: "NODE", text: ({ node }) => node },
    { title: "EVENT", text: describePassage },
  ]);
  return [...[...verdictOf(located), ...doubtsOf(located)].map(printable), "", table].join("\n");
}

function verdictOf({ id, now, events }: Located): string[] {
  const [only] = now;
  if (only && now.length === 1) return [`${id} is in ${only.queue}. ${only.reason}`];
  if (only)
    return [`${id} is in ${now.length} queues.`, ...now.map(({ queue, reason }) => `  ${queue}: ${reason}`)];
  const ends = events.filter(({ event }) => ENDS.includes(event));
  const fates = [...new Set(ends.map(({ event }) => event))].map((fate) => {
    const places = ends.flatMap(({ event, queue, node }) => (event === fate ? queue || node : []));
    return `${fate} at ${someOf([...new Set(places)])}`;
  });
  return [fates.length > 0 ? `${id}: ${fates.join("; ")}.` : `${id} is in no queue that could be seen.`];
}

function doubtsOf({ forgotten, unanswered }: Located): string[] {
  const [first] = unanswered;
  return [
    ...forgotten.map(({ node, before }) =>
      before
        ? `The logbook of ${node} has nothing from before ${before}, so it may be there still.`
        : `The logbook of ${node} does not have it: a repeat was dropped there, or its store has been replaced.`,
    ),
    ...(first ? [`No answer from ${someOf(unanswered.map(({ node }) => node))}. ${first.reason}`] : []),
  ];
}

function describePassage({ event, queue, lane, detail }: Passage): string {
  if (event === "forwarded") return `forwarded to ${detail}`;
  if (event === "unmatched") return "unmatched: no subscription wants it";
  if (event !== "queued") return queue ? `${event} in ${queue}` : event;
  const target = lane && !lane.startsWith(FAN_OUT) ? `, for ${lane}` : "";
  return `queued in ${queue}${target}${detail && `: ${detail}`}`;
}
