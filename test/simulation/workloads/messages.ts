import type { Client } from "../../../src/client/client.js";
import { KiB } from "../../../src/model/units.js";
import { bodyOf, SERIAL_BYTES } from "../bodies.js";
import type { Dice } from "../dice.js";
import { QUEUES } from "../draw-network.js";
import type { Place, Send } from "../history.js";
import type { Simulation, Workload } from "../simulation.js";
import { consume } from "./consumers.js";
import { post } from "./record.js";

/** Senders that send in bursts and trickles to a few queues, and consumers that acknowledge, retry, leave and crash. */
export const messages: Workload = async (simulation, dice) => {
  const all = simulation.sites.flatMap(({ node }) => QUEUES.map((queue) => ({ node, queue })));
  const places = [...new Set(Array.from({ length: dice.between(1, 3) }, () => dice.leaning(all)))];
  for (const [index, place] of places.entries()) {
    const count = dice.pick([1, 1, 2, 3]);
    for (let rival = 0; rival < count; rival++) {
      simulation.spawn(consume(simulation, dice.fork(`consumer ${index} ${rival}`), place, count === 1));
    }
  }
  const senders = Array.from({ length: dice.between(1, 3) }, (_, index) => `sender${index}`);
  await Promise.all([
    ...senders.map((name) => produce(simulation, dice.fork(name), name, places)),
    colleagues(simulation, dice.fork("colleagues"), places),
  ]);
};

/** Clients of one name that begin together and await each send, so that their node pools their messages. */
async function colleagues(simulation: Simulation, dice: Dice, places: Place[]): Promise<void> {
  if (dice.chance(0.5)) return;
  const origin = dice.leaning(simulation.sites.toReversed()).node;
  const plan = { ...dice.pick(places), sender: "colleague", origin, patient: true, priority: 4 };
  const rounds = Array.from({ length: dice.between(1, 3) }, () => simulation.moment(dice));
  const work = async (own: Dice, colleague: number): Promise<void> => {
    const { client } = await simulation.launch(origin, own, { name: plan.sender, timeout: Infinity });
    const round = async (begun: Promise<void>): Promise<void> => {
      await begun;
      for (let count = own.between(1, 4); count > 0; count--)
        await send(simulation, client, { ...plan, colleague, bytes: own.scale(1, 300) });
    };
    await Promise.all(rounds.map(round));
    await client.close();
  };
  await Promise.all(Array.from({ length: dice.between(2, 5) }, (_, index) => work(dice.fork(index), index)));
}

async function produce(simulation: Simulation, dice: Dice, sender: string, places: Place[]): Promise<void> {
  const origin = dice.leaning(simulation.sites.toReversed()).node;
  const patient = dice.chance(0.8);
  const priorities = dice.pick([[4], [4], [0, 4, 9]]);
  const largestBytes = dice.pick([100, 100, 3 * KiB, 3 * KiB, 40 * KiB]);
  const { client } = await simulation.launch(origin, dice, {
    name: sender,
    timeout: patient ? Infinity : 1000,
  });

  const burst = async (): Promise<void> => {
    await simulation.moment(dice);
    const answers: Promise<void>[] = [];
    for (let ticks = dice.between(1, 4); ticks > 0; ticks--) {
      const plan = { ...dice.pick(places), sender, origin, patient, priority: dice.pick(priorities) };
      for (let count = dice.scale(1, 12); count > 0; count--) {
        const bytes = dice.chance(0.002)
          ? dice.between(200 * KiB, 400 * KiB)
          : dice.scale(1, largestBytes) - 1;
        answers.push(send(simulation, client, { ...plan, bytes }));
      }
      await simulation.clock.sleep(dice.scale(1, 100));
    }
    await Promise.all(answers);
  };
  const trickle = async (): Promise<void> => {
    const plan = { ...dice.pick(places), sender, origin, patient, priority: dice.pick(priorities) };
    while (simulation.clock.now() < simulation.stormMs) {
      await send(simulation, client, { ...plan, bytes: dice.scale(1, largestBytes) });
      await simulation.clock.sleep((dice.random() * simulation.stormMs) / 6);
    }
  };
  await Promise.all([
    ...Array.from({ length: dice.between(1, 4) }, burst),
    ...(dice.chance(0.5) ? [trickle()] : []),
  ]);
  await client.close();
}

export function send(
  simulation: Simulation,
  client: Client,
  plan: Omit<Send, "serial" | "address" | "sentAtMs" | "receipts">,
): Promise<void> {
  const { history, clock } = simulation;
  const { node, queue, priority, bytes } = plan;
  const serial = history.postings.length;
  const record: Send = { ...plan, serial, address: `${queue}@${node}`, sentAtMs: clock.now(), receipts: [] };
  history.sends.push(record);
  const options = { priority, ...(bytes < SERIAL_BYTES && { correlationId: String(serial) }) };
  return post(simulation, record, client.send(record.address, bodyOf(serial, bytes), options));
}
