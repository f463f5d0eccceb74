import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, formatSize, GiB, MiB, parseDuration, parseSize } from "../../src/model/units.js";

test("durations are read", () => {
  expect(["0", "500ms", "1.5s", "10m", "1h30m", "1h 30m", " 7d "].map(parseDuration)).toEqual([
    0, 500, 1500, 600_000, 5_400_000, 5_400_000, 604_800_000,
  ]);
});

test.each(["", "10", "-1s", "1,5s", "1w", "1M", "s", "1s!", "999999999999999d"])(
  "%j is not a duration",
  (text) => {
    expect(() => parseDuration(text)).toThrow("not a duration");
  },
);

test("sizes are read", () => {
  expect(["512", "512KiB", "20MB", "5 GiB", "1.5kb"].map(parseSize)).toEqual([
    512,
    524_288,
    20e6,
    5 * GiB,
    1500,
  ]);
});

test.each(["", "-1", "5G", "1,000", "GiB", "9999999TiB"])("%j is not a size", (text) => {
  expect(() => parseSize(text)).toThrow("not a size");
});

test("amounts are shown briefly", () => {
  expect([850, 12_000, 200_000, 3_601_000].map(formatDuration)).toEqual(["850ms", "12s", "3m20s", "1h"]);
  expect([0, 1023, 1536, 200 * MiB].map(formatSize)).toEqual(["0 B", "1023 B", "1.5 KiB", "200 MiB"]);
});

test("what is shown can be typed back, and is close", () => {
  fc.assert(
    fc.property(fc.nat(), (amount) => {
      expect(Math.abs(parseSize(formatSize(amount)) - amount)).toBeLessThanOrEqual(amount * 0.05);
      expect(amount - parseDuration(formatDuration(amount))).toBeLessThanOrEqual(Math.max(999, amount / 24));
    }),
    { seed: 1, numRuns: 500 },
  );
});
