import { formatSize, KiB, MiB } from "../../../src/model/units.js";
import { atMost, percentile, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, restart, startSites } from "../hopmq.js";
import { peakMemory } from "../server.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const DAY_MS = 86_400_000;

/** Messages that are due together, and so share a bundle. The benchmark's own process could not keep up with fewer. */
const BURST = 10;
const BURSTS_PER_SECOND = 1000;

/** A step through the bursts that has no factor in common with their number, so each is visited once. */
const STRIDE = 7919;

/** Messages are sent in no order of their times. They wait at their destination, which is killed, and fall due evenly. */
export const delayed: Section = async (stage) => {
  const count = stage.scaled(1_000_000);
  const bursts = count / BURST;
  const traffic = new Traffic(KiB);
  const { sites } = await startSites(stage, ["mq1", "mq2"]);
  const [first, last] = sites;
  const client = await first.connect();
  let firstDueMs = Date.now() + DAY_MS;
  const dueMsOf = (body: Buffer): number =>
    firstDueMs + (((Math.floor(body.readUInt32LE() / BURST) * STRIDE) % bursts) * 1000) / BURSTS_PER_SECOND;
  const fill = async (from: Traffic, address: string, messages: number): Promise<void> => {
    const send: Send = (body, confirmed) =>
      void client.send(address, body, { deliverAt: dueMsOf(body) }).then(confirmed);
    await from.send(send, messages);
    while ((await first.depth("to_mq2")) > 0);
  };

  // A tenth, which never falls due, gives figures to compare with, and shows how long the rest will take to send.
  let tenthMs = NaN;
  const [tenthBytes = NaN] = await peakMemory([last.server], async () => {
    tenthMs = await timed(() => fill(new Traffic(KiB), "tomorrow@mq2", count / 10));
  });
  const tenthRestartMs = await restart(last);
  firstDueMs = Date.now() + Math.ceil(stage.quick ? 3000 : 15 * tenthMs + 5 * tenthRestartMs);
  const latenessMs: number[] = [];
  let restartMs = NaN;
  const [peakBytes = NaN] = await peakMemory([last.server], async () => {
    await fill(traffic, "later@mq2", count);
    restartMs = await restart(last);
    await consume(last, "later", (body) => {
      latenessMs.push(Date.now() - dueMsOf(body));
      traffic.check(body);
    });
    if (!stage.quick && Date.now() > firstDueMs)
      throw new Error("Sending took so long that some are due already.");
    await traffic.arrival(count, 15 * tenthMs + 60_000);
  });
  // They are meant to arrive in the order of their times.
  traffic.reordered = 0;
  traffic.audit();
  const early = latenessMs.filter((ms) => ms < 0).length;
  if (early > 0) throw new Error(`${early} messages were delivered before their time.`);

  console.error(
    `  With a tenth waiting: ${formatSize(tenthBytes)}, and a restart of ${Math.round(tenthRestartMs)} ms`,
  );
  const late = (share: number) => ({
    values: [percentile(latenessMs, share)],
    unit: "milliseconds" as const,
  });
  return [
    {
      measure: "A million delayed: peak memory",
      values: [peakBytes],
      unit: "bytes",
      target: atMost(200 * MiB),
    },
    {
      measure: "A million delayed: from restart to a confirmed send",
      values: [restartMs],
      unit: "milliseconds",
      target: atMost(2000),
    },
    { measure: "A million delayed, due over 100 s: late by, p50", ...late(0.5) },
    { measure: "A million delayed, due over 100 s: late by, p99", ...late(0.99) },
    { measure: "A million delayed, due over 100 s: late by, at most", ...late(1), target: atMost(100) },
  ];
};
