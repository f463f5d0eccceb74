import { expect, test, vi } from "vitest";
import { CounterSchema } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { Scope } from "../../src/model/scope.js";
import { BlockCache } from "../../src/store/block-cache.js";
import { Committer } from "../../src/store/committer.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { decodeRecord, encodeRecord } from "../../src/store/record.js";
import { steppedClock } from "../support/stepped-clock.js";

const SYNC_MS = 10;
const VALUE = Uint8Array.of(1);

async function setUp() {
  const clock = steppedClock();
  const disk = new MemoryDisk(clock);
  disk.syncLatencyMs = () => SYNC_MS;
  const store = await disk.open();
  const scope = new Scope(clock);
  const committer = new Committer(store, scope);
  const answered: string[] = [];
  const put = (key: string) => {
    committer.putBytes(key, VALUE);
    committer.afterCommit(() => answered.push(key));
  };
  return { clock, disk, scope, committer, put, answered, write: vi.spyOn(store, "write") };
}

test("nobody is answered before the sync, and all who come meanwhile share the next", async () => {
  const { clock, put, answered, write } = await setUp();
  for (const key of ["a", "b", "c"]) {
    put(key);
    await clock.pass(1);
  }
  expect(answered).toEqual([]);
  await clock.pass(SYNC_MS);
  expect(answered).toEqual(["a"]);
  await clock.pass(SYNC_MS);
  expect(answered).toEqual(["a", "b", "c"]);
  expect(write.mock.calls.map(([batch]) => [...batch.keys()])).toEqual([["a"], ["b", "c"]]);
});

test.each([true, false])(
  "a failed write ends the run, and answers nobody (it landed: %s)",
  async (landed) => {
    const { clock, disk, scope, put, answered, write } = await setUp();
    disk.failNextWrite(landed);
    put("a");
    await clock.pass(1);
    put("b");
    await clock.pass(1000);
    expect(scope.ended).toMatchObject({ code: "STORE_FAILED" });
    expect(answered).toEqual([]);
    expect(write).toHaveBeenCalledOnce();
  },
);

test("a record with any bit flipped, cut short, or under another key is damaged", () => {
  const value = encodeRecord("c/1", CounterSchema, { value: 300n });
  expect(decodeRecord("c/1", CounterSchema, value)?.value).toBe(300n);
  expect(decodeRecord("c/2", CounterSchema, value)).toBeUndefined();
  for (const offset of value.keys()) {
    expect(decodeRecord("c/1", CounterSchema, value.subarray(0, offset))).toBeUndefined();
    for (let bit = 0; bit < 8; bit++) {
      const flipped = Uint8Array.from(value, (byte, at) => (at === offset ? byte ^ (1 << bit) : byte));
      expect(decodeRecord("c/1", CounterSchema, flipped)).toBeUndefined();
    }
  }
});

test("a small block in the cache does not keep alive the frame that it came in", async () => {
  const cache = new BlockCache((await setUp()).committer);
  cache.add(1, new Uint8Array(1_000_000).subarray(500, 600));
  expect(cache.get({ block: 1 }, [], () => {})?.buffer.byteLength).toBe(100);
});
