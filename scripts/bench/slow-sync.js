// Preloaded into a node, to make each of its synced writes take as long as it would on a slower disk.
import { setTimeout as sleep } from "node:timers/promises";
import { Level } from "level";

const delayMs = Number(new URL(import.meta.url).searchParams.get("ms"));
const { _chainedBatch: newBatch } = Level.prototype;

Level.prototype._chainedBatch = function () {
  const batch = newBatch.call(this);
  const write = batch._write.bind(batch);
  batch._write = (options) => write(options).then(() => sleep(delayMs));
  return batch;
};
