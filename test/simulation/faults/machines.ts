import { PREFIX } from "../../../src/store/keys.js";
import type { Site } from "../../../src/testing/site.js";
import type { LinkSettings } from "../../../src/topology/topology.js";
import type { Dice } from "../dice.js";
import type { Fault, Simulation } from "../simulation.js";

const YEAR_MS = 365 * 86_400_000;

export type Ending = "is killed" | "loses power" | "is stopped";

export const crash = endingIn("is killed");
export const powerLoss = endingIn("loses power");
export const cleanStop = endingIn("is stopped");

/** A report is owed only from one commit to the next, which a crash at a random moment seldom falls between. */
export const crashOwingReports: Fault = async (simulation, dice) => {
  const { history, clock, sites } = simulation;
  const site = dice.leaning(sites);
  const untilMs = clock.now() + simulation.stormMs;
  await simulation.moment(dice);
  while (history.timings.sends.length > 0 && clock.now() < untilMs) {
    await duringWrite(simulation, dice, site);
    if ([...site.disk.contents.keys()].some((key) => key.startsWith(PREFIX.report)))
      return takeDown(simulation, dice, site, "is killed");
  }
};

export const clockStep: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  const site = dice.pick(simulation.sites);
  site.skewMs = dice.pick([-1, 1]) * dice.scale(1000, 100 * YEAR_MS);
  simulation.note(site.host, `The clock is now ${site.skewMs} ms ahead.`);
};

/**
 * A link of a cycle fails, so it is given a high cost, and the nodes restart with that one by one. Meanwhile
 * routes disagree. When the link returns, what waited for it arrives after later messages.
 */
export const reroute: Fault = async (simulation, dice) => {
  const { topology, sites, history, network, clock } = simulation;
  const pairOf = ({ from, to }: LinkSettings): string => [from, to].sort().join();
  if (new Set(topology.links.map(pairOf)).size < sites.length || history.rerouted) return;
  history.rerouted = true;
  const failed = dice.leaning(topology.links);
  const links = topology.links.map((link) =>
    pairOf(link) === pairOf(failed) ? { ...link, cost: 25 } : link,
  );
  await simulation.moment(dice);
  simulation.note(failed.from, `The line to ${failed.to} fails, and routes will avoid it.`);
  network.blackhole(failed.from, failed.to, { oneWay: dice.chance(0.5) });
  const update = async (site: Site): Promise<void> => {
    await clock.sleep(dice.scale(100, 3000));
    while (simulation.down.has(site)) await clock.sleep(100);
    await takeDown(simulation, dice, site, "is stopped", () => (site.topology = { ...topology, links }));
  };
  await Promise.all(sites.map(update));
  await clock.sleep(dice.scale(100, 5000));
  network.heal(failed.from, failed.to);
};

/** Ends a node, does `meanwhile`, and starts it again. A site that is down already is left alone. */
export async function takeDown(
  simulation: Simulation,
  dice: Dice,
  site: Site,
  ending: Ending,
  meanwhile = (): void => {},
): Promise<void> {
  if (simulation.down.has(site)) return;
  simulation.down.add(site);
  simulation.note(site.host, `The node ${ending}.`);
  if (ending === "is stopped") await site.stop();
  else site.crash({ silently: ending === "loses power", landed: dice.chance(0.5) });
  simulation.remains.push({ node: site.node, contents: site.disk.snapshot() });
  meanwhile();
  await simulation.clock.sleep(dice.scale(1, 5000));
  if (dice.chance(0.15)) {
    site.start().catch(() => {});
    await simulation.clock.sleep(dice.scale(1, 200));
    simulation.note(site.host, "The node is killed as it starts.");
    site.crash({ silently: false, landed: dice.chance(0.5) });
  }
  await simulation.insist(() => site.start());
  simulation.down.delete(site);
}

function endingIn(ending: Ending): Fault {
  return async (simulation, dice) => {
    await simulation.moment(dice);
    const site = dice.pick(simulation.sites);
    if (dice.chance(0.6)) await duringWrite(simulation, dice, site);
    await takeDown(simulation, dice, site, ending);
  };
}

/** Waits until a write is under way, or has only just ended. It gives up on a site that is idle. */
function duringWrite({ clock, onNextWrite }: Simulation, dice: Dice, site: Site): Promise<void> {
  return new Promise((resolve) => {
    onNextWrite.set(site, (syncMs) => clock.after(1.3 * syncMs * dice.random(), resolve));
    clock.after(2000, resolve);
  });
}
