import { PREFIX } from "../../../src/store/keys.js";
import type { Contents } from "../../../src/store/memory-disk.js";
import type { Site } from "../../../src/testing/site.js";
import { widened } from "../auto-routing.js";
import type { Dice } from "../dice.js";
import { inventoryOf } from "../inventory.js";
import type { Fault, Simulation } from "../simulation.js";
import { takeDown } from "./machines.js";

const ROOMY_BYTES = 2 ** 40;

export const failedWrite: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  const site = dice.pick(simulation.sites);
  const landed = dice.chance(0.5);
  simulation.note(site.host, `The next write will fail, and ${landed ? "land all the same" : "not land"}.`);
  site.disk.failNextWrite(landed);
};

/** Something else fills the disk, to the last byte or nearly. */
export const fullDisk: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  const { host, disk } = dice.pick(simulation.sites);
  const usedBytes = [...disk.contents].reduce((sum, [key, value]) => sum + key.length + value.length, 0);
  disk.capacityBytes = usedBytes + dice.scale(1, 100_000) - 1;
  simulation.note(host, `The disk has room for ${disk.capacityBytes - usedBytes} more bytes.`);
  await simulation.clock.sleep(dice.scale(100, 10_000));
  simulation.note(host, "The disk has room again.");
  disk.capacityBytes = ROOMY_BYTES;
};

export const wipe: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  await replaceDisk(simulation, dice, dice.pick(simulation.sites), new Map(), undefined);
};

export const restore: Fault = async (simulation, dice) => {
  await simulation.moment(dice);
  await goBack(simulation, dice, dice.pick(simulation.sites));
};

/** Wipes or restores a node that has made a subscription, which chance alone would seldom hit. */
export const forgetfulSubscriber: Fault = async (simulation, dice) => {
  const subscribers = () =>
    simulation.sites.filter(({ disk }) =>
      [...disk.contents.keys()].some((key) => key.startsWith(PREFIX.binding)),
    );
  if (!(await simulation.within(simulation.stormMs, () => subscribers().length > 0))) return;
  const site = dice.pick(subscribers());
  if (dice.chance(0.5)) return goBack(simulation, dice, site);
  await simulation.clock.sleep(dice.scale(50, 10_000));
  await replaceDisk(simulation, dice, site, new Map(), undefined);
};

async function goBack(simulation: Simulation, dice: Dice, site: Site): Promise<void> {
  const [backup, backupAtMs] = [site.disk.snapshot(), simulation.clock.now()];
  simulation.note(site.host, "A backup is taken.");
  simulation.remains.push({ node: site.node, contents: backup });
  await simulation.clock.sleep(dice.scale(10, 10_000));
  await replaceDisk(simulation, dice, site, backup, backupAtMs);
}

export function replaceDisk(
  simulation: Simulation,
  dice: Dice,
  site: Site,
  contents: Contents,
  backupAtMs: number | undefined,
): Promise<void> {
  const inventory = ({ node, disk }: Site) => inventoryOf(node, disk.contents);
  return takeDown(simulation, dice, site, dice.pick(["is killed", "loses power", "is stopped"]), () => {
    simulation.note(site.host, `The disk is ${backupAtMs === undefined ? "wiped" : "restored"}.`);
    const before = inventory(site);
    site.disk.restore(contents);
    // With only its own file, a wiped node would refuse sends until it had learned, which the audits do not excuse.
    if (backupAtMs === undefined) site.topology = widened(site.topology, simulation.topology);
    simulation.history.replacements.push({
      node: site.node,
      atMs: simulation.clock.now(),
      backupAtMs,
      before,
      after: inventory(site),
      elsewhere: simulation.sites.filter((other) => other !== site).map(inventory),
    });
  });
}
