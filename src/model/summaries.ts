// What a node says of itself, as the JSON that the command line prints and the HTTP API sends.
import { LinkState, QueueKind } from "../gen/hopmq/v1/admin_pb.js";
import type { LinkSummary, QueueSummary } from "../gen/hopmq/v1/admin_pb.js";
import type { PreparedSummary } from "../gen/hopmq/v1/transaction_pb.js";

export interface QueueRow {
  readonly name: string;
  readonly kind: string;
  readonly depth: number;
  readonly bytes: number;
  readonly oldestMs: number | null;
  readonly consumers: number;
}

export interface LinkRow {
  readonly peer: string;
  readonly state: string;
  readonly backup: boolean;
  readonly failedOver: boolean;
  readonly sinceMs: number;
  readonly reason: string;
  readonly bytesSent: number;
  readonly bytesReceived: number;
}

export interface PreparedRow {
  readonly id: string;
  readonly producer: string;
  readonly state: "undecided" | "parked";
  readonly preparedAt: string;
  readonly checks: number;
  readonly nextCheckMs: number | null;
  readonly messages: number;
  readonly bytes: number;
  readonly addresses: readonly string[];
}

export function readQueue({ name, kind, depth, bytes, oldestMs, consumers }: QueueSummary): QueueRow {
  return {
    name,
    kind: (QueueKind[kind] ?? "unknown").toLowerCase(),
    depth: Number(depth),
    bytes: Number(bytes),
    oldestMs: oldestMs === undefined ? null : Number(oldestMs),
    consumers,
  };
}

export function readLink(link: LinkSummary): LinkRow {
  const { peer, state, backup, failedOver, sinceMs, reason, bytesSent, bytesReceived } = link;
  return {
    peer,
    state: (LinkState[state] ?? "unknown").toLowerCase(),
    backup,
    failedOver,
    sinceMs: Number(sinceMs),
    reason,
    bytesSent: Number(bytesSent),
    bytesReceived: Number(bytesReceived),
  };
}

export function readPrepared(summary: PreparedSummary): PreparedRow {
  const { id, producer, preparedAtMs, checks, nextCheckMs, messages, bytes, addresses } = summary;
  return {
    id,
    producer,
    state: nextCheckMs === undefined ? "parked" : "undecided",
    preparedAt: new Date(Number(preparedAtMs)).toISOString(),
    checks,
    nextCheckMs: nextCheckMs === undefined ? null : Number(nextCheckMs),
    messages,
    bytes,
    addresses,
  };
}
