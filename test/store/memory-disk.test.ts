import { expect, test } from "vitest";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { steppedClock } from "../support/stepped-clock.js";
import { batchOf, texts } from "../support/stores.js";

async function setUp() {
  const clock = steppedClock();
  const disk = new MemoryDisk(clock);
  return { clock, disk, store: await disk.open() };
}

test("a write is durable only after its latency", async () => {
  const { clock, disk, store } = await setUp();
  disk.syncLatencyMs = () => 10;
  const writing = store.write(batchOf({ a: "1" }));
  await clock.pass(9);
  expect(disk.contents.has("a")).toBe(false);
  await clock.pass(1);
  await writing;
  expect(disk.contents.has("a")).toBe(true);
});

test.each([true, false])("when the power goes, no call settles (the write lands: %s)", async (lands) => {
  const { clock, disk, store } = await setUp();
  const before = [store.write(batchOf({ a: "1" })), store.read(["a"])];
  disk.powerOff(lands);
  const calls = [...before, store.write(batchOf({ b: "2" })), store.usage(), store.close()];
  await clock.pass(1000);
  expect(await Promise.race([...calls, Promise.resolve("silent")])).toBe("silent");
  const reading = texts(await disk.open(), ["a", "b"]);
  await clock.pass(0);
  expect(await reading).toEqual([lands ? "1" : undefined, undefined]);
});

test.each([true, false])("a failed write stops all later ones (it landed: %s)", async (landed) => {
  const { clock, disk, store } = await setUp();
  disk.failNextWrite(landed);
  const failed = store.write(batchOf({ a: "1" })).catch((error) => error.code);
  await clock.pass(0);
  expect(await failed).toBe("STORE_FAILED");
  await expect(store.write(batchOf({ b: "2" }))).rejects.toMatchObject({ code: "STORE_FAILED" });
  expect([...disk.contents.keys()]).toEqual(landed ? ["a"] : []);
});

test("free bytes run out before writes fail, and deletes always fit", async () => {
  const { clock, disk, store } = await setUp();
  const outcome = async (call) => (await Promise.all([call.catch((error) => error.code), clock.pass(0)]))[0];
  disk.capacityBytes = 1000;
  await outcome(store.write(batchOf({ a: "x".repeat(800) })));
  expect(await outcome(store.usage())).toEqual({ fileBytes: 801, freeBytes: 0 });
  expect(await outcome(store.write(batchOf({ b: "x".repeat(100) })))).toBeUndefined();
  disk.capacityBytes = 500;
  expect(await outcome(store.write(batchOf({ b: undefined })))).toBeUndefined();
  expect(await outcome(store.write(batchOf({ c: "x" })))).toBe("DISK_FULL");
});

test("a snapshot is untouched by later damage, and can be restored", async () => {
  const { clock, disk, store } = await setUp();
  await Promise.all([store.write(batchOf({ a: "00", b: "1" })), clock.pass(0), store.close()]);
  const shown = () => Array.from(disk.contents, ([key, value]) => `${key}=${Buffer.from(value).toString()}`);
  const snapshot = disk.snapshot();
  disk.corrupt("a", 3);
  disk.drop("b");
  expect(shown()).toEqual(["a=01"]);
  disk.wipe();
  expect(shown()).toEqual([]);
  disk.restore(snapshot);
  expect(shown()).toEqual(["a=00", "b=1"]);
});
