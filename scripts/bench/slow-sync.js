// Preloaded into a node, to make each of its synced writes take as long as it would on a slower disk.
import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { ClassicLevel } from "classic-level";
import { ChainedBatch } from "classic-level/chained-batch.js";

const delayMs = Number(new URL(import.meta.url).searchParams.get("ms"));

function slowed(write) {
  return async function (...args) {
    const result = await write.apply(this, args);
    await sleep(delayMs);
    return result;
  };
}

// A write to the journal is its own sync, and a node writes no other file in that way.
const file = await open(process.execPath);
const FileHandle = Object.getPrototypeOf(file);
await file.close();
for (const method of ["write", "sync", "datasync"]) FileHandle[method] = slowed(FileHandle[method]);

ChainedBatch.prototype._write = slowed(ChainedBatch.prototype._write);
ClassicLevel.prototype._batch = slowed(ClassicLevel.prototype._batch);
