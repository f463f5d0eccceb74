import { KiB } from "../../../src/model/units.js";
import { bodyOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import { QUEUES } from "../draw-network.js";
import type { Place, Send } from "../history.js";
import type { Simulation, Workload } from "../simulation.js";
import { consume } from "./consumers.js";
import { post } from "./record.js";

/** Small enough that large messages are cheap, and meet the limits that the networks are drawn with. */
const CHUNKING = { aboveBytes: 2 * KiB, chunkBytes: KiB };

/** Senders of large messages among small ones. They are sends like any others, so every audit applies to them. */
export const large: Workload = async (simulation, dice) => {
  const all = simulation.sites.flatMap(({ node }) => QUEUES.map((queue) => ({ node, queue })));
  const places = [...new Set(Array.from({ length: dice.between(1, 3) }, () => dice.leaning(all)))];
  for (const [index, place] of places.entries())
    simulation.spawn(consume(simulation, dice.fork(`consumer ${index}`), place, true));
  const senders = Array.from({ length: dice.between(2, 5) }, (_, index) => `hauler${index}`);
  await Promise.all(senders.map((name) => produce(simulation, dice.fork(name), name, places)));
};

async function produce(simulation: Simulation, dice: Dice, sender: string, places: Place[]): Promise<void> {
  const { history, clock } = simulation;
  const origin = dice.leaning(simulation.sites.toReversed()).node;
  const patient = dice.chance(0.8);
  const options = { name: sender, timeout: patient ? Infinity : 1000 };
  const { client } = await simulation.launch(origin, dice, options, CHUNKING);

  async function* dribble(body: Buffer): AsyncGenerator<Buffer> {
    for (let start = 0, end = 0; start < body.length; start = end) {
      end = start + dice.scale(500, 20 * KiB);
      yield body.subarray(start, end);
      await clock.sleep(dice.scale(1, 100));
    }
  }

  await simulation.moment(dice);
  for (let left = dice.between(1, 8); left > 0; left--) {
    const place = dice.pick(places);
    const [serial, priority, bytes] = [
      history.postings.length,
      dice.pick([4, 4, 9]),
      dice.scale(500, 60 * KiB),
    ];
    const address = `${place.queue}@${place.node}`;
    const plan = { sender, origin, patient, priority, bytes, chunked: bytes > CHUNKING.aboveBytes };
    const send: Send = { ...place, ...plan, serial, address, sentAtMs: clock.now(), receipts: [] };
    history.sends.push(send);
    const body = dice.chance(0.5) ? bodyOf(serial, bytes) : dribble(bodyOf(serial, bytes));
    await post(simulation, send, client.send(address, body, { priority, correlationId: String(serial) }));
    await clock.sleep(dice.scale(1, 500));
  }
  await client.close();
}
