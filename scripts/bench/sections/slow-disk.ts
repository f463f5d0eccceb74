import assert from "node:assert/strict";
import { KiB } from "../../../src/model/units.js";
import { median, perSecond } from "../figures.js";
import type { Section } from "../figures.js";
import { startChain } from "../hopmq.js";
import { Traffic } from "../traffic.js";
import { oneAtATime } from "./latency.js";

const SYNC_MS = 5;

/** The chain on disks that are slow to sync. A fast disk would hide a node that fails to share its syncs. */
export const slowDisk: Section = async (stage) => {
  const count = stage.scaled(100_000);
  const traffic = new Traffic(KiB);
  const preload = import.meta.resolve("../slow-sync.js");
  const { send } = await startChain(stage, traffic.check, { flags: [`--import=${preload}?ms=${SYNC_MS}`] });
  await traffic.carry(send, count / 2);
  const rate = perSecond(count, await traffic.carry(send, count));
  const latencyMs = median(await oneAtATime(traffic, send, 20));
  // A timer may fire a millisecond early.
  assert(latencyMs >= 3 * (SYNC_MS - 1), "A message crossed three nodes without waiting for three syncs.");
  return [
    { measure: `Syncs ${SYNC_MS} ms slower: messages`, values: [rate], unit: "perSecond" },
    { measure: `Syncs ${SYNC_MS} ms slower: median latency`, values: [latencyMs], unit: "milliseconds" },
  ];
};
