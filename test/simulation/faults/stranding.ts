import { PREFIX } from "../../../src/store/keys.js";
import { STEADY_QUEUE } from "../draw-network.js";
import type { Fault } from "../simulation.js";
import { takeDown } from "./machines.js";

const LOOK_MS = 10;

/**
 * A node on the way of the steady stream takes some of it, can pass nothing on, and is killed, so that the rest
 * overtakes by another route. The origin may restart meanwhile. Chance alone would seldom bring that about.
 */
export const stranding: Fault = async (simulation, dice) => {
  const { sites, clock, topology, stormMs } = simulation;
  const [destination, origin] = [sites[0], sites.at(-1)];
  if (!destination || !origin || !topology.nodes.get(destination.node)?.queues.has(STEADY_QUEUE)) return;
  const lane = `${PREFIX.lane}${STEADY_QUEUE}@${destination.node}/4`;
  const holder = () => sites.slice(1, -1).find(({ disk }) => disk.contents.has(lane));
  while (clock.now() < stormMs && !holder()) await clock.sleep(LOOK_MS);
  const site = holder();
  if (!site) return;
  const peers = sites.filter((other) => other !== site && other !== origin).map(({ host }) => host);
  simulation.note(site.host, "The node can pass nothing on.");
  simulation.history.harmed.add(site.host);
  for (const peer of peers) {
    simulation.history.harmed.add(peer);
    simulation.network.blackhole(site.host, peer);
  }
  await clock.sleep(dice.between(200, 1500));
  await Promise.all([
    takeDown(simulation, dice, site, "is killed"),
    dice.chance(0.5) && takeDown(simulation, dice, origin, "is stopped"),
  ]);
  await clock.sleep(dice.scale(500, 8000));
  for (const peer of peers) simulation.network.heal(site.host, peer);
};
