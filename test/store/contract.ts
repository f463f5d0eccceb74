import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { MiB } from "../../src/model/units.js";
import type { Disk } from "../../src/store/store.js";
import { batchOf, opened, scanned, texts } from "../support/stores.js";

/** The tests that every kind of store has to pass. */
export function testContract(newDisk: () => Disk) {
  test("keeps puts and deletes when it is reopened", async () => {
    const disk = newDisk();
    const first = await opened(disk);
    await first.write(batchOf({ a: "1", b: "2", empty: "" }));
    await first.write(batchOf({ a: undefined, b: "3", never: undefined }));
    await first.write(batchOf({}));
    await first.close();

    const second = await opened(disk);
    expect(await texts(second, ["b", "a", "empty", "never", "b"])).toEqual([
      "3",
      undefined,
      "",
      undefined,
      "3",
    ]);
    expect(await second.read([])).toEqual([]);
    expect(second.damage).toEqual([]);
  });

  test("reads scattered keys as it reads any, and gives no neighbour for one that is absent", async () => {
    const store = await opened(newDisk());
    await store.write(batchOf({ a: "1", b: "2", bb: "3", c: "4", empty: "" }));
    await store.write(batchOf({ b: undefined }));
    for (const keys of [["c", "a", "empty", "c"], ["a", "b"], ["0", "z"], []])
      expect(await store.read(keys, { scattered: true })).toEqual(await store.read(keys));
    await store.close();
    await expect(store.read(["a"], { scattered: true })).rejects.toMatchObject({ code: "CLOSED" });
  });

  test("scans a prefix in the order of UTF-8, and hides its own keys", async () => {
    const store = await opened(newDisk());
    await store.write(batchOf({ "q/😀": "4", "q/ｱ": "3", "q/b": "2", "q/": "1", q0: "after", p: "before" }));
    expect(await scanned(store, "q/")).toEqual(["q/", "q/b", "q/ｱ", "q/😀"]);
    expect(await scanned(store, "")).toHaveLength(6);
    expect(await scanned(store, "z")).toEqual([]);
  });

  test("scans what there was when it began, while writes go on", async () => {
    const store = await opened(newDisk());
    const keys = Array.from({ length: 3000 }, (_, index) => `k/${String(index).padStart(4, "0")}`);
    await store.write(batchOf(Object.fromEntries(keys.map((key) => [key, "old"]))));
    const seen: string[] = [];
    for await (const [key, value] of store.scan("")) {
      if (seen.length === 0) await store.write(batchOf({ "k/2998": "new", "k/2999": undefined, z: "new" }));
      seen.push(`${key} ${Buffer.from(value).toString()}`);
    }
    expect(seen).toEqual(keys.map((key) => `${key} old`));
  });

  test("keeps keys of any length and content apart, and in order", async () => {
    const store = await opened(newDisk());
    // Incompressible, and longer than a database's index takes.
    const long = `k/${createHash("shake256", { outputLength: 3000 }).digest("hex")}`;
    const keys = ["k/\0", "k/'; --", "k/\\x00", long, `${long}/1`, `${long}/2`, `${long}/3`, `${long}0`];
    await store.write(batchOf(Object.fromEntries(keys.map((key) => [key, "old"]))));
    await store.write(batchOf({ [`${long}/1`]: "new", [`${long}/2`]: undefined }));
    expect(await texts(store, keys.slice(3, 7))).toEqual(["old", "new", undefined, "old"]);
    expect(await scanned(store, "k/")).toEqual(keys.toSpliced(5, 1).toSorted());
    expect(await scanned(store, `${long}/`)).toEqual([`${long}/1`, `${long}/3`]);
  });

  test("reads and scans large values of every byte, and can be left in mid-scan", async () => {
    const store = await opened(newDisk());
    const everyByte = Uint8Array.from({ length: 257 }, (_, byte) => byte);
    const sizes = [3 * MiB, 1, 5000, 2 * MiB, 0, 4096, 4097];
    const batch = new Map(sizes.map((size, index) => [`b/${index}`, Buffer.alloc(size, everyByte)]));
    await store.write(batch);
    for await (const _ of store.scan("")) break;
    const matches = [];
    for await (const [key, value] of store.scan("")) matches.push(batch.get(key)?.equals(value));
    expect(matches).toEqual(sizes.map(() => true));
    expect(batch.get("b/0")?.equals((await store.read(["b/0"]))[0]!)).toBe(true);
  });

  test("shares no memory with its caller", async () => {
    const store = await opened(newDisk());
    const frame = Buffer.from("..value..");
    const writing = store.write(new Map([["a", frame.subarray(2, 7)]]));
    frame.fill(0);
    await writing;
    (await store.read(["a"]))[0].fill(0);
    expect(await texts(store, ["a"])).toEqual(["value"]);
  });

  test("takes one write at a time", async () => {
    const store = await opened(newDisk());
    const first = store.write(batchOf({ a: "first" }));
    await expect(store.write(batchOf({ a: "second" }))).rejects.toThrow("already under way");
    await first;
    expect(await texts(store, ["a"])).toEqual(["first"]);
  });

  test("cannot be opened twice", async () => {
    const disk = newDisk();
    await opened(disk);
    await expect(disk.open()).rejects.toMatchObject({ code: "STORE_LOCKED" });
  });

  test("finishes the write under way when it closes, and then refuses calls", async () => {
    const disk = newDisk();
    const store = await opened(disk);
    await Promise.all([store.write(batchOf({ a: "1" })), store.close(), store.close()]);
    await expect(store.write(batchOf({ b: "2" }))).rejects.toMatchObject({ code: "CLOSED" });
    await expect(store.read(["a"])).rejects.toMatchObject({ code: "CLOSED" });
    await expect(scanned(store, "")).rejects.toMatchObject({ code: "CLOSED" });
    expect(await texts(await opened(disk), ["a", "b"])).toEqual(["1", undefined]);
  });

  test("hands back the space of deleted values", async () => {
    const store = await opened(newDisk());
    await store.write(batchOf({ big: "x".repeat(1_000_000), small: "stays" }));
    expect((await store.usage()).fileBytes).toBeGreaterThan(1_000_000);
    await store.write(batchOf({ big: undefined }));
    await store.compact();
    expect((await store.usage()).fileBytes).toBeLessThan(100_000);
    expect(await texts(store, ["small"])).toEqual(["stays"]);
  });
}
