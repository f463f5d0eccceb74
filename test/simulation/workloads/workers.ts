import type { Message } from "../../../src/client/index.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../../src/model/names.js";
import { bodyOf, SERIAL_BYTES, serialOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Job, Try } from "../history.js";
import type { Simulation, Workload } from "../simulation.js";
import { post, record } from "./record.js";

export const WORK = "w";

/** Few attempts and a short lease, so that both run out. */
export const WORK_SETTINGS = { lease: "1s", retry: { attempts: 4, backoff: ["200ms", "3s"] } };

const VERDICTS = [
  "ack",
  "ack",
  "ack",
  "ack",
  "retry",
  "retry",
  "retry",
  "dead-letter",
  "invalid",
  "hang",
] as const;

/** Jobs with order keys, and workers who select, retry, give up, hang, extend and crash. */
export const workers: Workload = async (simulation, dice) => {
  const [{ node }, { node: origin }] = [dice.pick(simulation.sites), dice.pick(simulation.sites)];
  const colours = dice.chance(0.4) ? [undefined, "red", "blue"] : [undefined, undefined];
  for (const [index, colour] of colours.entries())
    simulation.spawn(work(simulation, dice.fork(index), node, colour));
  simulation.spawn(readLetters(simulation, dice.fork("letters")));

  const { history, clock } = simulation;
  const { client } = await simulation.launch(origin, dice, { name: "sender", timeout: Infinity });
  const send = (): Promise<void> => {
    const [serial, bytes] = [history.postings.length, dice.scale(SERIAL_BYTES, 500)];
    const [key, colour] = [dice.pick([undefined, undefined, "x", "y", "z"]), dice.pick(["red", "blue"])];
    const sent = { sender: "sender", origin, address: `${WORK}@${node}`, priority: 4, patient: true };
    const job: Job = { ...sent, serial, bytes, sentAtMs: clock.now(), receipts: [], key, colour, tries: [] };
    history.jobs.set(serial, job);
    return post(
      simulation,
      job,
      client.send(job.address, bodyOf(serial, bytes), { orderKey: key, headers: { colour } }),
    );
  };
  const burst = async (): Promise<void> => {
    await simulation.moment(dice);
    await Promise.all(Array.from({ length: dice.scale(1, 20) }, send));
  };
  await Promise.all(Array.from({ length: dice.between(2, 6) }, burst));
  await client.close();
};

async function work(
  simulation: Simulation,
  dice: Dice,
  node: string,
  colour: string | undefined,
): Promise<void> {
  if (dice.chance(0.2)) await simulation.healed.promise;
  for (let lives = dice.pick([1, 2, 4]); lives > 0; lives--) {
    const { client, kill } = await simulation.launch(node, dice);
    let left = lives === 1 ? Infinity : dice.scale(1, 20);
    const options = { prefetch: dice.pick([1, 3, 100]), where: colour && `headers.colour == '${colour}'` };
    const messages = client.receive(WORK, options);
    for (let step = await messages.next(); !step.done; step = await messages.next()) {
      const receipt = record(simulation, { node, queue: WORK }, false, step.value);
      const attempt: Try = { receipt, selected: colour, verdict: dice.pick(VERDICTS), confirmed: false };
      simulation.history.jobs.get(serialOf(step.value.body, undefined))?.tries.push(attempt);
      if (--left === 0) break;
      // A verdict fails when its connection or its lease has gone.
      decide(simulation, dice, step.value, attempt).catch(() => {});
    }
    if (dice.chance(0.5)) await client.close();
    else kill(dice.chance(0.3));
  }
}

async function decide({ clock }: Simulation, dice: Dice, message: Message, attempt: Try): Promise<void> {
  const { verdict } = attempt;
  if (verdict === "hang") return;
  if (dice.chance(0.1)) await message.extend("2s");
  if (dice.chance(0.3)) await clock.sleep(dice.scale(1, 2500));
  attempt.decidedAtMs = clock.now();
  if (verdict === "ack") await message.ack();
  else if (verdict === "retry") await message.retry();
  else await (verdict === "invalid" ? message.invalid() : message.deadLetter());
  attempt.confirmed = true;
}

async function readLetters(simulation: Simulation, dice: Dice): Promise<void> {
  await simulation.healed.promise;
  for (const { node } of simulation.sites) {
    const { client } = await simulation.launch(node, dice);
    for (const queue of [DEAD_LETTERS, INVALID_MESSAGES])
      client.consume(queue, (letter) => record(simulation, { node, queue }, false, letter));
  }
}
