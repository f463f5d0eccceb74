import fc from "fast-check";
import { until } from "../support/processes.js";
import type { Field } from "./field.js";
import type { Traffic } from "./traffic.js";

const FAULTS = ["blackhole", "blackhole up", "blackhole down", "cut", "kill"] as const;

/**
 * Strikes a busy chain `count` times, each time at a place and after a number of arrivals that the seed
 * chooses. A fault on a line lasts until both of its ends have called the link down.
 */
export async function strike(
  field: Field,
  traffic: Traffic,
  { seed, count }: { seed: number; count: number },
) {
  const { names, sites } = field;
  const blow = fc.record({ fault: fc.constantFrom(...FAULTS), place: fc.nat(1000), after: fc.nat(500) });
  for (const { fault, place, after } of fc.sample(fc.noBias(blow), { seed, numRuns: count })) {
    const moment = traffic.arrived.size + after;
    await until(() => traffic.arrived.size > moment);
    if (fault === "kill") {
      const name = names[place % names.length]!;
      await sites.kill(name);
      await sites.start(name);
      continue;
    }
    const { from, to } = sites.topology.links[place % sites.topology.links.length]!;
    const line = field.line(from);
    if (fault === "cut") await line.cut();
    else line.blackhole(fault === "blackhole" ? "both" : fault === "blackhole up" ? "up" : "down");
    await bothEndsSay(field, from, to, "down");
    await line.heal();
  }
}

export async function bothEndsSay(field: Field, from: string, to: string, state: string) {
  await until(async () => (await field.link(from, to))?.state === state);
  await until(async () => (await field.link(to, from))?.state === state);
}
