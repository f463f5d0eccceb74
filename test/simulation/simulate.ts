import { AdminService, LinkState } from "../../src/gen/hopmq/v1/admin_pb.js";
import { Dice } from "./dice.js";
import { drawNetwork } from "./draw-network.js";
import { isDrained } from "./inventory.js";
import { AUDITS, FAULTS, WORKLOADS } from "./modules.js";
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

/** Runs one seed: a storm of work and faults, then calm until all has drained, then the audits. */
export async function simulate(seed: number): Promise<Outcome> {
  const dice = new Dice(seed);
  const file = drawNetwork(dice.fork("network"));
  const simulation = new Simulation(topologyOf(file), dice.fork("world"));
  const faults = Object.entries(FAULTS).flatMap(([name, [fault, share]]) => {
    const own = dice.fork(name);
    const strikes = own.chance(share) ? own.between(1, 3) : 0;
    return Array.from({ length: strikes }, (_, strike) => () => fault(simulation, own.fork(strike)));
  });

  const play = async (): Promise<void> => {
    await Promise.all(simulation.sites.map((site) => site.start()));
    const working = new Set(Object.keys(WORKLOADS));
    for (const [name, workload] of Object.entries(WORKLOADS)) {
      simulation.spawn(workload(simulation, dice.fork(name)).finally(() => working.delete(name)));
    }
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
    accepted: history.sends.filter(({ answer }) => answer?.id).length,
    faults: faults.length,
    trace: () => [JSON.stringify(file), ...lines.map(formatLine), `Frames: ${wiretap.digest}`].join("\n"),
  };
}

export function describeFailure({ seed, violations }: Outcome): string {
  const shown = violations.slice(0, 5).map(({ kind, text }) => `  ${kind}: ${text}`);
  return [`Seed ${seed} fails. Replay it with: npm run soak -- --seed ${seed}`, ...shown].join("\n");
}

async function converge(simulation: Simulation, working: ReadonlySet<string>): Promise<void> {
  let obstacle: string | undefined;
  await simulation.within(CONVERGENCE_MS, async () => {
    obstacle =
      undrained(simulation, working) ?? (await unlinked(simulation)) ?? undrained(simulation, working);
    if (obstacle?.includes("link")) await simulation.clock.sleep(1000);
    return obstacle === undefined;
  });
  if (obstacle) simulation.violation("stuck", obstacle);
}

function undrained({ sites }: Simulation, working: ReadonlySet<string>): string | undefined {
  if (working.size > 0) return `The workload "${[...working].join()}" has not finished.`;
  const site = sites.find(({ disk }) => !isDrained(disk.contents));
  return site && `${site.host} still holds ${[...site.disk.contents.keys()].join(" ")}`;
}

async function unlinked(simulation: Simulation): Promise<string | undefined> {
  for (const { host } of simulation.sites) {
    const { links } = await simulation.insist(() => simulation.ask(host, AdminService.method.listLinks, {}));
    const link = links.find(({ state, reason }) => state !== LinkState.UP || reason !== "");
    if (link) return `The link from ${host} to ${link.peer} is ${LinkState[link.state]}. ${link.reason}`;
  }
  return undefined;
}
