import type { Client } from "../../../src/client/client.js";
import type { Message } from "../../../src/client/message.js";
import type { HopmqError } from "../../../src/model/errors.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { KiB } from "../../../src/model/units.js";
import { bodyOf, SERIAL_BYTES, serialOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import { QUEUES } from "../draw-network.js";
import type { Receipt, Send } from "../history.js";
import type { Simulation, Workload } from "../simulation.js";

interface Place {
  readonly node: string;
  readonly queue: string;
}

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
  for (const { node } of simulation.sites) {
    simulation.spawn(consume(simulation, dice.fork(node), { node, queue: DEAD_LETTERS }, false));
  }
  const senders = Array.from({ length: dice.between(1, 3) }, (_, index) => `sender${index}`);
  await Promise.all(senders.map((name) => produce(simulation, dice.fork(name), name, places)));
};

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

async function send(
  { history, clock }: Simulation,
  client: Client,
  plan: Omit<Send, "serial" | "sentAtMs" | "receipts">,
): Promise<void> {
  const { node, queue, priority, bytes } = plan;
  const serial = history.sends.length;
  const record: Send = { ...plan, serial, sentAtMs: clock.now(), receipts: [] };
  history.sends.push(record);
  const options = { priority, ...(bytes < SERIAL_BYTES && { correlationId: String(serial) }) };
  record.answer = await client.send(`${queue}@${node}`, bodyOf(serial, bytes), options).then(
    ({ id }) => ({ atMs: clock.now(), id }),
    ({ code }: HopmqError) => ({ atMs: clock.now(), refusal: code }),
  );
}

/** One consumer after another, until the run is over. Some begin only once all is healed, so that queues fill. */
async function consume(simulation: Simulation, dice: Dice, place: Place, alone: boolean): Promise<void> {
  const { clock } = simulation;
  if (place.queue === DEAD_LETTERS || dice.chance(0.25)) await simulation.healed.promise;
  const [retries, dawdles] = [dice.pick([0, 0.15]), dice.pick([0, 0.2])];
  for (let lives = dice.pick([1, 1, 2, 3]); lives > 0; lives--) {
    const { client, kill } = await simulation.launch(place.node, dice);
    let left = lives === 1 ? Infinity : dice.scale(1, 30);
    const messages = client.receive(place.queue, { prefetch: dice.pick([1, 5, 100, 100]) });
    for (let step = await messages.next(); !step.done; step = await messages.next()) {
      const message = step.value;
      const receipt = record(simulation, place, alone, message);
      if (--left === 0) break;
      const settle = dice.chance(retries) ? () => message.retry() : () => acknowledge(message, receipt);
      // A verdict fails when its connection has gone, and the message then comes again.
      const decide = (): void => void settle().catch(() => {});
      if (dice.chance(dawdles)) clock.after(dice.scale(1, 300), decide);
      else decide();
    }
    if (dice.chance(0.5)) await client.close();
    else kill(dice.chance(0.3));
  }
}

async function acknowledge(message: Message, receipt: Receipt): Promise<void> {
  receipt.ack = "sent";
  await message.ack();
  receipt.ack = "confirmed";
}

function record(simulation: Simulation, place: Place, alone: boolean, message: Message): Receipt {
  const { history } = simulation;
  const { id, attempt, path, reason, body } = message;
  const receipt: Receipt = { ...place, turn: history.turns++, id, attempt, path, reason, alone, ack: "none" };
  const sent = history.sends[serialOf(body, message.correlationId)];
  sent?.receipts.push(receipt);
  const intact =
    sent !== undefined &&
    bodyOf(sent.serial, sent.bytes).equals(body) &&
    message.address === `${sent.queue}@${sent.node}` &&
    message.sender === sent.sender &&
    message.priority === sent.priority &&
    message.origin === sent.origin &&
    path.at(-1) === place.node;
  if (!intact) simulation.violation("garbled", `${id} is not what was sent.`);
  if (message.redelivered !== attempt > 1) simulation.violation("unmarked", `${id} is marked wrongly.`);
  return receipt;
}
