import fc from "fast-check";
import { expect, test } from "vitest";
import { silentLog } from "../../src/model/log.js";
import { Scope } from "../../src/model/scope.js";
import { Ledger } from "../../src/queues/ledger/ledger.js";
import { Committer } from "../../src/store/committer.js";
import { DamageLog } from "../../src/store/damage-log.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import { SimulatedClock } from "../simulation/clock.js";

const FLOW = { origin: "s1", run: "a", node: "hq", queue: "sales", priority: 4 };

/** Each differs from the first in one thing. */
const FLOWS = [
  FLOW,
  { ...FLOW, origin: "s2" },
  { ...FLOW, run: "b" },
  { ...FLOW, queue: "audit" },
  { ...FLOW, priority: 5 },
];

const step = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      flow: fc.nat(FLOWS.length - 1),
      start: fc.integer({ min: 1, max: 30 }),
      count: fc.integer({ min: 1, max: 8 }),
    }),
  },
  { weight: 2, arbitrary: fc.constantFrom("commit" as const, "power cut" as const) },
);

test("in any order and through any power cut, a number is new exactly when no commit has had it", async () => {
  const property = fc.asyncProperty(fc.array(step, { maxLength: 80, size: "max" }), (steps) => {
    const clock = new SimulatedClock();
    const disk = new MemoryDisk(clock);
    const open = async () => {
      const scope = new Scope(clock);
      const committer = new Committer(await disk.open(), scope);
      return {
        scope,
        committer,
        ledger: new Ledger(committer, new DamageLog(committer, clock, silentLog, [])),
      };
    };
    const play = async () => {
      let run = await open();
      let committed = new Set<string>();
      let seen = new Set<string>();
      for (const next of steps) {
        if (next === "commit") {
          await run.committer.committed();
          committed = new Set(seen);
        } else if (next === "power cut") {
          run.scope.end("power cut");
          disk.powerOff(false);
          run = await open();
          seen = new Set(committed);
        } else {
          const { start, count } = next;
          const flow = FLOWS[next.flow]!;
          await new Promise<void>((resolve) => run.ledger.ready([flow], resolve) && resolve());
          const fresh = run.ledger.takeIn(flow, { start, end: start + count });
          const offsets = Array.from({ length: count }, (_, offset) => offset);
          const expected = offsets.filter((offset) => !seen.has(`${next.flow} ${start + offset}`));
          expect([fresh.size, offsets.filter((offset) => fresh.has(offset))]).toEqual([
            expected.length,
            expected,
          ]);
          for (const offset of offsets) seen.add(`${next.flow} ${start + offset}`);
        }
      }
    };
    return clock.run(play(), 1000);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
