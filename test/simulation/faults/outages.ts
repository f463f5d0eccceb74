import { AdminService } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { transmitQueueName } from "../../../src/model/names.js";
import { linkName } from "../../../src/routing/graph.js";
import { hasAlternative } from "../../../src/routing/has-alternative.js";
import { routingTable } from "../../../src/routing/routing-table.js";
import type { LinkSettings } from "../../../src/topology/topology.js";
import type { Dice } from "../dice.js";
import type { Fault, Simulation } from "../simulation.js";

/** Beyond the other faults, and the longest hold-down that they can cause. */
const PATIENCE_MS = 240_000;

/** Two at once could each wait for the other to end. */
const withLongOutage = new WeakSet<Simulation>();

/** A line that routes can go round comes and goes, sometimes too fast to carry anything. */
export const flapping: Fault = async (simulation, dice) => {
  const { network, clock, history } = simulation;
  const link = pickRedundant(simulation, dice);
  if (!link) return;
  const { from, to } = link;
  const [longestDownMs, longestUpMs] = [dice.scale(20, 5000), dice.scale(50, 5000)];
  await simulation.moment(dice);
  history.harmed.add(from).add(to);
  for (let flaps = dice.between(3, 10); flaps > 0; flaps--) {
    simulation.note(from, `The line to ${to} flaps.`);
    network.cut(from, to);
    await clock.sleep(dice.scale(1, longestDownMs));
    network.heal(from, to);
    await clock.sleep(dice.scale(longestUpMs / 4, longestUpMs));
  }
};

/** A line that every route can go round stays dead until, after the storm, nothing waits for it at either end. */
export const longOutage: Fault = async (simulation, dice) => {
  const { network, clock, history, topology, sites } = simulation;
  const link = pickRedundant(simulation, dice);
  if (!link || withLongOutage.has(simulation)) return;
  const { from, to } = link;
  const down = new Set([linkName(from, to)]);
  const routes = sites.flatMap(({ node }) => [...routingTable(topology, node, down).values()]);
  if (routes.some(({ cutOff }) => cutOff)) return;
  withLongOutage.add(simulation);
  await simulation.moment(dice);
  simulation.note(from, `The line to ${to} is dead for a long time.`);
  history.harmed.add(from).add(to);
  const [isCut, oneWay] = [dice.chance(0.5), dice.chance(0.5)];
  const harm = () => (isCut ? network.cut(from, to) : network.blackhole(from, to, { oneWay }));
  harm();

  await clock.sleep(simulation.stormMs - clock.now());
  const isLeft = async () => {
    // The end of another fault may have healed it.
    harm();
    return (await depthFor(simulation, from, to)) + (await depthFor(simulation, to, from)) === 0;
  };
  if (!(await simulation.within(PATIENCE_MS, isLeft)))
    simulation.violation("stuck", `Messages still wait for the dead line between ${from} and ${to}.`);
  simulation.note(from, `The line to ${to} heals.`);
  network.heal(from, to);
};

function pickRedundant({ topology }: Simulation, dice: Dice): LinkSettings | undefined {
  const links = topology.links.filter(
    ({ from, to, failoverAfterMs }) => failoverAfterMs < 10_000 && hasAlternative(topology, from, to),
  );
  return links.length > 0 ? dice.leaning(links) : undefined;
}

async function depthFor(simulation: Simulation, node: string, peer: string): Promise<number> {
  const request = { queue: transmitQueueName(peer) };
  const { summary } = await simulation.insist(() =>
    simulation.ask(node, AdminService.method.getQueue, request),
  );
  return Number(summary?.depth);
}
