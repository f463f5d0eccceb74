import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Level } from "level";
import { expect, test } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { blockKey } from "../../src/store/keys.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { readRecords, recordBytes, writeRecord } from "../../src/store/level/journal-format.js";
import { openWreck } from "../../src/store/level/wreck.js";
import { Dice } from "../simulation/dice.js";
import { flip, largest } from "../support/damage.js";
import { batchOf, opened, scratchDirectory, texts } from "../support/stores.js";
import { Churn } from "./churn.js";

/** The first commit is in LevelDB, and the other two are in the journal. */
async function stoppedStore() {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  for (const text of ["first", "second", "third"]) await store.write(batchOf({ a: text, [text]: "yes" }));
  await store.close();
  return { directory, journal: largest(directory, /\.journal$/) };
}

test.each([1, 2])(
  "reads and scans are right through laps, compactions and openings, seed %d",
  async (seed) => {
    const [disk, churn, dice] = [
      levelDisk(scratchDirectory()),
      new Churn(seed),
      new Dice(seed).fork("steps"),
    ];
    for (let opening = 0; opening < 3; opening++) {
      const store = await opened(disk);
      expect([...store.damage, ...(await churn.mistakesIn(store))]).toEqual([]);
      const compactions = [];
      for (let commit = 0; commit < 150; commit++) {
        await store.write(churn.next());
        if (dice.chance(0.01)) compactions.push(store.compact());
        const keys = [`e/${dice.between(0, 5000)}`, blockKey(dice.between(0, 2 * churn.commits))];
        const hex = (value) => value && Buffer.from(value).toString("hex", 0, 100) + value.length;
        expect((await store.read(keys)).map(hex)).toEqual(keys.map((key) => hex(churn.expected.get(key))));
      }
      expect(await churn.mistakesIn(store)).toEqual([]);
      await Promise.all([store.close(), ...compactions]);
    }
  },
);

test("a commit waits for its place in the journal to be free", async () => {
  const store = await opened(levelDisk(scratchDirectory()));
  await store.write(batchOf({}));
  // Two leave the journal uncrowded, and the third has to go where the first is.
  const keys = ["a", "b", "c", "d", "e"];
  for (const key of keys) {
    const value = Buffer.alloc(2900 * KiB, key);
    const writing = store.write(new Map([[key, value]]));
    value.fill(0);
    await writing;
  }
  const values = await store.read(keys);
  expect(keys.filter((key, index) => !Buffer.alloc(2900 * KiB, key).equals(values[index]))).toEqual([]);
});

test("a scan sees all of a commit that is too large for the journal, or none of it", async () => {
  const store = await opened(levelDisk(scratchDirectory()));
  const seen = new Set<string>();
  const look = async () => {
    let both = "";
    for await (const [, value] of store.scan("k/")) both += String(value);
    seen.add(both);
  };
  for (let round = 0; round < 8; round++) {
    await store.write(batchOf({ "k/1": "old", "k/2": "old", z: "x".repeat(5 * MiB) }));
    await store.write(batchOf({ "k/1": "old" }));
    const looks = [];
    const write = store.write(batchOf({ "k/1": "new", "k/2": "new", z: "x".repeat(5 * MiB) }));
    do looks.push(look());
    while (await Promise.race([write, setImmediate(true)]));
    await Promise.all(looks);
  }
  expect([...seen].filter((both) => both !== "oldold")).toEqual(["newnew"]);
});

test("no commit is lost to a compaction that empties the journal beside it", async () => {
  const disk = levelDisk(scratchDirectory());
  for (let round = 0; round < 10; round++) {
    const store = await opened(disk);
    await store.write(batchOf({}));
    const compacting = store.compact();
    for (let turn = 0; turn < round; turn++) await Promise.resolve();
    await Promise.all([store.write(batchOf({ round: String(round) })), compacting]);
    await store.close();
    const again = await opened(disk);
    expect([again.damage, await texts(again, ["round"])]).toEqual([[], [String(round)]]);
    await again.close();
  }
});

test("a value that is read is the reader's own, and stays as it is when the journal comes round", async () => {
  const store = await opened(levelDisk(scratchDirectory()));
  await store.write(batchOf({}));
  const frame = Buffer.from("value");
  const writing = store.write(new Map([["a", frame]]));
  frame.fill(0);
  await writing;
  const [read] = await store.read(["a"]);
  const scan = store.scan("a")[Symbol.asyncIterator]();
  const { value: pair } = await scan.next();
  await scan.return();
  for (let count = 0; count < 20; count++) await store.write(new Map([["b", Buffer.alloc(500 * KiB)]]));
  expect([read, pair[1]].map(String)).toEqual(["value", "value"]);
});

