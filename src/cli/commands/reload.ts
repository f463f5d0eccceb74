import { TopologyService } from "../../gen/hopmq/v1/topology_pb.js";
import type { GetTopologyResponse, ReloadResponse } from "../../gen/hopmq/v1/topology_pb.js";
import { HopmqError } from "../../model/errors.js";
import { plural, printable } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { keepAsking } from "../changing/keep-asking.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

/** Longer than a node waits for its consumers. */
const WAIT_MS = 45_000;

interface ReloadOptions extends GlobalOptions {
  readonly fromFile?: true;
  readonly dryRun?: true;
  readonly wait?: number;
}

export async function reload(options: ReloadOptions): Promise<void> {
  const { fromFile = false, dryRun = false, wait = WAIT_MS } = options;
  const answer = await askNode(options, TopologyService.method.reload, { fromFile, dryRun });
  const { node, digest, changed, serial } = answer;
  if (changed && !dryRun)
    await withProgress(
      () => "Waiting for consumers to finish",
      () => untilRunning(options, answer, wait),
    );
  const left = answer.left.map(({ destination, messages, atLeast }) => ({
    destination,
    messages: Number(messages),
    atLeast,
  }));
  const lines = [
    describe(answer, dryRun),
    ...left.map(({ destination, messages, atLeast }) => {
      const count = `${atLeast ? "At least " : ""}${plural(messages, "message")} for ${destination}, which is removed,`;
      return `${count} ${dryRun ? "would go" : "went"} to dead-letters@${node}.`;
    }),
  ];
  const result = { node, digest, changed, version: serial || null, dryRun, left };
  await printResult(options, result, lines.map(printable).join("\n"));
}

function describe({ node, digest, changed, serial }: ReloadResponse, dryRun: boolean): string {
  if (serial > 0)
    return `${node} keeps applied version ${serial}, as its file has not changed since. --from-file sets that aside.`;
  if (!changed) return `${node} already runs its file (${digest}).`;
  return `${node} ${dryRun ? "would run" : "now runs"} its changed file (${digest}).`;
}

async function untilRunning(
  options: GlobalOptions,
  { node, digest }: ReloadResponse,
  waitMs: number,
): Promise<void> {
  const ask = (): Promise<GetTopologyResponse> => askNode(options, TopologyService.method.getTopology, {});
  const state = await keepAsking(waitMs, ask, (now) => now.digest === digest || !now.unsettled);
  if (state?.digest === digest) return;
  if (state?.unsettled === false)
    throw new HopmqError("REFUSED", state.setback || `${node} has been given another topology meanwhile.`);
  const doubt = `${node} has accepted its file, but was not seen to run it within ${formatDuration(waitMs)}`;
  throw new HopmqError(
    "TIMEOUT",
    `${doubt}. It may be waiting for consumers, or have moved. See "hopmq status".`,
  );
}
