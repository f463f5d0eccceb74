import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_INLINE_BYTES } from "../../model/limits.js";
import { randomToken, systemRandom } from "../../model/random.js";
import { plural, withCommas } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { NUMBER_BYTES, Trial } from "../bench/trial.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { stopSignal } from "../stop-signal.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { formatFields } from "../terminal/table.js";

interface BenchOptions extends GlobalOptions {
  readonly count: number;
  readonly size: number;
  readonly to?: string;
}

/** Latency is timed on this many messages, or on as many as a slow link carries in this long. */
const LATENCY_SAMPLES = 200;
const LATENCY_BUDGET_MS = 2000;

export async function bench(options: BenchOptions): Promise<void> {
  const stop = stopSignal();
  const { size } = options;
  if (size < NUMBER_BYTES || size > MAX_INLINE_BYTES) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `Give a --size from ${NUMBER_BYTES} B to ${formatSize(MAX_INLINE_BYTES)}.`,
    );
  }
  const far = await findNode({ ...options, node: options.to ?? options.node });
  const [sender, receiver] = await Promise.all([findNode(options).then(connectToNode), connectToNode(far)]);
  const queue = `bench-${randomToken(systemRandom)}`;
  const { name: address } = await askNode(far, AdminService.method.createQueue, { queue });

  const trial = new Trial(sender, receiver, address, size);
  const result = await withProgress(
    () => `Sent ${withCommas(trial.sent)}, received ${withCommas(trial.received)}`,
    () => measure(trial, options.count, stop),
  ).finally(async () => {
    await trial.close();
    await askNode(far, AdminService.method.deleteQueue, { queue });
  });

  const { count, elapsedMs, messagesPerSecond, latencyMs } = result;
  const fields = formatFields({
    Carried: `${plural(count, "message")} of ${formatSize(size)} in ${formatDuration(elapsedMs)}, each once, in order and intact`,
    Rate: `${plural(messagesPerSecond, "message")} a second, ${formatSize(messagesPerSecond * size)}/s`,
    Latency: `median ${latencyMs.median} ms, 99th percentile ${latencyMs.p99} ms, sent one at a time`,
  });
  await printResult(options, { address, size, ...result }, fields);
}

interface Measurement {
  readonly count: number;
  readonly elapsedMs: number;
  readonly messagesPerSecond: number;
  readonly latencyMs: { readonly median: number; readonly p99: number };
}

async function measure(trial: Trial, wanted: number, stop: AbortSignal): Promise<Measurement> {
  // Latency goes first, so that a link that is down strands one message and not all of them.
  const samples: number[] = [];
  const deadline = performance.now() + LATENCY_BUDGET_MS;
  do samples.push(await trial.carry(1, stop));
  while (samples.length < Math.min(wanted, LATENCY_SAMPLES) && performance.now() < deadline && !stop.aborted);
  samples.sort((a, b) => a - b);
  const percentile = (share: number): number =>
    Number(samples[Math.ceil(samples.length * share) - 1]?.toFixed(2));

  const elapsedMs = await trial.carry(wanted, stop);
  const count = trial.received - samples.length;
  return {
    count,
    elapsedMs: Math.round(elapsedMs),
    messagesPerSecond: Math.round((count * 1000) / elapsedMs),
    latencyMs: { median: percentile(0.5), p99: percentile(0.99) },
  };
}
