import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { tuningFor } from "../../src/store/level/tuning.js";
import { smallFileSystem } from "../support/small-file-system.js";
import { batchOf, opened, scanned, scratchDirectory, texts } from "../support/stores.js";

const DISK_BYTES = 64 * MiB;
const BLOCK = Buffer.alloc(64 * KiB, 1);

async function onSmallDisk(context) {
  const fileSystem = smallFileSystem(context, DISK_BYTES);
  const disk = levelDisk(join(fileSystem.path, "data"));
  return { fileSystem, disk, store: await opened(disk) };
}

async function putBlocks(store, more) {
  const keys = [];
  while (await more(keys.length)) {
    keys.push(`b/${String(keys.length).padStart(6, "0")}`);
    await store.write(
      new Map([keys.at(-1), "e/latest"].map((key, index) => [key, BLOCK.subarray(index * 65_000)])),
    );
  }
  return keys;
}

async function drain(store, keys) {
  for (const key of keys) await store.write(batchOf({ [key]: undefined, "e/latest": key }));
  await store.compact();
}

function reserveBytes(disk) {
  return statSync(join(disk.name, "RESERVE"), { throwIfNoEntry: false })?.size ?? 0;
}

async function reserveIsInPlace(disk, store) {
  const { minReserveBytes, maxReserveBytes } = tuningFor(DISK_BYTES);
  const missingBytes = async () => {
    const { fileBytes } = await store.usage();
    return Math.max(minReserveBytes, Math.min(fileBytes, maxReserveBytes)) - reserveBytes(disk);
  };
  await expect.poll(missingBytes, { timeout: 20_000 }).toBeLessThanOrEqual(0);
}

test("after a write meets a full disk, none is taken until the store is reopened", async (context) => {
  const { fileSystem, disk, store } = await onSmallDisk(context);
  await store.write(batchOf({ before: "kept" }));
  await reserveIsInPlace(disk, store);
  fileSystem.fill();
  await expect(store.write(new Map([["big", BLOCK]]))).rejects.toMatchObject({ code: "DISK_FULL" });
  expect(reserveBytes(disk)).toBe(0);

  fileSystem.free();
  await expect(store.write(batchOf({ after: "doomed" }))).rejects.toMatchObject({ code: "DISK_FULL" });
  await expect(store.compact()).rejects.toMatchObject({ code: "DISK_FULL" });
  await store.close();

  const reopened = await opened(disk);
  await reopened.write(batchOf({ after: "kept" }));
  expect(await texts(reopened, ["before", "after"])).toEqual(["kept", "kept"]);
  expect(reopened.damage).toEqual([]);
});

test("a store opens on a full disk, drains, and puts its reserve back once there is room", async (context) => {
  const { fileSystem, disk, store } = await onSmallDisk(context);
  const keys = await putBlocks(store, (count) => count < 200);
  await reserveIsInPlace(disk, store);
  await store.close();
  fileSystem.fill();

  const reopened = await opened(disk);
  expect(await scanned(reopened, "b/")).toEqual(keys);
  expect((await reopened.usage()).freeBytes).toBe(0);
  expect(reserveBytes(disk)).toBe(0);
  await drain(reopened, keys);
  expect((await reopened.usage()).fileBytes).toBeLessThan(MiB);

  fileSystem.free();
  await reserveIsInPlace(disk, reopened);
  expect((await reopened.usage()).freeBytes).toBeGreaterThan(DISK_BYTES / 2);
});

test("a store that stops when no bytes are free never meets the full disk", async (context) => {
  const { store } = await onSmallDisk(context);
  const keys = await putBlocks(store, async () => (await store.usage()).freeBytes > 0);
  expect(keys.length * BLOCK.length).toBeGreaterThan(DISK_BYTES / 4);
  await drain(store, keys);
  await store.write(batchOf({ still: "writable" }));
  expect((await store.usage()).freeBytes).toBeGreaterThan(DISK_BYTES / 2);
});

test("a full store hands back what has drained so far, without room to rewrite the rest", async (context) => {
  const { disk, store } = await onSmallDisk(context);
  const keys = await putBlocks(store, async () => (await store.usage()).freeBytes > 0);
  await reserveIsInPlace(disk, store);
  const before = (await store.usage()).fileBytes;
  for (let round = 0; round < 3; round++) {
    // Deletes at the head and a put at the tail, so that what is to be merged spans all that is held.
    await store.write(batchOf({ [`b/9${round}`]: "newest" }));
    await drain(store, keys.splice(0, 20));
  }
  await store.write(batchOf({ still: "writable" }));
  expect((await store.usage()).fileBytes).toBeLessThan(before - 3 * MiB);
});

test("packs that a full disk cuts off are removed, so the store can open", async (context) => {
  const { fileSystem, disk, store } = await onSmallDisk(context);
  await store.write(batchOf({ before: "kept" }));
  await reserveIsInPlace(disk, store);
  await store.close();
  fileSystem.fill();
  const tooMuch = new Map(Array.from({ length: 200 }, (_, id) => [`b/${id}`, BLOCK]));
  for (let attempt = 0; attempt < 3; attempt++) {
    const reopened = await opened(disk);
    expect(await texts(reopened, ["before", "b/0"])).toEqual(["kept", undefined]);
    await expect(reopened.write(tooMuch)).rejects.toMatchObject({ code: "DISK_FULL" });
    expect(readdirSync(join(disk.name, "packs"))).toEqual([]);
    await reopened.close();
  }
});

test("a store that could not be created on a full disk is created later", async (context) => {
  const fileSystem = smallFileSystem(context, 8 * MiB);
  const disk = levelDisk(join(fileSystem.path, "data"));
  fileSystem.fill();
  await expect(disk.open()).rejects.toMatchObject({ code: "DISK_FULL" });
  fileSystem.free();
  expect((await opened(disk)).damage).toEqual([]);
});

test("neither opening nor closing waits for the reserve", async () => {
  const disk = levelDisk(scratchDirectory());
  await (await disk.open()).close();
  expect(existsSync(join(disk.name, "RESERVE"))).toBe(false);
});
