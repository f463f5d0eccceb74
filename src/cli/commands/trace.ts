import { TraceService } from "../../gen/hopmq/v1/trace_pb.js";
import type { Trail } from "../../gen/hopmq/v1/trace_pb.js";
import { formatAddress, parseAddress } from "../../model/address.js";
import type { HopmqError } from "../../model/errors.js";
import { plural, printable, someOf, withCommas } from "../../model/text.js";
import { readFailure } from "../../model/wire.js";
import { askNode } from "../ask-node.js";
import { exitStatusOf } from "../exit-status.js";
import { PATIENCE_MS } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult, remark, toJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface TraceOptions extends GlobalOptions {
  readonly wait?: number;
  readonly header?: Record<string, string>;
  readonly type?: string;
  readonly contentType?: string;
  readonly priority?: number;
}

interface Hop {
  readonly destination: string;
  readonly hop: number;
  readonly node: string;
  readonly queue: string;
  readonly via: string | null;
  readonly roundTripMs: number;
  readonly depth: number | null;
  readonly consumers: number | null;
  readonly obstacle: HopmqError | null;
}

/** What the probes that came the same way have found at one node, and the ways on from there. */
interface Branch {
  readonly hop: Hop;
  readonly onward: Map<string, Branch>;
}

export async function trace(written: string, body: string | undefined, options: TraceOptions): Promise<void> {
  const { header = {}, type, contentType, priority, wait: waitMs = 0 } = options;
  const address = formatAddress(parseAddress(written));
  const headers = Object.entries(header).map(([name, value]) => ({ name, value }));
  const request = {
    address,
    body: Buffer.from(body ?? ""),
    properties: { headers, type, contentType },
    priority,
    waitMs,
  };
  const { trails, trailsLeftOut } = await askNode(
    options,
    TraceService.method.trace,
    request,
    waitMs + PATIENCE_MS,
  );
  const ways = trails.map(hopsOf);
  const failed = trails.flatMap(({ destination, failure }) =>
    failure ? { destination, failure: readFailure(failure) } : [],
  );
  const [first] = failed;
  if (first) process.exitCode = exitStatusOf(first.failure);

  const verdict = first
    ? `The way to ${someOf(failed.map(({ destination }) => destination))} is not clear. ${first.failure.message}`
    : `The way to ${someOf(trails.map(({ destination }) => destination))} is clear. Nothing was delivered.`;
  const text =
    trails.length === 0
      ? `${address} leads to no queue now.`
      : `${formatWays(ways)}\n\n${printable(verdict)}`;
  await printResult(options, ways.flat(), text);
  if (options.json && first) remark(toJson(first.failure));
  if (trailsLeftOut > 0) remark(`No probe was sent to ${plural(trailsLeftOut, "more node")}.`);
}

function hopsOf({ destination, stations }: Trail): Hop[] {
  return stations.flatMap(({ node, roundTripUs, sighting }) => {
    if (!sighting) return [];
    const { hop, queue, next, depth, consumers = null, obstacle } = sighting;
    const figures = {
      roundTripMs: roundTripUs / 1000,
      depth: depth === undefined ? null : Number(depth),
      consumers,
    };
    return {
      destination,
      hop,
      node,
      queue,
      via: next || null,
      ...figures,
      obstacle: obstacle ? readFailure(obstacle) : null,
    };
  });
}

/** A stretch that several ways share is shown once. */
function formatWays(ways: readonly Hop[][]): string {
  const root = new Map<string, Branch>();
  for (const way of ways) {
    let branches = root;
    for (const hop of way) {
      const key = `${hop.node} ${hop.queue} ${hop.obstacle?.code}`;
      const branch = branches.get(key) ?? { hop, onward: new Map() };
      branches.set(key, branch);
      branches = branch.onward;
    }
  }
  const flatten = (branches: Map<string, Branch>): Hop[] =>
    [...branches.values()].flatMap(({ hop, onward }) => [hop, ...flatten(onward)]);
  return formatTable(flatten(root), [
    { title: "HOP", text: ({ hop }) => String(hop), align: "right" },
    { title: "NODE", text: ({ node, hop }) => (ways.length > 1 ? "  ".repeat(hop) : "") + node },
    {
      title: "ROUND TRIP",
      text: ({ hop, roundTripMs }) => (hop === 0 ? "-" : `${roundTripMs.toFixed(1)}ms`),
      align: "right",
    },
    { title: "QUEUE", text: ({ queue }) => queue || "-" },
    { title: "DEPTH", text: ({ depth }) => (depth === null ? "-" : withCommas(depth)), align: "right" },
    { title: "NOTE", text: noteOf, style: ({ obstacle }) => (obstacle ? "red" : undefined), wrap: true },
  ]);
}

function noteOf({ obstacle, consumers }: Hop): string {
  if (obstacle) return obstacle.message;
  if (consumers === null) return "";
  return consumers === 0 ? "Nobody reads it." : `It has ${plural(consumers, "consumer")}.`;
}
