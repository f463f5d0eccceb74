import { AdminService } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../../src/model/errors.js";
import { transmitQueueName } from "../../../src/model/names.js";
import { neighboursOf } from "../../../src/topology/topology.js";
import type { Dice } from "../dice.js";
import { ALL_QUEUES } from "../draw-network.js";
import { isPassing } from "../simulation.js";
import type { Simulation, Workload } from "../simulation.js";

const { purgeQueue, peekQueue, listQueues, setLinkPaused } = AdminService.method;

/** Somebody who purges queues, pauses links and looks at what is waiting. */
export const operator: Workload = async (simulation, dice) => {
  const chores = Array.from({ length: dice.pick([0, 0, 2, 5]) }, () => dice.pick([purge, pause, look]));
  await Promise.all(
    chores.map(async (chore, index) => {
      const own = dice.fork(index);
      await simulation.moment(own);
      await chore(simulation, own, own.pick(simulation.sites).node);
    }),
  );
};

async function purge(simulation: Simulation, dice: Dice, node: string): Promise<void> {
  const queue = pickQueue(simulation, dice, node);
  simulation.note(node, `An operator purges ${queue}.`);
  simulation.history.purged.add(`${queue}@${node}`);
  await simulation.ask(node, purgeQueue, { queue }).catch(shrug);
}

async function look(simulation: Simulation, dice: Dice, node: string): Promise<void> {
  const queue = pickQueue(simulation, dice, node);
  await simulation.ask(node, listQueues, {}).catch(shrug);
  await simulation.ask(node, peekQueue, { queue, count: 100 }).catch(shrug);
}

async function pause(simulation: Simulation, dice: Dice, node: string): Promise<void> {
  const peers = [...neighboursOf(simulation.topology, node).keys()];
  if (peers.length === 0) return;
  const peer = dice.pick(peers);
  const set = (paused: boolean) => simulation.ask(node, setLinkPaused, { peer, paused });
  await set(true).catch(shrug);
  await simulation.clock.sleep(dice.scale(10, 5000));
  await set(false).catch(shrug);
  // That may have failed, or a backup may have brought the pause back.
  await simulation.healed.promise;
  await simulation.insist(() => set(false));
}

function pickQueue({ topology }: Simulation, dice: Dice, node: string): string {
  const transmit = Array.from(neighboursOf(topology, node).keys(), transmitQueueName);
  return dice.pick(transmit.length > 0 && dice.chance(0.5) ? transmit : ALL_QUEUES);
}

function shrug(error: unknown): void {
  if (!isPassing(error) && !(error instanceof HopmqError && error.code === "NOT_FOUND")) throw error;
}
