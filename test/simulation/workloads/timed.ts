import type { Message, ReportEvent } from "../../../src/client/index.js";
import { ScheduleService } from "../../../src/gen/hopmq/v1/schedule_pb.js";
import { HopmqError } from "../../../src/model/errors.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { bodyOf, SERIAL_BYTES } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Simulation, Workload } from "../simulation.js";
import { TIMED_QUEUES } from "../timings.js";
import type { Report, TimedSend } from "../timings.js";
import { post, record } from "./record.js";

const { addSchedule, removeSchedule } = ScheduleService.method;

/** Messages with delays and lifetimes that ask for every report, and a schedule that is due each second. */
export const timed: Workload = async (simulation, dice) => {
  for (const { node } of simulation.sites) simulation.spawn(read(simulation, dice.fork(node), node));
  const senders = Array.from({ length: dice.between(1, 3) }, (_, index) =>
    produce(simulation, dice.fork(index)),
  );
  await Promise.all([...senders, tick(simulation, dice.fork("schedule"))]);
};

async function produce(simulation: Simulation, dice: Dice): Promise<void> {
  const { history, clock, sites } = simulation;
  const origin = dice.pick(sites).node;
  const { client } = await simulation.launch(origin, dice, { name: "sender", timeout: Infinity });
  const answers: Promise<void>[] = [];
  await simulation.moment(dice);
  for (let bundles = dice.scale(1, 30); bundles > 0; bundles--) {
    const [node, queue] = [dice.leaning(sites).node, dice.pick(Object.keys(TIMED_QUEUES))];
    const delayMs = dice.maybe(0.5, dice.scale(1, 20_000));
    const ttlMs = dice.maybe(0.5, (delayMs ?? 0) + dice.scale(20, 10_000));
    const report: ReportEvent[] = ["arrived", "consumed", "expired", "dead-lettered"];
    const shared = {
      sender: "sender",
      origin,
      address: `${queue}@${node}`,
      node,
      queue,
      priority: 4,
      patient: true,
      delayMs,
      ttlMs,
    };
    for (let count = dice.scale(1, 4); count > 0; count--) {
      const [serial, bytes] = [history.postings.length, dice.scale(SERIAL_BYTES, 400)];
      const send: TimedSend = { ...shared, serial, bytes, sentAtMs: clock.now(), receipts: [] };
      const options = { delay: delayMs, ttl: ttlMs, report, replyTo: "reports" };
      history.timings.sends.push(send);
      answers.push(post(simulation, send, client.send(send.address, bodyOf(serial, bytes), options)));
    }
    await clock.sleep(dice.scale(1, 500));
  }
  await Promise.all(answers);
  await client.close();
}

async function tick(simulation: Simulation, dice: Dice): Promise<void> {
  const [from, to] = [dice.pick(simulation.sites).node, dice.pick(simulation.sites).node];
  const schedule = { name: "tick", cron: "* * * * * *", to: `ticks@${to}`, body: Buffer.from("tick") };
  // With automatic routing, the node may have yet to learn of the other.
  await simulation
    .insist(() => simulation.ask(from, addSchedule, { schedule }))
    .catch(unless("UNKNOWN_NODE"));
  await simulation.healed.promise;
  await simulation.insist(() => simulation.ask(from, removeSchedule, schedule)).catch(unless("NOT_FOUND"));
}

async function read(simulation: Simulation, dice: Dice, node: string): Promise<void> {
  const { reports, ticks } = simulation.history.timings;
  const { client } = await simulation.launch(node, dice);
  const consume = (queue: string): void => {
    const note = (message: Message): void => {
      if (message.sender === "report") reports.set(message.id, message.json() as Report);
      else if (message.sender === "schedule")
        ticks.set(message.id, Date.parse(message.headers["hopmq-due"] ?? ""));
      else record(simulation, { node, queue }, false, message);
    };
    client.consume(queue, note, { concurrency: 1000 });
  };
  for (const queue of ["reports", "ticks", DEAD_LETTERS]) consume(queue);
  await (dice.chance(0.5) ? simulation.healed.promise : simulation.moment(dice));
  for (const queue of Object.keys(TIMED_QUEUES)) consume(queue);
}

function unless(code: HopmqError["code"]): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof HopmqError && error.code === code)) throw error;
  };
}
