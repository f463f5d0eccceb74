import { expect, test } from "vitest";
import { systemClock } from "../../src/model/clock.js";
import { fillStore } from "../../src/store/fill.js";
import { readIdentity } from "../../src/store/identity.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { batchOf, opened, scanned } from "../support/stores.js";

async function* numbered(
  prefix: string,
  count: number,
  failure?: Error,
): AsyncIterable<[string, Uint8Array]> {
  for (let index = 0; index < count; index++) yield [prefix + index, Uint8Array.of(1, 2)];
  if (failure) throw failure;
}

test("a copy that breaks off is refused by a node, and replaced by the next copy", async () => {
  const store = await opened(new MemoryDisk(systemClock));
  await expect(fillStore(store, "here", numbered("old/", 9000, new Error("cut")))).rejects.toThrow("cut");
  await expect(readIdentity(store, "here")).rejects.toThrow("never finished");

  expect(await fillStore(store, "here", numbered("new/", 2))).toEqual({ records: 2, bytes: 4 });
  expect(await scanned(store, "")).toEqual(["new/0", "new/1"]);
});

test("a store that holds anything is left as it is", async () => {
  const store = await opened(new MemoryDisk(systemClock));
  await store.write(batchOf({ mine: "1" }));
  await expect(fillStore(store, "here", numbered("new/", 2))).rejects.toThrow("already holds data");
  expect(await scanned(store, "")).toEqual(["mine"]);
});
