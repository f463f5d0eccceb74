import { cpSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MiB } from "../../src/model/units.js";
import { crc32c } from "../../src/store/level/crc32c.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { readIdentity } from "../../src/store/identity.js";
import { findBadPages } from "../../src/store/level/table.js";
import { flip, largest } from "../support/damage.js";
import { batchOf, opened, scanned, scratchDirectory, texts } from "../support/stores.js";

const KEYS = Array.from({ length: 100 }, (_, number) => `e/${100 + number}`);
const FINDING = expect.stringMatching(/^A page of the table \d+\.ldb is damaged/);

/** A stopped store whose keys are in one table, of two pages. */
async function stoppedStore() {
  const directory = scratchDirectory();
  const store = await levelDisk(directory).open();
  await store.write(batchOf(Object.fromEntries(KEYS.map((key) => [key, key.repeat(8)]))));
  await store.compact();
  await store.close();
  return { directory, table: largest(directory, /\.ldb$/) };
}

async function damageOf(disk) {
  const store = await disk.open();
  await store.close();
  return store.damage;
}

test("the checksum gives the standard's check value", () => {
  expect(crc32c(Buffer.from("123456789"))).toBe(0xe3069283);
});

test("a flipped bit is noticed in every byte of a table but the footer's padding", async () => {
  const bytes = readFileSync((await stoppedStore()).table);
  expect(findBadPages(bytes)).toEqual([]);
  const unnoticed = [...bytes.keys()].filter((offset) => {
    const flipped = Buffer.from(bytes);
    flipped[offset] ^= 1 << (offset % 7);
    return findBadPages(flipped)?.length === 0;
  });
  expect(unnoticed.filter((offset) => offset < bytes.length - 42 || offset >= bytes.length - 8)).toEqual([]);
});

test("a page that LevelDB would abort over is set aside, and named until a write succeeds", async () => {
  const { directory, table } = await stoppedStore();
  // The first key's length goes from 13 to 5, which is less than the tag that every key ends in.
  flip(table, 1, 0x08);
  const page = readFileSync(table).subarray(0, 4000);
  expect(await damageOf(levelDisk(directory))).toEqual([FINDING]);

  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([FINDING]);
  const left = await scanned(store, "e/");
  expect(left).toEqual(KEYS.slice(-left.length));
  await store.write(batchOf({ noted: "yes" }));
  await store.close();
  expect(readFileSync(`${table}.0.damaged`).subarray(0, 4000)).toEqual(page);

  const again = await opened(levelDisk(directory));
  expect(again.damage).toEqual([]);
  await again.compact();
  await again.write(batchOf({ still: "writable" }));
});

test("a store that lost its owner's name with a page is damaged, and not another program's", async () => {
  const { directory, table } = await stoppedStore();
  flip(table, 0);
  expect(await readIdentity(await opened(levelDisk(directory)), directory)).toBe("damaged");
});

test("a damaged value costs none of its neighbours", async () => {
  const { directory, table } = await stoppedStore();
  flip(table, readFileSync(table).indexOf("e/110e/110"));
  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([FINDING]);
  expect(await scanned(store, "e/")).toEqual(KEYS);
});

test("a damaged filter hides no key", async () => {
  const { directory, table } = await stoppedStore();
  const bytes = readFileSync(table);
  const filterEnd = bytes.indexOf("filter.leveldb");
  writeFileSync(table, bytes.fill(0, filterEnd - 100, filterEnd - 60));
  const store = await opened(levelDisk(directory));
  expect(store.damage).toEqual([FINDING]);
  expect(await texts(store, KEYS)).not.toContain(undefined);
});

test.each([
  ["whose index is damaged", (table) => flip(table, -60)],
  ["that was cut short", (table) => truncateSync(table, 1000)],
])("a table %s stops the store from opening, and is left as it is", async (_, harm) => {
  const { directory, table } = await stoppedStore();
  harm(table);
  const bytes = readFileSync(table);
  await expect(levelDisk(directory).open()).rejects.toMatchObject({ code: "STORE_DAMAGED" });
  expect(readFileSync(table)).toEqual(bytes);
});

test.each([
  ["without its end", (table) => truncateSync(table, statSync(table).size - 100)],
  ["without its middle", (table) => flip(table, 100)],
])("a table that a power cut left %s, before it was in use, raises no alarm", async (_, harm) => {
  const { directory, table } = await stoppedStore();
  const unfinished = join(directory, "000999.ldb");
  cpSync(table, unfinished);
  harm(unfinished);
  expect(await damageOf(levelDisk(directory))).toEqual([]);
});

test("a large store is checked only on request, in a crash loop, or when its node opens it again", async () => {
  const directory = scratchDirectory();
  const store = await levelDisk(directory).open();
  await store.write(new Map([["e/1", Buffer.alloc(33 * MiB)]]));
  await store.compact();
  await store.close();
  flip(largest(directory, /\.ldb$/), MiB);
  const copy = () => {
    const other = scratchDirectory();
    cpSync(directory, other, { recursive: true });
    return other;
  };
  expect(await damageOf(levelDisk(copy(), { thorough: true }))).toEqual([FINDING]);

  // A crash leaves the count of openings as it was while the store was open.
  const crashed = copy();
  for (let crashes = 0; crashes < 5; crashes++) {
    const running = await levelDisk(crashed).open();
    const openings = readFileSync(join(crashed, "OPENINGS"));
    await running.close();
    writeFileSync(join(crashed, "OPENINGS"), openings);
    expect(running.damage).toEqual([]);
  }
  expect(await damageOf(levelDisk(crashed))).toEqual([FINDING]);

  const disk = levelDisk(directory);
  expect(await damageOf(disk)).toEqual([]);
  expect(await damageOf(disk)).toEqual([FINDING]);
});
