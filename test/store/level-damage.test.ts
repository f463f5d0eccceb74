import {
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { levelDisk } from "../../src/store/level/disk.js";
import { flip, largest } from "../support/damage.js";
import { batchOf, opened, scanned, scratchDirectory, texts } from "../support/stores.js";

const BODY = "x".repeat(4000);

/** Makes 50 commits, with the keys b/10 to b/59, and stops. They are in the log unless `compact` is set. */
async function stoppedStore({ compact = false, directory = scratchDirectory() } = {}) {
  const store = await levelDisk(directory).open();
  for (let number = 10; number < 60; number++) await store.write(batchOf({ [`b/${number}`]: BODY }));
  if (compact) await store.compact();
  await store.close();
  return directory;
}

async function damageOf(directory) {
  const store = await levelDisk(directory).open();
  await store.close();
  return store.damage;
}

test.each([
  ["CURRENT", /^CURRENT$/],
  ["the manifest", /^MANIFEST/],
  ["a table", /\.ldb$/],
])("without %s the store is refused, and its files are kept", async (_, pattern) => {
  const directory = await stoppedStore({ compact: true });
  const lost = largest(directory, pattern);
  const bytes = readFileSync(lost);
  rmSync(lost);
  await expect(levelDisk(directory).open()).rejects.toMatchObject({
    code: "STORE_DAMAGED",
    message: expect.stringContaining("Restore the directory from a backup"),
  });

  writeFileSync(lost, bytes);
  const store = await opened(levelDisk(directory));
  expect(await scanned(store, "b/")).toHaveLength(50);
  expect(store.damage).toEqual([]);
});

test("a store with nothing left but its commit number does not start empty", async () => {
  const directory = await stoppedStore();
  for (const name of readdirSync(directory)) if (name !== "HOPMQ") rmSync(join(directory, name));
  await expect(levelDisk(directory).open()).rejects.toMatchObject({ code: "STORE_DAMAGED" });
});

test("a store that vanishes from under its node is waited for, and not made anew", async () => {
  const directory = join(scratchDirectory(), "data");
  const disk = levelDisk(await stoppedStore({ directory }));
  await (await disk.open()).close();
  renameSync(directory, `${directory}.away`);
  await expect(disk.open()).rejects.toMatchObject({
    code: "STORE_FAILED",
    message: expect.stringContaining("is gone"),
  });

  renameSync(`${directory}.away`, directory);
  expect(await scanned(await opened(disk), "b/")).toHaveLength(50);
});

test.each([
  ["first", 100, 1],
  ["middle", 100_000, 25],
])("a flipped byte in the log's %s record is named, and the log is kept", async (_, offset, commit) => {
  const directory = await stoppedStore();
  const log = largest(directory, /\.log$/);
  flip(log, offset);
  const bytes = readFileSync(log);

  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([expect.stringContaining(`commit ${commit} is lost`)]);
  expect(await texts(store, [`b/${commit + 9}`, "b/59"])).toEqual([undefined, BODY]);
  expect(readFileSync(`${log}.damaged`).equals(bytes)).toBe(true);
});

test.each([
  ["cut", (log) => truncateSync(log, 100_000), 24],
  ["deleted", (log) => rmSync(log), 0],
])("a log that was %s is named", async (_, harm, last) => {
  const directory = await stoppedStore();
  harm(largest(directory, /\.log$/));
  expect(await damageOf(directory)).toEqual([
    expect.stringContaining(`it ends at commit ${last}, and at least 50 were made`),
  ]);
});

test("an emptied manifest does not cost the tables", async () => {
  const directory = await stoppedStore({ compact: true });
  const table = largest(directory, /\.ldb$/);
  truncateSync(largest(directory, /^MANIFEST/), 50);
  expect(await damageOf(directory)).toHaveLength(1);
  expect(statSync(`${table}.damaged`).size).toBeGreaterThan(50 * BODY.length);
});

test("damage is reported at every opening until a write succeeds", async () => {
  const directory = await stoppedStore();
  flip(largest(directory, /\.log$/), 50_000);
  truncateSync(largest(directory, /\.log$/), 150_000);
  expect(await damageOf(directory)).toHaveLength(2);

  const store = await opened(levelDisk(directory));
  expect(store.damage).toHaveLength(2);
  await store.write(batchOf({ noted: "yes" }));
  await store.close();
  expect(await damageOf(directory)).toEqual([]);
});

test("a healthy store keeps no spare copies", async () => {
  const directory = await stoppedStore();
  expect(await damageOf(directory)).toEqual([]);
  expect(readdirSync(directory).filter((name) => /\.(held|damaged)$/.test(name))).toEqual([]);
});

test("a copy that is put back raises no alarm", async () => {
  const [directory, backup] = [await stoppedStore(), scratchDirectory()];
  cpSync(directory, backup, { recursive: true });
  await stoppedStore({ directory });
  rmSync(directory, { recursive: true });
  cpSync(backup, directory, { recursive: true });
  expect(await damageOf(directory)).toEqual([]);
});

test.each([
  ["empty", () => ""],
  ["zeroed", (text) => "\0".repeat(text.length)],
  ["torn", (text) => text.replace("commit 50", "commit 90")],
])("a commit number that a power cut left %s raises no alarm", async (_, harm) => {
  const directory = await stoppedStore();
  const file = join(directory, "HOPMQ");
  writeFileSync(file, harm(readFileSync(file, "utf8")));
  expect(await damageOf(directory)).toEqual([]);
});

test("an unreadable key does not take its neighbours with it", async () => {
  const directory = await stoppedStore({ compact: true });
  const store = await opened(levelDisk(directory));
  // A table's first byte says how much its first key shares with the one before, and there is none.
  flip(largest(directory, /\.ldb$/), 0);
  expect(await texts(store, ["b/10", "b/59", "c"])).toEqual(["", BODY, undefined]);
  await expect(scanned(store, "b/")).rejects.toMatchObject({ code: "STORE_DAMAGED" });
});
