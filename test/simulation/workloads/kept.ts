import { ConfirmationService } from "../../../src/gen/hopmq/v1/confirmation_pb.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { unaccounted } from "../audits/confirmed.js";
import { bodyOf } from "../bodies.js";
import { KEPT_QUEUE, UNKEPT_QUEUE } from "../consignments.js";
import type { Dice } from "../dice.js";
import type { Simulation, Workload } from "../simulation.js";

const RECONCILE_MS = 10_000;

/**
 * Senders to queues with and without keep_at_origin, alone and several at once. What is kept has to arrive with nobody
 * asking. Only then does an operator reconcile, until the rest is accounted for too.
 */
export const kept: Workload = async (simulation, dice) => {
  const { sites, history, clock } = simulation;
  const { nodes } = history.consignments;
  nodes.push(...new Set([dice.leaning(sites).node, dice.leaning(sites).node]));
  for (const { node } of sites) {
    const queues = nodes.includes(node) ? [KEPT_QUEUE, UNKEPT_QUEUE, DEAD_LETTERS] : [DEAD_LETTERS];
    simulation.spawn(consume(simulation, dice.fork(node), node, queues));
  }
  await Promise.all([0, 1].map((sender) => produce(simulation, dice.fork(sender))));
  await simulation.healed.promise;
  await simulation.waitOut(() => unaccounted(simulation, "kept"));
  for (let isDone = history.replacements.length === 0 && !unaccounted(simulation, "all"); !isDone;) {
    for (const node of nodes) {
      for (const queue of [KEPT_QUEUE, UNKEPT_QUEUE])
        await simulation.insist(() =>
          simulation.ask(node, ConfirmationService.method.reconcile, { queue, waitMs: 5000 }),
        );
    }
    simulation.obstacle = unaccounted(simulation, "all");
    isDone = simulation.obstacle === undefined;
    if (!isDone) await clock.sleep(RECONCILE_MS);
  }
};

async function produce(simulation: Simulation, dice: Dice): Promise<void> {
  const { accepted, nodes } = simulation.history.consignments;
  const site = dice.leaning(simulation.sites.toReversed());
  const origin = site.node;
  const others = nodes.filter((node) => node !== origin);
  if (others.length === 0) return;
  const { client } = await simulation.launch(origin, dice, { timeout: Infinity });
  const send = async (queue: string, to: readonly string[], priority: number): Promise<void> => {
    const keeps = (node: string) =>
      site.topology.nodes.get(node)?.queues.get(queue)?.keepAtOriginMs !== undefined;
    const keptFor = to.filter(keeps);
    const address = to.map((node) => `${queue}@${node}`).join();
    const sentAtMs = simulation.clock.now();
    const sent = await client
      .send(address, bodyOf(0, dice.scale(4, 2000)), { priority })
      .catch(() => undefined);
    for (const node of to)
      if (sent) accepted.push({ id: sent.id, origin, node, sentAtMs, isKept: keptFor.includes(node) });
  };
  const burst = async (): Promise<void> => {
    await simulation.moment(dice);
    const [queue, priority] = [dice.pick([KEPT_QUEUE, UNKEPT_QUEUE]), dice.pick([4, 4, 9])];
    const to = dice.chance(0.3) ? others : [dice.pick(others)];
    for (let ticks = dice.between(1, 4); ticks > 0; ticks--) {
      await Promise.all(Array.from({ length: dice.scale(1, 6) }, () => send(queue, to, priority)));
      await simulation.clock.sleep(dice.scale(1, 1000));
    }
  };
  await Promise.all(Array.from({ length: dice.between(2, 5) }, burst));
  await client.close();
}

async function consume(simulation: Simulation, dice: Dice, node: string, queues: string[]): Promise<void> {
  const { firstDeliveries } = simulation.history.consignments;
  if (dice.chance(0.5)) await simulation.healed.promise;
  const { client } = await simulation.launch(node, dice);
  const drain = async (queue: string): Promise<void> => {
    for await (const message of client.receive(queue)) {
      const name = `${message.id} ${node}`;
      firstDeliveries.set(
        name,
        (firstDeliveries.get(name) ?? 0) + Number(!message.redelivered && !message.reason),
      );
      message.ack().catch(() => {});
    }
  };
  await Promise.all(queues.map(drain));
}
