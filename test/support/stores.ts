import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Batch, Disk, Store } from "../../src/store/store.js";

/** An empty directory that lasts as long as the test. */
export function scratchDirectory(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "hopmq-store-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Opens a store that is closed when the test ends. */
export async function opened(disk: Disk): Promise<Store> {
  const store = await disk.open();
  onTestFinished(() => store.close());
  return store;
}

export function batchOf(values: Record<string, string | undefined>): Batch {
  return new Map(
    Object.entries(values).map(([key, text]) => [key, text === undefined ? text : Buffer.from(text)]),
  );
}

export async function texts(store: Store, keys: string[]): Promise<(string | undefined)[]> {
  return (await store.read(keys)).map((value) => value && Buffer.from(value).toString());
}

export async function scanned(store: Store, prefix: string): Promise<string[]> {
  const keys = [];
  for await (const [key] of store.scan(prefix)) keys.push(key);
  return keys;
}
