import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { blockKey, chunkKey } from "../../src/store/keys.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { HeldTables } from "../../src/store/level/freeing.js";
import { openWreck } from "../../src/store/level/wreck.js";
import { flip, largest } from "../support/damage.js";
import { batchOf, opened, scanned, scratchDirectory, texts } from "../support/stores.js";

const [A, B, C] = [blockKey(1), chunkKey(2, 0), blockKey(3)];
const [FIRST, SECOND, THIRD] = ["0000000000001", "0000000000002", "0000000000003"];

const blockOf = (key: string) => key.padEnd(200 * KiB, key);
const blocks = (...keys: string[]) => batchOf(Object.fromEntries(keys.map((key) => [key, blockOf(key)])));
const deletes = (...keys: string[]) => new Map(keys.map((key) => [key, undefined]));

/** Whether each key has its block. A failure would print too much of the blocks themselves. */
async function intact(store, ...keys: string[]) {
  return (await texts(store, keys)).map((text, index) => text && text === blockOf(keys[index]!));
}

/** A and B are in the first pack, and C is in the second. */
async function storeWithPacks() {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  await store.write(blocks(A, B));
  await store.write(blocks(C));
  await store.compact();
  const packs = join(directory, "packs");
  return { directory, store, packs, files: () => fs.readdirSync(packs).sort() };
}

test("large blocks are kept in packs, each of which goes with the last of them", async () => {
  const { directory, store, files } = await storeWithPacks();
  expect(files()).toEqual([FIRST, SECOND]);
  expect(fs.statSync(largest(directory, /\.ldb$/)).size).toBeLessThan(KiB);
  expect((await store.usage()).fileBytes).toBeGreaterThan(600 * KiB);
  expect(await intact(store, C, A, blockKey(9), B)).toEqual([true, true, undefined, true]);

  await store.write(deletes(A, B));
  await expect.poll(async () => (await store.usage()).fileBytes, { timeout: 20_000 }).toBeLessThan(300 * KiB);
  expect(files()).toEqual([SECOND]);
});

test("a block that is soon deleted gets neither to LevelDB nor to a pack", async () => {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  await store.write(batchOf({}));
  for (let id = 10; id < 200; id++)
    await store.write(new Map([...blocks(blockKey(id)), ...deletes(blockKey(id - 10))]));
  await store.close();
  expect(fs.readdirSync(directory)).not.toContain("packs");
  expect(fs.statSync(largest(directory, /\.(ldb|log)$/)).size).toBeLessThan(20 * KiB);
  expect(fs.statSync(largest(directory, /\.journal$/)).size).toBeLessThanOrEqual(8 * MiB);
  expect(await scanned(await opened(levelDisk(directory)), "b/")).toHaveLength(10);
});

test("compacting shrinks a pack that one block holds on to", async () => {
  const { store, files } = await storeWithPacks();
  await store.write(deletes(A));
  await store.compact();
  expect(files()).toEqual([FIRST, SECOND]);
  expect(await intact(store, A, B, C)).toEqual([undefined, true, true]);
  expect((await store.usage()).fileBytes).toBeLessThan(500 * KiB);
});

test("a store that is never at rest does not let a few blocks hold on to many packs", async () => {
  const store = await opened(levelDisk(scratchDirectory()));
  const stays = (id: number) => id % 10 === 0;
  // Each block outlives the journal, and 160 MiB pass.
  for (let id = 50; id < 850; id++) {
    const old = stays(id - 50) ? [] : [blockKey(id - 50)];
    await store.write(new Map([...blocks(blockKey(id)), ...deletes(...old)]));
  }
  await expect.poll(async () => (await store.usage()).fileBytes, { timeout: 20_000 }).toBeLessThan(70 * MiB);
  const kept = Array.from({ length: 80 }, (_, index) => blockKey(50 + 10 * index));
  expect(await intact(store, ...kept)).toEqual(kept.map(() => true));
});

test("a scan that is under way still gets a block that is deleted", async () => {
  const { store, files } = await storeWithPacks();
  const scan = store.scan("b/")[Symbol.asyncIterator]();
  await scan.next();
  await store.write(deletes(B, C));
  await store.compact();
  for (const key of [B, C]) expect(String((await scan.next()).value[1]) === blockOf(key)).toBe(true);
  await scan.return();
  await vi.waitFor(() => expect(files()).toEqual([FIRST]));
});

