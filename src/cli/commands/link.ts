import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { demand } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { readLink } from "../../model/summaries.js";
import type { LinkRow } from "../../model/summaries.js";
import { printable } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import type { Style } from "../terminal/style.js";
import { formatTable } from "../terminal/table.js";

const STATE_STYLES: Record<string, Style> = { up: "green", down: "red" };

export async function list(options: GlobalOptions): Promise<void> {
  const links = (await askNode(options, AdminService.method.listLinks, {})).links.map(readLink);
  const table = formatTable(links, [
    { title: "PEER", text: ({ peer, backup }) => (backup ? `${peer} (backup)` : peer) },
    { title: "STATE", text: ({ state }) => state, style: ({ state }) => STATE_STYLES[state] ?? "yellow" },
    { title: "FOR", text: ({ sinceMs }) => formatDuration(sinceMs), align: "right" },
    { title: "SENT", text: ({ bytesSent }) => formatSize(bytesSent), align: "right" },
    { title: "RECEIVED", text: ({ bytesReceived }) => formatSize(bytesReceived), align: "right" },
    { title: "REASON", text: ({ reason }) => reason },
  ]);
  await printResult(options, links, links.length > 0 ? table : "This node has no links.");
}

export function pause(name: string, options: GlobalOptions): Promise<void> {
  return setPaused(name, true, options);
}

export function resume(name: string, options: GlobalOptions): Promise<void> {
  return setPaused(name, false, options);
}

async function setPaused(name: string, paused: boolean, options: GlobalOptions): Promise<void> {
  const peer = parseName(name, "node");
  const answer = await askNode(options, AdminService.method.setLinkPaused, { peer, paused });
  demand(answer.link !== undefined, "an answer lacks its link");
  const link = readLink(answer.link);
  const text = paused
    ? `Paused the link to ${peer}. Messages wait, through restarts too, until it is resumed.`
    : describeResumed(link);
  await printResult(options, link, text);
}

function describeResumed({ peer, state, reason }: LinkRow): string {
  if (state === "paused") return `The link is not paused here, but it is at ${peer}. Resume it there too.`;
  return `Resumed the link to ${peer}.${state === "up" ? "" : ` It is ${state}: ${printable(reason)}`}`;
}
