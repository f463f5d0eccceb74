// Preloaded into a node, to make each of its synced writes take as long as it would on a slower disk.
import { setTimeout as sleep } from "node:timers/promises";
import { ClassicLevel } from "classic-level";
import { ChainedBatch } from "classic-level/chained-batch.js";

const delayMs = Number(new URL(import.meta.url).searchParams.get("ms"));

function slowed(write) {
  return async function (...args) {
    await write.apply(this, args);
    await sleep(delayMs);
  };
}

ChainedBatch.prototype._write = slowed(ChainedBatch.prototype._write);
ClassicLevel.prototype._batch = slowed(ClassicLevel.prototype._batch);
