import fc from "fast-check";
import { expect, test } from "vitest";
import { Ranges } from "../../src/model/ranges.js";

const between = (start, end) =>
  Array.from({ length: Math.max(0, end - start) }, (_, offset) => start + offset);
const members = (ranges) => [...ranges].flatMap(({ start, end }) => between(start, end));

test("ranges behave as a plain set of numbers does", () => {
  const steps = fc.array(
    fc.tuple(fc.constantFrom("add", "add", "delete", "take"), fc.nat(40), fc.integer({ min: -1, max: 8 })),
    { maxLength: 30 },
  );
  fc.assert(
    fc.property(steps, (script) => {
      const ranges = new Ranges();
      const set = new Set<number>();
      const sorted = () => [...set].sort((a, b) => a - b);
      for (const [action, start, length] of script) {
        const end = start + length;
        expect(members(ranges.within(start, end))).toEqual(between(start, end).filter((n) => set.has(n)));
        expect(ranges.firstFrom(start)).toBe(sorted().find((n) => n >= start));
        expect(ranges.has(start)).toBe(set.has(start));
        if (action === "take") {
          const lowest = sorted().slice(0, Math.max(0, length));
          expect(members(ranges.take(length))).toEqual(lowest);
          for (const n of lowest) set.delete(n);
        } else {
          ranges[action](start, end);
          for (const n of between(start, end)) set[action](n);
        }
        expect(members(ranges)).toEqual(sorted());
        expect([ranges.size, ranges.pieces]).toEqual([
          set.size,
          sorted().filter((n) => !set.has(n - 1)).length,
        ]);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("ranges are shown as people count", () => {
  expect(
    String(
      new Ranges([
        { start: 9, end: 10 },
        { start: 1, end: 6 },
      ]),
    ),
  ).toBe("1-5, 9");
});
