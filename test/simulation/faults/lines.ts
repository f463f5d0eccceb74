import type { Dice } from "../dice.js";
import type { Fault, Simulation } from "../simulation.js";

export const cut: Fault = (simulation, dice) =>
  harmLine(simulation, dice, "is cut", (a, b) => simulation.network.cut(a, b));

export const blackHole: Fault = (simulation, dice) => {
  const oneWay = dice.chance(0.7);
  return harmLine(simulation, dice, `is a black hole${oneWay ? ", this way only" : ""}`, (from, to) =>
    simulation.network.blackhole(from, to, { oneWay }),
  );
};

export const slowLine: Fault = async (simulation, dice) => {
  const { network, topology, clock } = simulation;
  if (topology.links.length === 0) return;
  await simulation.moment(dice);
  const { from, to } = dice.pick(topology.links);
  const shape = { delayMs: dice.scale(20, 2000), bytesPerSecond: dice.scale(2000, 200_000) };
  simulation.note(from, `The line to ${to} slows to ${JSON.stringify(shape)}.`);
  network.shape(from, to, shape);
  await clock.sleep(dice.scale(100, 20_000));
  network.shape(from, to, { delayMs: dice.scale(1, 80) });
};

/** Mostly a link, and sometimes the line between an application and its node. */
async function harmLine(
  simulation: Simulation,
  dice: Dice,
  harmed: string,
  harm: (from: string, to: string) => void,
): Promise<void> {
  await simulation.moment(dice);
  const links = simulation.topology.links.map(({ from, to }) => [from, to]);
  const local = simulation.applications.map(({ host, node }) => [host, node]);
  const lines = links.length > 0 && dice.chance(0.75) ? links : local;
  if (lines.length === 0) return;
  const ends = dice.pick(lines);
  const [from = "", to = ""] = dice.chance(0.5) ? ends : ends.toReversed();
  simulation.note(from, `The line to ${to} ${harmed}.`);
  simulation.history.harmed.add(from).add(to);
  harm(from, to);
  await simulation.clock.sleep(dice.scale(5, 20_000));
  simulation.note(from, `The line to ${to} heals.`);
  simulation.network.heal(from, to);
}
