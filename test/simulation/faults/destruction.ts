import { PREFIX } from "../../../src/store/keys.js";
import { KEPT_QUEUE } from "../consignments.js";
import type { Fault } from "../simulation.js";
import { replaceDisk } from "./disks.js";

const LOOK_MS = 20;

/**
 * A node that holds messages of the `kept` workload for others can pass nothing on for a while, and then its disk is
 * wiped or put back to a backup. Chance alone would seldom hit the only copy.
 */
export const destruction: Fault = async (simulation, dice) => {
  const { sites, clock, network, history, stormMs } = simulation;
  const { nodes, accepted } = history.consignments;
  if (nodes.length === 0) return;
  await simulation.moment(dice);
  const isOurs = (key: string) =>
    key.startsWith(PREFIX.lane) && (key.includes(`${KEPT_QUEUE}@`) || key.includes("*@"));
  const holder = () =>
    sites.find(
      ({ node, disk }) =>
        !accepted.some(({ origin }) => origin === node) && [...disk.contents.keys()].some(isOurs),
    );
  while (clock.now() < stormMs && !(accepted.length > 0 && holder())) await clock.sleep(LOOK_MS);
  const site = holder();
  if (!site) return;
  const backup = dice.chance(0.3) ? site.disk.snapshot() : undefined;
  const backupAtMs = backup && clock.now();
  const peers = nodes.filter((node) => node !== site.node);
  simulation.note(site.host, "The node can pass nothing on.");
  for (const host of [site.host, ...peers]) history.harmed.add(host);
  for (const peer of peers) network.blackhole(site.host, peer);
  await clock.sleep(dice.scale(200, 10_000));
  await replaceDisk(simulation, dice, site, backup ?? new Map(), backupAtMs);
  for (const peer of peers) network.heal(site.host, peer);
};
