import { createHash } from "node:crypto";
import { mkdtemp, open, rm } from "node:fs/promises";
import type { FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileError } from "../file-error.js";

/** A pipe can be read only once, and a file could change between the readings. */
export async function withScratchFile<Result>(use: (file: FileHandle) => Promise<Result>): Promise<Result> {
  const directory = await mkdtemp(join(tmpdir(), "hopmq-import-")).catch(noScratch);
  const remove = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const handle = await open(join(directory, "input"), "w+").catch(noScratch);
  // Where an open file can be removed, not even a kill leaves it behind.
  await remove().catch(() => {});
  return use(handle).finally(() => handle.close().then(remove));
}

function noScratch(error: unknown): never {
  throw fileError(`keep a copy of the input in ${tmpdir()}`, error, "INTERNAL");
}

/** Copies the input, and returns its digest: the name by which the queue knows this import. */
export async function copyInput(input: AsyncIterable<Buffer>, copy: FileHandle): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of input) {
    hash.update(chunk);
    await copy.appendFile(chunk).catch(noScratch);
  }
  return hash.digest("hex").slice(0, 32);
}
