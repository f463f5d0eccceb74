import type { GetNodeResponse } from "../../gen/hopmq/v1/admin_pb.js";
import { Presence, Severity } from "../../gen/hopmq/v1/status_pb.js";
import type { Backlog, GetStatusResponse, NodeReport, NodeStatus } from "../../gen/hopmq/v1/status_pb.js";
import { readLink, readQueue } from "../../model/summaries.js";
import type { LinkRow, QueueRow } from "../../model/summaries.js";
import { readCounts } from "../counts.js";

// What `hopmq status --json` prints. status.proto and admin.proto describe the fields.

export interface Trouble {
  readonly severity: "warning" | "critical";
  readonly kind: string;
  readonly nodes: readonly string[];
  readonly subject: string;
  readonly text: string;
  readonly ageMs: number;
}

interface Waiting extends QueueRow {
  readonly oldestMs: number;
  readonly reason: string;
  readonly unread: boolean;
  readonly full: boolean;
  readonly notDue: boolean;
}

interface Figures {
  readonly ageMs: number;
  readonly roundTripMs: number;
  readonly skewMs: number;
  readonly uptimeMs: number;
  readonly topology: string;
  readonly heldBytes: number;
  readonly capacityBytes: number;
  readonly queued: number;
  readonly outbound: number;
  readonly deadLetters: number;
  readonly certificateLeftMs: number | null;
  readonly links: readonly LinkRow[];
  /** Transmit queues too. */
  readonly queues: readonly Waiting[];
  readonly queuesLeftOut: number;
}

export type Site = {
  readonly name: string;
  readonly state: string;
  readonly reason: string;
  readonly transit: boolean;
} & (Figures | { readonly [Field in keyof Figures]?: undefined });

export interface Status {
  readonly network: string;
  readonly health: "ok" | Trouble["severity"];
  readonly troubles: readonly Trouble[];
  readonly troublesLeftOut: number;
  readonly queued: number;
  readonly outbound: number;
  readonly deadLetters: number;
  readonly nodes: readonly Site[];
  readonly nodesLeftOut: number;
  /** The rest is of the node that was asked. */
  readonly node: string;
  readonly run: string;
  readonly heldBytes: number;
  readonly capacityBytes: number;
  readonly keptMessages: number;
  readonly keptBytes: number;
  readonly undelivered: Record<string, number>;
  readonly damage: readonly { readonly foundAt: string; readonly description: string }[];
}

export function readStatus(status: GetStatusResponse, own: GetNodeResponse): Status {
  const troubles = status.troubles.map(({ severity, kind, nodes, subject, text, ageMs }): Trouble => ({
    severity: severity === Severity.CRITICAL ? "critical" : "warning",
    kind,
    nodes,
    subject,
    text,
    ageMs: Number(ageMs),
  }));
  return {
    network: status.network,
    health: troubles[0]?.severity ?? "ok",
    troubles,
    troublesLeftOut: status.troublesLeftOut,
    queued: Number(status.queued),
    outbound: Number(status.outbound),
    deadLetters: Number(status.deadLetters),
    nodes: status.nodes.map(readSite),
    nodesLeftOut: status.nodesLeftOut,
    node: own.node,
    run: own.run,
    heldBytes: Number(own.heldBytes),
    capacityBytes: Number(own.capacityBytes),
    keptMessages: Number(own.keptMessages),
    keptBytes: Number(own.keptBytes),
    undelivered: readCounts(own.undelivered),
    damage: own.damage.map(({ foundAtMs, description }) => ({
      foundAt: new Date(Number(foundAtMs)).toISOString(),
      description,
    })),
  };
}

function readSite(status: NodeStatus): Site {
  const { name, presence, failure, transit, report } = status;
  const site = {
    name,
    state: (Presence[presence] ?? "unknown").toLowerCase(),
    reason: failure?.message ?? "",
    transit,
  };
  return report ? { ...site, ...readFigures(status, report) } : site;
}

function readFigures({ ageMs, roundTripMs, skewMs }: NodeStatus, report: NodeReport): Figures {
  const { certificateLeftMs, links, queues } = report;
  return {
    ageMs: Number(ageMs),
    roundTripMs,
    skewMs: Number(skewMs),
    uptimeMs: Number(report.uptimeMs),
    topology: report.topologyDigest,
    heldBytes: Number(report.heldBytes),
    capacityBytes: Number(report.capacityBytes),
    queued: Number(report.queued),
    outbound: Number(report.outbound),
    deadLetters: Number(report.deadLetters),
    certificateLeftMs: certificateLeftMs === undefined ? null : Number(certificateLeftMs),
    links: links.flatMap(({ link }) => (link ? readLink(link) : [])),
    queues: [...queues, ...links.flatMap(({ backlog }) => backlog ?? [])].flatMap(readWaiting),
    queuesLeftOut: report.queuesLeftOut,
  };
}

function readWaiting({ queue, reason, unread, full, notDue }: Backlog): Waiting[] {
  return queue
    ? [{ ...readQueue(queue), oldestMs: Number(queue.oldestMs ?? 0), reason, unread, full, notDue }]
    : [];
}
