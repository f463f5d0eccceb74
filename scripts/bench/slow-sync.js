// Preloaded into a node, to make each of its synced writes take as long as it would on a slower disk.
import { setTimeout as sleep } from "node:timers/promises";
import { ChainedBatch } from "classic-level/chained-batch.js";

const delayMs = Number(new URL(import.meta.url).searchParams.get("ms"));
const { _write: write } = ChainedBatch.prototype;

ChainedBatch.prototype._write = async function (options) {
  await write.call(this, options);
  await sleep(delayMs);
};
