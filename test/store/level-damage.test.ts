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

const JOURNAL = /\.journal$/;

/** Enough changes that LevelDB is given each commit by itself. */
const MANY_DELETES = Object.fromEntries(
  Array.from({ length: 2048 }, (_, index) => [`x/${index}`, undefined]),
);

/**
 * Makes 50 commits, with the keys b/10 to b/59, and stops. The first is in LevelDB's log and the rest are in the
 * journal. With `busy` all but the last few are in the log too, and with `compact` all are in a table.
 */
async function stoppedStore({ busy = false, compact = false, directory = scratchDirectory() } = {}) {
  const store = await levelDisk(directory).open();
  for (let number = 10; number < 60; number++)
    await store.write(batchOf({ [`b/${number}`]: BODY, ...(busy ? MANY_DELETES : {}) }));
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
  ["log", 1],
  ["log", 25],
  ["journal", 2],
  ["journal", 25],
])("a flipped byte in the %s, in commit %d, is named, and the file is kept", async (kind, commit) => {
  const directory = await stoppedStore({ busy: kind === "log" });
  const log = largest(directory, new RegExp(`\\.${kind}$`));
  flip(log, readFileSync(log).indexOf(`b/${commit + 9}`));
  const bytes = readFileSync(log);

  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([expect.stringContaining(`commit ${commit} is lost`)]);
  expect(await texts(store, [`b/${commit + 9}`, "b/59"])).toEqual([undefined, BODY]);
  await store.write(batchOf({ noted: "yes" }));
  expect(readFileSync(`${log}.damaged`).equals(bytes)).toBe(true);
});

test.each([
  ["cut", (log) => truncateSync(log, 100_000), 25],
  ["deleted", (log) => rmSync(log), 1],
])("a journal that was %s is named", async (_, harm, last) => {
  const directory = await stoppedStore();
  harm(largest(directory, JOURNAL));
  expect(await damageOf(directory)).toEqual([
    expect.stringContaining(`it ends at commit ${last}, and at least 50 were made`),
  ]);
});

test("a cut log costs nothing that the journal still has, and what it has not is named", async () => {
  const directory = await stoppedStore({ busy: true });
  truncateSync(largest(directory, /\.log$/), 100_000);
  const store = await opened(levelDisk(directory));
  expect([store.damage, (await scanned(store, "b/")).length]).toEqual([[], 50]);

  const other = await stoppedStore();
  rmSync(largest(other, /\.log$/));
  expect(await damageOf(other)).toEqual([expect.stringContaining("commit 1 is lost")]);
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
  flip(largest(directory, JOURNAL), 50_000);
  truncateSync(largest(directory, JOURNAL), 150_000);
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