test("a pack that a crash left with no pointers is removed, and so is one that it left unfinished", async () => {
  const { directory, store, packs, files } = await storeWithPacks();
  await store.close();
  fs.cpSync(join(packs, FIRST), join(packs, THIRD));
  fs.writeFileSync(join(packs, "0000000000004.part"), "torn");

  const again = await opened(levelDisk(directory));
  await again.write(blocks(blockKey(4)));
  await vi.waitFor(() => expect(files()).toEqual([FIRST, SECOND, "0000000000004"]));
  expect(await intact(again, A, B, C, blockKey(4))).toEqual([true, true, true, true]);
});

test("the oldest of many packs goes too, if nothing points to it", async () => {
  const { directory, store, packs, files } = await storeWithPacks();
  await store.close();
  for (let pack = 10; pack < 40; pack++)
    fs.cpSync(join(packs, FIRST), join(packs, `${pack}`.padStart(13, "0")));

  await opened(levelDisk(directory));
  await expect.poll(files, { timeout: 20_000 }).toEqual([FIRST, SECOND]);
});

test("a block whose pack is short or gone reads as damaged", async () => {
  const { store, packs } = await storeWithPacks();
  fs.truncateSync(join(packs, FIRST), 300 * KiB);
  fs.rmSync(join(packs, SECOND));
  await store.compact();
  expect(await intact(store, A, B, C)).toEqual([true, "", ""]);
});

test("a new pack that has the number of a lost one does not answer for it", async () => {
  const { directory, store, packs, files } = await storeWithPacks();
  await store.close();
  fs.rmSync(join(packs, SECOND));
  const again = await opened(levelDisk(directory));
  await again.write(blocks(blockKey(4)));
  expect([files(), await intact(again, C, blockKey(4))]).toEqual([
    [FIRST, SECOND],
    ["", true],
  ]);
});

test("a large commit is cut into several packs", async () => {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  const keys = Array.from({ length: 40 }, (_, id) => blockKey(id));
  await store.write(blocks(...keys));
  expect(fs.readdirSync(join(directory, "packs"))).toHaveLength(3);
  expect(await intact(store, ...keys)).toEqual(keys.map(() => true));
});

test.each([0, 3, 10])("a pack whose table is damaged at byte %d keeps its blocks", async (offset) => {
  const { store, packs } = await storeWithPacks();
  flip(join(packs, FIRST), offset);
  await store.compact();
  expect(await intact(store, A, B)).toEqual([true, true]);
});

test("pointers that go with a page of LevelDB are made anew", async () => {
  const { directory, store } = await storeWithPacks();
  await store.close();
  flip(largest(directory, /\.ldb$/), 1, 0x10);

  const again = await opened(levelDisk(directory));
  expect(again.damage).toContainEqual(expect.stringContaining("A page of the table"));
  await again.write(batchOf({ noted: "yes" }));
  await again.compact();
  expect(await intact(again, A, B, C)).toEqual([true, true, true]);
});

test("salvage finds the blocks in packs with nothing else left, but none that it knows to be deleted", async () => {
  const { directory, store } = await storeWithPacks();
  await store.write(deletes(A));
  await store.close();
  const salvaged = async () => {
    const wreck = await openWreck(directory, scratchDirectory());
    return intact(wreck, A, B, C).finally(() => wreck.close());
  };
  expect(await salvaged()).toEqual([undefined, true, true]);
  for (const name of fs.readdirSync(directory)) if (name !== "packs") fs.rmSync(join(directory, name));
  expect(await salvaged()).toEqual([true, true, true]);
});

test("a hard link to a pack outlives its removal whole", async () => {
  const { store, packs, files } = await storeWithPacks();
  const copy = join(scratchDirectory(), "copy");
  fs.linkSync(join(packs, SECOND), copy);
  await store.write(deletes(C));
  await store.compact();
  expect(files()).toEqual([FIRST]);
  expect(fs.statSync(copy).size).toBeGreaterThan(200 * KiB);
});

test("a table that LevelDB has deleted is shrunk, and one that it still reads is not", async () => {
  const directory = scratchDirectory();
  const [live, dead] = ["000009.ldb", "000008.ldb"].map((name) => {
    fs.writeFileSync(join(directory, name), Buffer.alloc(5 * MiB));
    return fs.openSync(join(directory, name), "r");
  });
  const tables = new HeldTables(directory, () => "--- level 1 ---\n 9:5242880['a' .. 'b']\n");
  await tables.review(Infinity);
  for (const name of ["000009.ldb", "000008.ldb"]) fs.rmSync(join(directory, name));
  await tables.review(Infinity);
  await tables.letGo();
  expect([live, dead].map((file) => fs.fstatSync(file).size)).toEqual([5 * MiB, 0]);
  for (const file of [live, dead]) fs.closeSync(file);
});
