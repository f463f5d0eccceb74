import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  ReadLogbookResponse,
  ReadLogbookResponseSchema,
  MessageTrailSchema,
} from "../../gen/hopmq/v1/locate_pb.js";
import { parseMessageId } from "../../model/bundle.js";
import { messageOf } from "../../model/errors.js";
import { FAN_OUT } from "../../model/names.js";
import { whereabouts } from "../../queues/logbook-page.js";
import type { Line } from "../../queues/logbook-page.js";
import type { Run } from "../run.js";

/** What this node knows of a message. */
export async function readLogbook(
  run: Run,
  id: string,
): Promise<MessageInitShape<typeof ReadLogbookResponseSchema>> {
  const { lines, sinceMs } = await run.context.logbook.extract(parseMessageId(id));
  return {
    node: run.plan.node,
    lines: lines.map((line) => ({ ...line, atMs: BigInt(line.atMs) })),
    whereabouts: whereabouts(lines).map((line) => (line.lane ? onItsWay(run, line) : arrived(run, line))),
    sinceMs: sinceMs === undefined ? undefined : BigInt(sinceMs),
  };
}

/** Goes from a message's origin to each node that it was forwarded to. If that breaks off, `network` is searched. */
export async function followTrail(
  id: string,
  network: Iterable<string>,
  ask: (node: string) => Promise<ReadLogbookResponse>,
): Promise<MessageInitShape<typeof MessageTrailSchema>> {
  const answers = new Map<string, ReadLogbookResponse | string>();
  const askAll = async (nodes: Iterable<string>): Promise<ReadLogbookResponse[]> => {
    const fresh = [...nodes].filter((node) => !answers.has(node));
    const given = await Promise.all(fresh.map((node) => ask(node).catch(messageOf)));
    for (const [index, node] of fresh.entries()) answers.set(node, given[index] ?? "");
    return given.filter((answer) => typeof answer !== "string");
  };

  for (let next = new Set([parseMessageId(id).origin]); next.size > 0;)
    next = new Set((await askAll(next)).flatMap(forwardedTo));
  const expected = new Set(answers.keys());
  if (![...answers.values()].every(hasLines)) await askAll(network);

  const all = [...answers];
  return {
    id,
    logbooks: all.flatMap(([node, answer]) =>
      typeof answer !== "string" && (hasLines(answer) || expected.has(node)) ? answer : [],
    ),
    unanswered: all.flatMap(([node, reason]) => (typeof reason === "string" ? { node, reason } : [])),
  };
}

function forwardedTo({ lines }: ReadLogbookResponse): string[] {
  return lines.flatMap(({ event, detail }) => (event === "forwarded" ? detail : []));
}

function hasLines(answer: ReadLogbookResponse | string): boolean {
  return typeof answer !== "string" && answer.lines.length > 0;
}

interface Place {
  readonly queue: string;
  readonly reason: string;
}

function onItsWay({ queues, links }: Run, line: Line): Place {
  const node = line.lane.slice(line.lane.lastIndexOf("@") + 1);
  const queue = line.lane.startsWith(`${FAN_OUT}@`) ? queues.transmit(node) : queues.towards(node);
  const link = queue && links.get(queue.shared.node)?.report;
  if (!link) return { queue: queue?.name ?? line.queue, reason: `There is no route to ${node}.` };
  return { queue: queue.name, reason: `The link to ${link.peer} is ${link.state}. ${link.reason}`.trimEnd() };
}

function arrived({ queues }: Run, { event, queue, detail }: Line): Place {
  if (event === "held")
    return { queue, reason: "Strict order holds it back until earlier messages have come." };
  if (event === "retried") return { queue, reason: "A consumer has given it back to be tried again." };
  if (detail) return { queue, reason: `It was put there for ${detail}.` };
  const consumers = queues.local(queue.slice(0, queue.lastIndexOf("@")))?.consumers;
  return { queue, reason: consumers ? "It has not been acknowledged yet." : "Nobody is reading that queue." };
}
