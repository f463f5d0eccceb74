import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { MiB } from "../../src/model/units.js";
import { chunkKey } from "../../src/store/keys.js";
import { levelDisk } from "../../src/store/level/disk.js";
import { HeldTables } from "../../src/store/level/freeing.js";
import { batchOf, opened, scratchDirectory, texts } from "../support/stores.js";

const [A0, A1, B0] = [chunkKey(1, 0), chunkKey(1, 1), chunkKey(2, 0)];
const [FILE_A, FILE_B] = ["0000000000001", "0000000000002"];

async function storeWithBodies() {
  const directory = scratchDirectory();
  const store = await opened(levelDisk(directory));
  await store.write(batchOf({ [A0]: "first", [B0]: "other", plain: "value" }));
  await store.write(batchOf({ [A1]: "second" }));
  const bodies = join(directory, "bodies");
  return { directory, store, bodies, files: () => fs.readdirSync(bodies).sort() };
}

test("chunks are kept in a file for each body, which goes with the last of them", async () => {
  const { store, bodies, files } = await storeWithBodies();
  expect(fs.readFileSync(join(bodies, FILE_A), "utf8")).toBe("firstsecond");
  expect(await texts(store, [A1, "plain", A0, chunkKey(1, 2)])).toEqual([
    "second",
    "value",
    "first",
    undefined,
  ]);

  await store.write(batchOf({ [A0]: undefined, [B0]: undefined }));
  await vi.waitFor(() => expect(files()).toEqual([FILE_A]));
  expect(await texts(store, [A0, A1])).toEqual([undefined, "second"]);
});

test("a scan that is under way still gets a body that is deleted", async () => {
  const { store, files } = await storeWithBodies();
  const scan = store.scan("b/")[Symbol.asyncIterator]();
  await scan.next();
  await store.write(batchOf({ [A0]: undefined, [A1]: undefined }));
  await store.compact();
  expect(String((await scan.next()).value[1])).toBe("second");
  await scan.return();
  await vi.waitFor(() => expect(files()).toEqual([FILE_B]));
});

test("a file that is written to while it waits to be removed stays", async () => {
  const { store, files } = await storeWithBodies();
  const scan = store.scan("b/")[Symbol.asyncIterator]();
  await scan.next();
  await store.write(batchOf({ [A0]: undefined, [A1]: undefined, [B0]: undefined }));
  await store.compact();
  await store.write(batchOf({ [A0]: "anew" }));
  await scan.return();
  await vi.waitFor(() => expect(files()).toEqual([FILE_A]));
  expect(await texts(store, [A0])).toEqual(["anew"]);
});

test("what a crash left of a body is removed, unless a new body has taken its id", async () => {
  const { directory, store, bodies, files } = await storeWithBodies();
  await store.close();
  for (const id of [3, 4]) fs.writeFileSync(join(bodies, `000000000000${id}`), "never committed");
  fs.appendFileSync(join(bodies, FILE_A), "torn");

  const again = await opened(levelDisk(directory));
  await again.write(batchOf({ [chunkKey(3, 0)]: "new", [chunkKey(1, 2)]: "third" }));
  await vi.waitFor(() => expect(files()).toEqual([FILE_A, FILE_B, "0000000000003"]));
  expect(await texts(again, [chunkKey(3, 0), A1, chunkKey(1, 2)])).toEqual(["new", "second", "third"]);
});

test("a chunk whose file is short or gone reads as damaged", async () => {
  const { store, bodies } = await storeWithBodies();
  fs.truncateSync(join(bodies, FILE_A), 8);
  fs.rmSync(join(bodies, FILE_B));
  expect(await texts(store, [A0, A1, B0])).toEqual(["first", "", ""]);
});

test("a body counts as used space, and a hard link to it outlives its deletion whole", async () => {
  const { store, bodies, files } = await storeWithBodies();
  const chunk = randomBytes(5 * MiB);
  await store.write(new Map([[chunkKey(2, 1), chunk]]));
  expect((await store.usage()).fileBytes).toBeGreaterThan(chunk.length);
  const copy = join(scratchDirectory(), "copy");
  fs.linkSync(join(bodies, FILE_B), copy);

  await store.write(batchOf({ [B0]: undefined, [chunkKey(2, 1)]: undefined }));
  await vi.waitFor(() => expect(files()).toEqual([FILE_A]));
  // Files are dealt with in turn.
  await store.write(batchOf({ [A0]: undefined, [A1]: undefined }));
  await vi.waitFor(() => expect(files()).toEqual([]));
  expect(fs.statSync(copy).size).toBe("other".length + chunk.length);
  expect((await store.usage()).fileBytes).toBeLessThan(chunk.length);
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
  expect([live, dead].map((file) => fs.fstatSync(file).size)).toEqual([5 * MiB, MiB]);
  for (const file of [live, dead]) fs.closeSync(file);
});
