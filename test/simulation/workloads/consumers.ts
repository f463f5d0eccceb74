import type { Message } from "../../../src/client/message.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { PREFIX } from "../../../src/store/keys.js";
import type { Dice } from "../dice.js";
import type { Place, Receipt } from "../history.js";
import type { Simulation, Workload } from "../simulation.js";
import { readLarge, record } from "./record.js";

const SWEEP_MS = 500;

/** Somebody who reads the dead letters, once all is healed. */
export const deadLetters: Workload = async (simulation, dice) => {
  const places = simulation.sites.map(({ node }) => ({ node, queue: DEAD_LETTERS }));
  simulation.spawn(sweep(simulation, dice, places, false));
};

/** Once all is healed, gives a consumer to each of the places that has a message. An idle one would only cost time. */
export async function sweep(
  simulation: Simulation,
  dice: Dice,
  places: Place[],
  alone: boolean,
): Promise<void> {
  await simulation.healed.promise;
  for (const waiting = new Set(places); waiting.size > 0; await simulation.clock.sleep(SWEEP_MS)) {
    for (const place of waiting) {
      const name = `${place.queue}@${place.node}`;
      const keys = [...simulation.site(place.node).disk.contents.keys()];
      if (!keys.some((key) => key.startsWith(PREFIX.lane + name))) continue;
      waiting.delete(place);
      simulation.spawn(consume(simulation, dice.fork(name), place, alone));
    }
  }
}

/** One consumer after another, until the run is over. Some begin only once all is healed, so that queues fill. */
export async function consume(
  simulation: Simulation,
  dice: Dice,
  place: Place,
  alone: boolean,
): Promise<void> {
  const { clock } = simulation;
  if (dice.chance(0.25)) await simulation.healed.promise;
  const [retries, dawdles] = [dice.pick([0, 0.15]), dice.pick([0, 0.2])];
  for (let lives = dice.pick([1, 1, 2, 3]); lives > 0; lives--) {
    const { client, kill } = await simulation.launch(place.node, dice);
    let left = lives === 1 ? Infinity : dice.scale(1, 30);
    const messages = client.receive(place.queue, { prefetch: dice.pick([1, 5, 100, 100]) });
    for (let step = await messages.next(); !step.done; step = await messages.next()) {
      const message = step.value;
      const receipt = record(simulation, place, alone, message);
      if (--left === 0) break;
      const isRead = !message.large || (await readLarge(simulation, message));
      const settle =
        !isRead || dice.chance(retries)
          ? () => message.retry({ delay: dice.pick([0, 50, 3000]) })
          : () => acknowledge(message, receipt);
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
