import { expect, test } from "vitest";
import { systemClock } from "../../src/model/clock.js";
import { claimStore, readIdentity } from "../../src/store/identity.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { migrateStore } from "../../src/store/migrate.js";
import type { Disk } from "../../src/store/store.js";
import { failure } from "../support/messages.js";
import { batchOf } from "../support/stores.js";

async function usedDisk(name: string) {
  const disk = new MemoryDisk(systemClock, name);
  const store = await disk.open();
  await claimStore(store, name, { network: "test", node: "hq" });
  await store.write(batchOf({ "b/1": "one", "b/2": "two" }));
  await store.close();
  return disk;
}

async function wouldRun(disk: Disk) {
  const store = await disk.open();
  const identity = await readIdentity(store, disk.name).catch(() => undefined);
  await store.close();
  return typeof identity === "object";
}

test("a store moves there and back, and only one of its copies will run", async () => {
  const [here, there] = [await usedDisk("here"), new MemoryDisk(systemClock, "there")];
  const original = here.snapshot();
  await migrateStore("hq", here, there);
  expect(there.contents).toEqual(original);
  await expect(migrateStore("hq", here, there)).rejects.toEqual(failure("STORE_FOREIGN", "moved to there"));
  await migrateStore("hq", there, here);
  expect(here.contents).toEqual(original);
  expect(await wouldRun(there)).toBe(false);
});

test.each([1, 2, 3, 4].flatMap((write) => [true, false].map((landed) => ({ write, landed }))))(
  "a move that fails at write $write, landed: $landed, never leaves two copies and can be run again",
  async ({ write, landed }) => {
    const [here, there] = [await usedDisk("here"), new MemoryDisk(systemClock, "there")];
    const original = here.snapshot();
    let writes = 0;
    for (const disk of [here, there]) {
      disk.syncLatencyMs = () => {
        if (++writes === write) disk.failNextWrite(landed);
        return 0;
      };
    }
    await expect(migrateStore("hq", here, there)).rejects.toEqual(failure("STORE_FAILED", "failed"));
    expect([await wouldRun(here), await wouldRun(there)]).not.toEqual([true, true]);
    if (!(await wouldRun(there))) await migrateStore("hq", here, there);
    expect(there.contents).toEqual(original);
    expect(await wouldRun(here)).toBe(false);
  },
);

test("another node's store is not moved, nor is one that is in use overwritten", async () => {
  const [here, there] = [await usedDisk("here"), await usedDisk("there")];
  await expect(migrateStore("shop", here, there)).rejects.toEqual(failure("STORE_FOREIGN", "not of shop"));
  await expect(migrateStore("hq", here, there)).rejects.toEqual(failure("STORE_FOREIGN", "already holds"));
  expect([await wouldRun(here), await wouldRun(there)]).toEqual([true, true]);
});
