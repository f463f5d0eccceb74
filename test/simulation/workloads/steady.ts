import { STEADY_QUEUE } from "../draw-network.js";
import type { Workload } from "../simulation.js";
import { consume } from "./consumers.js";
import { send } from "./messages.js";

const MOST_MESSAGES = 40;

/**
 * A steady stream across a network that has a cycle, to a strict queue, and faster once routes may change. Bursts
 * alone would seldom be on both routes at once.
 */
export const steady: Workload = async (simulation, dice) => {
  const { topology, sites, clock, history, stormMs } = simulation;
  const [first, last] = [sites[0], sites.at(-1)];
  if (!first || !last || !topology.nodes.get(first.node)?.queues.has(STEADY_QUEUE)) return;
  const place = { node: first.node, queue: STEADY_QUEUE };
  simulation.spawn(consume(simulation, dice.fork("consumer"), place, true));
  const plan = { ...place, sender: "steady", origin: last.node, patient: true, priority: 4 };
  const { client } = await simulation.launch(plan.origin, dice, { name: plan.sender, timeout: Infinity });
  const answers: Promise<void>[] = [];
  while (answers.length < MOST_MESSAGES) {
    answers.push(send(simulation, client, { ...plan, bytes: dice.scale(1, 300) }));
    await clock.sleep(dice.random() * (history.rerouted || history.harmed.size > 0 ? 600 : stormMs / 5));
  }
  await Promise.all(answers);
  await client.close();
};