test.each([
  ["cut", (journal, at) => truncateSync(journal, at)],
  ["torn", (journal, at) => flip(journal, at)],
])("a last commit that a power cut left %s is dropped whole, with no alarm", async (_, harm) => {
  const { directory, journal } = await stoppedStore();
  harm(journal, readFileSync(journal).lastIndexOf("yes"));
  // It was never synced, so nothing witnessed it.
  writeFileSync(join(directory, "HOPMQ"), "");
  for (const open of [() => openWreck(directory, scratchDirectory()), () => levelDisk(directory).open()]) {
    const store = await open();
    const found = await texts(store, ["a", "third"]).finally(() => store.close());
    expect([store.damage, found]).toEqual([[], ["second", undefined]]);
  }
});

test("what opening reads in the journal is synced anew, since a sync of it may have failed", async () => {
  const { directory, journal } = await stoppedStore();
  await (await levelDisk(directory).open()).close();
  rmSync(journal, { force: true });
  const store = await opened(levelDisk(directory));
  expect([store.damage, await texts(store, ["a"])]).toEqual([[], ["third"]]);
});

test("closing during a compaction is no failure", async () => {
  const store = await opened(levelDisk(scratchDirectory()));
  for (const text of ["first", "second"]) await store.write(batchOf({ a: text }));
  await store.write(new Map([[blockKey(1), Buffer.alloc(MiB)]]));
  const compacting = store.compact();
  await Promise.resolve();
  await expect(Promise.all([compacting, store.close()])).resolves.toHaveLength(2);
});

test("a journal that outlived its removal undoes nothing", async () => {
  const { directory, journal } = await stoppedStore();
  const copy = join(scratchDirectory(), basename(journal));
  cpSync(journal, copy);
  const store = await opened(levelDisk(directory));
  await store.write(batchOf({ a: "newer", second: undefined }));
  await store.write(batchOf({ third: undefined }));
  await store.close();
  cpSync(copy, journal);

  const again = await opened(levelDisk(directory));
  expect(await texts(again, ["a", "second", "third"])).toEqual(["newer", undefined, undefined]);
  await again.write(batchOf({}));
  expect([again.damage, readdirSync(directory).filter((name) => /journal/.test(name)).length]).toEqual([
    [],
    1,
  ]);
});

test.each([
  ["hides no commit", {}, "third"],
  [
    "undoes no commit that was too large for the journal",
    { a: "fourth", big: "x".repeat(5 * MiB) },
    "fourth",
  ],
])("a mark whose number is garbled %s", async (_, last, expected) => {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  for (const values of [{ a: "first" }, { a: "second" }, { a: "third" }, last])
    await store.write(batchOf(values));
  await store.close();
  const db = new Level(directory, { valueEncoding: "view", compression: false });
  const [[key, value]] = await db.iterator({ gte: "~commit/" }).all();
  await db.batch().del(key).put(key.replace(/.$/, "9"), value).write();
  await db.close();

  const again = await opened(levelDisk(directory));
  expect(await texts(again, ["a"])).toEqual([expected]);
  expect(again.damage).toHaveLength(1);
});

test("a message that holds a record, even of this very journal, is not taken for one", () => {
  const [marker, ring] = [Buffer.from("a marker"), Buffer.alloc(KiB)];
  const inner = batchOf({ forged: "yes" });
  writeRecord(ring, 0, marker, 9, inner);
  writeRecord(ring, 0, marker, 1, new Map([["b/1", Buffer.from(ring.subarray(0, recordBytes(inner)))]]));
  // The next lap overwrites the head of the record that held it.
  writeRecord(ring, 0, marker, 2, new Map());
  const records = Array.from(readRecords(ring, marker), ({ number, isIntact }) => [number, isIntact]);
  expect(records).toEqual([
    [2, true],
    [9, false],
  ]);
});

test("compacting hands back the journal's space", async () => {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  for (const text of ["first", "second"]) await store.write(batchOf({ a: text }));
  const journalBytes = () => statSync(largest(directory, /\.journal$/)).size;
  expect(journalBytes()).toBe(64 * KiB);
  await store.compact();
  expect([journalBytes(), await texts(store, ["a"])]).toEqual([0, ["second"]]);
});
