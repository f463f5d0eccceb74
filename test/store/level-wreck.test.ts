import { readdirSync, readFileSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { levelDisk } from "../../src/store/level/disk.js";
import { openWreck } from "../../src/store/level/wreck.js";
import { flip, largest } from "../support/damage.js";
import { batchOf, opened, scratchDirectory } from "../support/stores.js";

const valueOf = (index: number) => `${index}:`.padEnd(index % 10 === 0 ? 40_000 : 300, "x");
const keyOf = (index: number) => `k/${String(index).padStart(3, "0")}`;

/** Keys 0 to 99 are in a table, 100 to 119 in the log, and the rest in the journal, which also replaces 1 and deletes 2. */
async function closedStore() {
  const directory = scratchDirectory();
  const expected = new Map<string, string>();
  for (const start of [0, 100]) {
    const store = await opened(levelDisk(directory));
    for (let first = start; first < start + 100; first += 20) {
      const pairs = Array.from({ length: 20 }, (_, at) => [keyOf(first + at), valueOf(first + at)] as const);
      await store.write(batchOf(Object.fromEntries(pairs)));
      for (const [key, value] of pairs) expected.set(key, value);
    }
    if (start > 0) await store.write(batchOf({ "k/001": "newer", "k/002": undefined }));
    else await store.compact();
    await store.close();
  }
  expected.set("k/001", "newer").delete("k/002");
  return { directory, expected };
}

async function remainsOf(directory: string, expected: ReadonlyMap<string, string>) {
  const wreck = await openWreck(directory, scratchDirectory());
  const found = new Map<string, string>();
  for await (const [key, value] of wreck.scan("")) found.set(key, Buffer.from(value).toString());
  const read = await wreck.read([...found.keys(), "k/absent"]);
  await wreck.close();
  expect(read.map((value) => value && Buffer.from(value).toString())).toEqual([...found.values(), undefined]);
  const intact = [...expected].filter(([key, value]) => found.get(key) === value).length;
  return { found, intact, damage: wreck.damage };
}

const filesOf = (directory: string) =>
  readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), "hex")]);

test("the newest of every key is read with no manifest, and no file is changed", async () => {
  const { directory, expected } = await closedStore();
  for (const name of readdirSync(directory))
    if (/^(CURRENT|MANIFEST)/.test(name)) rmSync(join(directory, name));
  const before = filesOf(directory);

  const { found, damage } = await remainsOf(directory, expected);
  expect(found).toEqual(expected);
  expect(damage).toEqual([]);
  expect(filesOf(directory)).toEqual(before);
});

test.each([
  ["a table loses its index", /\.ldb$/, (file: string) => flip(file, -60), 199],
  ["a table is cut in half", /\.ldb$/, (file: string) => truncateSync(file, statSync(file).size >> 1), 149],
  ["a byte of a table is flipped", /\.ldb$/, (file: string) => flip(file, 100_000), 198],
  ["a byte of the log is flipped", /\.log$/, (file: string) => flip(file, 50_000), 198],
  ["the head of a fragment is garbled", /\.log$/, (file: string) => flip(file, 32_768 + 6), 179],
  ["a byte of the journal is flipped", /\.journal$/, (file: string) => flip(file, 100_000), 198],
  [
    "the journal is cut before its last commit",
    /\.journal$/,
    (file: string) => truncateSync(file, readFileSync(file).lastIndexOf("k/001") - 30),
    198,
  ],
  ["the marker of the journal's first record is lost", /\.journal$/, (file: string) => flip(file, 0), 179],
  [
    "the length of the journal's first record is garbled",
    /\.journal$/,
    (file: string) => flip(file, 20),
    199,
  ],
])("when %s, the rest is read", async (_, pattern, spoil, least) => {
  const { directory, expected } = await closedStore();
  spoil(largest(directory, pattern));

  const { intact, damage } = await remainsOf(directory, expected);
  expect(intact).toBeGreaterThanOrEqual(least);
  expect(damage).toEqual([expect.stringMatching(/^The file \w+\.\w+ is damaged in [12] place/)]);
});

test("a delete that fails its checksum hides nothing", async () => {
  const { directory, expected } = await closedStore();
  const log = largest(directory, /\.journal$/);
  flip(log, readFileSync(log).lastIndexOf("k/002") + 4, 1);

  expect((await remainsOf(directory, expected)).found.get("k/003")).toBe(valueOf(3));
});

test("files that a node has set aside are read where there are no others", async () => {
  const { directory, expected } = await closedStore();
  const setAside = (pattern: RegExp) => {
    for (const name of readdirSync(directory))
      if (pattern.test(name)) renameSync(join(directory, name), join(directory, `${name}.damaged`));
  };
  setAside(/\.ldb$/);
  expect((await remainsOf(directory, expected)).intact).toBe(101);
  setAside(/\.(log|journal)$/);
  expect((await remainsOf(directory, expected)).found).toEqual(expected);
});
