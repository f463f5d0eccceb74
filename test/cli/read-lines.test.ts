import fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../../src/cli/read-lines.js";
import { MAX_INLINE_BYTES } from "../../src/model/limits.js";

async function linesOf(chunks: Iterable<Buffer>) {
  const input = (async function* () {
    yield* chunks;
  })();
  const lines: Buffer[] = [];
  for await (const batch of readLines(input)) lines.push(...batch);
  return lines;
}

function* cut(bytes: Buffer, size: number) {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
}

const SAVED_AS = {
  plain: (text: string) => Buffer.from(text),
  marked: (text: string) => Buffer.from(`\ufeff${text}`),
  littleEndian: (text: string) => Buffer.from(`\ufeff${text}`, "utf16le"),
  bigEndian: (text: string) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
};

test("lines come out the same however the file was saved and however it is cut into chunks", async () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "\t", "é", "茶", "😀", "\u0a0d") });
  const property = fc.asyncProperty(
    fc.array(line),
    fc.constantFrom("\n", "\r\n"),
    fc.boolean(),
    fc.constantFrom(...Object.values(SAVED_AS)),
    fc.integer({ min: 1, max: 40 }),
    async (lines, ending, ended, save, size) => {
      const text = lines.join(ending) + (lines.at(-1) === "" || (ended && lines.length > 0) ? ending : "");
      expect((await linesOf(cut(save(text), size))).map(String)).toEqual(lines);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("bytes that are not text pass unchanged", async () => {
  const lines = await linesOf([Buffer.of(0xff, 0x00, 0x0d, 0xe9, 0x0a, 0xfe)]);
  expect(lines).toEqual([Buffer.of(0xff, 0x00, 0x0d, 0xe9), Buffer.of(0xfe)]);
});

test("the longest line passes, and an endless one is refused by its number", async () => {
  const [longest] = await linesOf([Buffer.alloc(MAX_INLINE_BYTES), Buffer.from("\r"), Buffer.from("\n")]);
  expect(longest?.length).toBe(MAX_INLINE_BYTES);
  function* endless() {
    yield Buffer.from("one\ntwo\n");
    for (;;) yield Buffer.alloc(1 << 20);
  }
  await expect(linesOf(endless())).rejects.toThrow(/^Line 3 is longer than the 16 MiB/);
});

test("UTF-32 and broken UTF-16 are refused rather than misread", async () => {
  await expect(linesOf([Buffer.of(0xff, 0xfe, 0, 0, 0x61, 0, 0, 0)])).rejects.toThrow(/UTF-32/);
  await expect(linesOf([Buffer.of(0xff, 0xfe, 0x61, 0, 0x62)])).rejects.toThrow(/UTF-16/);
});
