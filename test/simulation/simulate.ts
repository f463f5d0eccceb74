import { startSites } from "./auto-routing.js";
import { judgeVerdict } from "./audits/confirmed.js";
import { partLeftBehind } from "./audits/large.js";
import { withKeptQueues } from "./consignments.js";
import { Dice } from "./dice.js";
import { drawNetwork } from "./draw-network.js";
import { noteReload } from "./faults/reloads.js";
import { AUDITS, FAULTS, MIXES, WORKLOADS } from "./modules.js";
import { Simulation } from "./simulation.js";
import type { Violation } from "./simulation.js";
import { formatLine, topologyOf } from "./world.js";

export interface Outcome {
  readonly seed: number;
  readonly violations: readonly Violation[];
  readonly accepted: number;
  readonly faults: number;
  /** The topology, each fault and each line of every log, and a checksum of all frames. */
  trace(): string;
}

/** How long a healed network has to drain, in simulated time. */
const CONVERGENCE_MS = 300_000;
const LIMIT_MS = 3_600_000;

/** The share of seeds that have no fault at all, where the audits can ask the most. */
const CALM = 0.08;

/** Runs one seed: a storm of work and faults, then calm until all has drained, then the audits. */
export async function simulate(seed: number): Promise<Outcome> {
  const dice = new Dice(seed);
  const { file: drawn, routing } = drawNetwork(dice.fork("network"));
  const file = mixOf(seed).includes("kept") ? withKeptQueues(drawn, dice.fork("keeping")) : drawn;
  const simulation = new Simulation(topologyOf(file), routing, dice.fork("world"));
  simulation.onLine = (line) => {
    judgeVerdict(simulation, line);
    noteReload(simulation, line);
  };
  const calm = dice.chance(CALM);
  const faults = Object.entries(FAULTS).flatMap(([name, [fault, share]]) => {
    const own = dice.fork(name);
    const strikes = !calm && own.chance(share) ? own.between(1, 3) : 0;
    return Array.from({ length: strikes }, (_, strike) => () => fault(simulation, own.fork(strike)));
  });
  simulation.history.faults = faults.length;

  const play = async (): Promise<void> => {
    await startSites(simulation, dice.fork("files"));
    const working = mixOf(seed).map((name) => WORKLOADS[name](simulation, dice.fork(name)));
    for (const work of working) simulation.spawn(work);
    await Promise.all([simulation.clock.sleep(simulation.stormMs), ...faults.map((strike) => strike())]);
    simulation.note("all", "Every fault is over.");
    simulation.healed.resolve();
    await converge(simulation, working);
    await Promise.all(simulation.sites.map((site) => site.stop()));
    for (const audit of AUDITS) await audit(simulation);
  };
  await simulation.clock.run(play(), LIMIT_MS).catch((error: unknown) => simulation.threw(error));

  const { violations, history, lines, wiretap } = simulation;
  return {
    seed,
    violations,
    accepted: history.postings.filter(({ answer }) => answer?.id).length,
    faults: faults.length,
    trace: () => [JSON.stringify(file), ...lines.map(formatLine), `Frames: ${wiretap.digest}`].join("\n"),
  };
}

/** The workloads of a seed. The mixes take turns. */
export function mixOf(seed: number): (typeof MIXES)[number] {
  return MIXES[seed % MIXES.length]!;
}

export function describeFailure({ seed, violations }: Outcome): string {
  const shown = violations.slice(0, 5).map(({ kind, text }) => `  ${kind}: ${text}`);
  return [`Seed ${seed} fails. Replay it with: npm run soak -- --seed ${seed}`, ...shown].join("\n");
}

async function converge(simulation: Simulation, working: readonly Promise<void>[]): Promise<void> {
  const { clock, undrained, unlinked, unswept } = simulation;
  const settled = Promise.allSettled(working).then(() =>
    simulation.waitOut(undrained, unlinked, unswept, undrained, () => partLeftBehind(simulation)),
  );
  if (await Promise.race([settled.then(() => true), clock.sleep(CONVERGENCE_MS)])) return;
  simulation.violation("stuck", simulation.obstacle ?? "A workload has not finished.");
}
