import { HopmqError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { MiB } from "../model/units.js";
import { UNFINISHED_KEY } from "./keys.js";
import type { Store } from "./store.js";

/** One batch gathers while the last is synced, so memory holds two. */
const BATCH_BYTES = 4 * MiB;
const BATCH_RECORDS = 4096;

export interface Filled {
  readonly records: number;
  readonly bytes: number;
}

/**
 * Copies records into an empty store, or over one that was never finished or has been moved. No node opens the store unless
 * `records` has come to its end, so a source that finds itself damaged need only throw, however late.
 */
export async function fillStore(
  store: Store,
  place: string,
  records: AsyncIterable<readonly [key: string, value: Uint8Array]>,
  onProgress?: (soFar: Filled) => void,
): Promise<Filled> {
  const [unfinished] = await store.read([UNFINISHED_KEY]);
  if (!unfinished) await demandEmpty(store, place);
  await store.write(new Map([[UNFINISHED_KEY, new Uint8Array()]]));
  if (unfinished) await writeAll(store, deletions(store));
  const filled = await writeAll(store, records, onProgress);
  await store.write(new Map([[UNFINISHED_KEY, undefined]]));
  return filled;
}

async function demandEmpty(store: Store, place: string): Promise<void> {
  for await (const _ of store.scan("")) {
    throw new HopmqError(
      "STORE_FOREIGN",
      `${printable(place)} already holds data, and nothing was changed. Move it aside, or choose an empty place.`,
    );
  }
}

async function* deletions(store: Store): AsyncIterable<[key: string, value: undefined]> {
  for await (const [key] of store.scan("")) if (key !== UNFINISHED_KEY) yield [key, undefined];
}

async function writeAll(
  store: Store,
  changes: AsyncIterable<readonly [key: string, value: Uint8Array | undefined]>,
  onProgress?: (soFar: Filled) => void,
): Promise<Filled> {
  let [records, bytes, writtenBytes] = [0, 0, 0];
  let batch = new Map<string, Uint8Array | undefined>();
  let writing = Promise.resolve();
  for await (const [key, value] of changes) {
    batch.set(key, value);
    records++;
    bytes += value?.length ?? 0;
    if (batch.size < BATCH_RECORDS && bytes - writtenBytes < BATCH_BYTES) continue;
    await writing;
    writing = store.write(batch);
    // A failure is heard at the next `await`, unless the source fails first.
    writing.catch(() => {});
    [batch, writtenBytes] = [new Map(), bytes];
    onProgress?.({ records, bytes });
  }
  await writing;
  await store.write(batch);
  return { records, bytes };
}
