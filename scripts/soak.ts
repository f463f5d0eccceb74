import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { messageOf } from "../src/model/errors.js";
import { plural } from "../src/model/text.js";
import { parseDuration } from "../src/model/units.js";
import { describeFailure, simulate } from "../test/simulation/simulate.js";

const USAGE = `Runs the simulator.

  npm run soak -- --seeds 10000   this many seeds, from 1 (default: 1000)
  npm run soak -- --for 10m       for this long, from a random seed
  npm run soak -- --seed 42       one seed, with its whole trace

--from SEED sets the first seed.`;

const PROGRESS_MS = 10_000;

interface Plan {
  readonly first: number;
  readonly seeds: number;
  readonly forMs: number;
  readonly trace: boolean;
}

function readPlan(): Plan {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { seeds: text, for: text, seed: text, from: text } });
  const whole = (name: keyof typeof values, otherwise: number): number => {
    const value = values[name];
    if (value === undefined) return otherwise;
    if (!/^[1-9]\d{0,14}$/.test(value)) throw new Error(`--${name} takes a whole number, from 1.`);
    return Number(value);
  };
  if (values.seed !== undefined) {
    if (Object.keys(values).length > 1) throw new Error("--seed goes with no other option.");
    return { first: whole("seed", 1), seeds: 1, forMs: Infinity, trace: true };
  }
  const timed = values.for !== undefined;
  return {
    first: whole("from", timed ? randomInt(1, 2 ** 40) : 1),
    seeds: whole("seeds", timed ? Infinity : 1000),
    forMs: values.for === undefined ? Infinity : parseDuration(values.for),
    trace: false,
  };
}

async function soak({ first, seeds, forMs, trace }: Plan): Promise<boolean> {
  const startMs = performance.now();
  const total = { seeds: 0, accepted: 0, faults: 0, failed: 0 };
  const summary = (): string =>
    `${plural(total.seeds, "seed")} from ${first} in ${Math.round((performance.now() - startMs) / 1000)} s: ` +
    `${plural(total.accepted, "message")}, ${plural(total.faults, "fault")}, ${plural(total.failed, "failed seed")}.`;
  let reportedMs = startMs;
  while (total.seeds < seeds && performance.now() - startMs < forMs) {
    const outcome = await simulate(first + total.seeds++);
    total.accepted += outcome.accepted;
    total.faults += outcome.faults;
    if (trace) console.log(outcome.trace());
    if (outcome.violations.length > 0) {
      total.failed++;
      console.log(describeFailure(outcome));
    }
    if (performance.now() - reportedMs < PROGRESS_MS) continue;
    reportedMs = performance.now();
    console.error(summary());
  }
  console.log(summary());
  return total.failed === 0;
}

let plan: Plan;
try {
  plan = readPlan();
} catch (error) {
  console.error(`${messageOf(error)}\n\n${USAGE}`);
  process.exit(2);
}
process.exitCode = (await soak(plan)) ? 0 : 1;
