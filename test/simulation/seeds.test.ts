import { expect, test } from "vitest";
import { describeFailure, simulate } from "./simulate.js";

const SEEDS = 250;
const SEEDS_PER_TEST = 25;

const firsts = Array.from({ length: SEEDS / SEEDS_PER_TEST }, (_, index) => 1 + index * SEEDS_PER_TEST);

test.each(firsts)(`${SEEDS_PER_TEST} seeds from %i keep every promise`, async (first) => {
  let accepted = 0;
  for (let seed = first; seed < first + SEEDS_PER_TEST; seed++) {
    const outcome = await simulate(seed);
    if (outcome.violations.length > 0) expect.fail(describeFailure(outcome));
    accepted += outcome.accepted;
  }
  // A network that refused everything would break no promise.
  expect(accepted).toBeGreaterThan(20 * SEEDS_PER_TEST);
});

test("no record of a latest publication stays when another entry moves into its place", async () => {
  expect((await simulate(46_271)).violations).toEqual([]);
});

test("the last round waits for a watch whose node reopens its store while the others are asked", async () => {
  expect((await simulate(8161)).violations).toEqual([]);
});

test("a far leaf forgets the record of a leaf that was wiped with their hub", async () => {
  expect((await simulate(21_561)).violations).toEqual([]);
});

test("a strict queue waits for an earlier run when the notice of a dead letter has to be sent again", async () => {
  expect((await simulate(8570)).violations).toEqual([]);
});

test("a link that comes up just after it has failed over does not make that hasty", async () => {
  expect((await simulate(21_156)).violations).toEqual([]);
});

test("a seed replays exactly, to the time and the bytes of every frame", async () => {
  const traces = new Set<string>();
  for (let seed = 1; seed <= 10; seed++) {
    const trace = (await simulate(seed)).trace();
    expect((await simulate(seed)).trace()).toBe(trace);
    traces.add(trace);
  }
  expect(traces.size).toBe(10);
});
