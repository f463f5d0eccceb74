import assert from "node:assert/strict";
import { withCommas } from "../../../src/model/text.js";
import { KiB } from "../../../src/model/units.js";
import { atLeast, median, ratioFigure } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { race } from "../race.js";
import type { Runner } from "../race.js";
import type { Stage } from "../stage.js";
import { Traffic, WINDOW } from "../traffic.js";
import { oneAtATime } from "./latency.js";

const SYNC_MS = 5;
const WIDE_WINDOW = 10_000;

/** The chain on disks that are slow to sync. A fast disk would hide a node that fails to share its syncs. */
export const slowDisk: Section = async (stage) => {
  const preload = import.meta.resolve("../slow-sync.js");
  const slowed = await startRunners(stage, "Slowed", [`--import=${preload}?ms=${SYNC_MS}`]);
  const results = await race(stage, [...slowed, ...(await startRunners(stage, "Plain", []))]);
  const [usualRate = NaN, wideRate = NaN, ...plainRates] = results.map(({ rate }) => rate);
  const { traffic, send } = slowed[0]!;
  const latencyMs = median(await oneAtATime(traffic, send, 20));
  // The middle node's sync overlaps the last one's. A timer may fire a millisecond early.
  assert(latencyMs >= 2 * (SYNC_MS - 1), "A message arrived without waiting for a sync at each end.");
  const measure = `Syncs ${SYNC_MS} ms slower`;
  const wide = `${measure}, ${withCommas(WIDE_WINDOW)} in flight`;
  return [
    { measure: `${measure}: messages`, values: [usualRate], unit: "perSecond" },
    { measure: `${measure}: median latency`, values: [latencyMs], unit: "milliseconds" },
    { measure: `${wide}: messages`, values: [wideRate], unit: "perSecond" },
    ratioFigure(`${wide}: against plain syncs`, wideRate / Math.max(...plainRates), atLeast(0.5)),
  ];
};

/** One chain, with a queue for the usual window and one for the wide. */
async function startRunners(stage: Stage, name: string, flags: readonly string[]) {
  const { sites } = await startSites(stage, ["mq1", "mq2", "mq3"], { flags });
  const startRunner = async (window: number) => {
    const traffic = new Traffic(KiB, 4 * window);
    await consume(sites[2], `window-${window}`, traffic.check, window);
    const send = await senderTo(sites[0], `window-${window}@mq3`);
    const runner: Runner = {
      name: `${name}, ${withCommas(window)} in flight`,
      servers: sites.map(({ server }) => server),
      count: stage.scaled(100_000),
      carry: (count) => traffic.carry(send, count, window),
    };
    return { ...runner, traffic, send };
  };
  return [await startRunner(WINDOW), await startRunner(WIDE_WINDOW)];
}
