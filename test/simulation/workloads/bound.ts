import type { Client, Message } from "../../../src/client/index.js";
import { AdminService } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../../src/model/errors.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { readEntry } from "../../../src/queues/entry.js";
import { PREFIX } from "../../../src/store/keys.js";
import { bodyOf, SERIAL_BYTES, serialOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Errand, Place } from "../history.js";
import { isPassing } from "../simulation.js";
import type { Simulation, Workload } from "../simulation.js";
import { post, record } from "./record.js";

export const SERVICE = "service:s";
export const NAME = "user:u";

/** The durable queue that each node may bind to each. */
export const BOUND_QUEUES = { [SERVICE]: "p", [NAME]: "u" };

const DRAIN = { address: "drain:s", queue: "" };
const { bind, unbind, listDirectory } = AdminService.method;

/** A service whose providers come and go, a name that moves, and those who send to them and ask them. */
export const bound: Workload = async (simulation, dice) => {
  const several = (name: string, most: number, act: (simulation: Simulation, dice: Dice) => Promise<void>) =>
    Array.from({ length: dice.between(1, most) }, (_, index) =>
      act(simulation, dice.fork(`${name} ${index}`)),
    );
  for (const { node } of simulation.sites) {
    const begin = dice.chance(0.6) ? Promise.resolve() : simulation.healed.promise;
    const queues = Object.values(BOUND_QUEUES);
    simulation.spawn(begin.then(() => answer(simulation, dice.fork(node), node, queues)));
  }
  await Promise.all([
    ...several("binder", 6, rebind),
    ...several("visitor", 5, visit),
    ...several("sender", 3, produce),
  ]);
  await simulation.healed.promise;
  await settle(simulation, dice.fork("settle"));
};

/** Binds, unbinds or drains. What it cannot get done is of no consequence. */
async function rebind(simulation: Simulation, dice: Dice): Promise<void> {
  if (dice.chance(0.7)) await simulation.moment(dice);
  const { node } = dice.pick(simulation.sites);
  const terms = { weight: dice.between(1, 3), priority: dice.pick([4, 4, 5]) };
  const binding = dice.pick([
    { address: SERVICE, queue: BOUND_QUEUES[SERVICE], ...terms },
    { address: SERVICE, queue: BOUND_QUEUES[SERVICE], ...terms },
    { address: NAME, queue: BOUND_QUEUES[NAME] },
    { address: NAME, queue: BOUND_QUEUES[NAME] },
    DRAIN,
  ]);
  simulation.note(node, `Binds ${JSON.stringify(binding)}.`);
  await simulation.ask(node, bind, { binding }).catch(shrug);
  if (dice.chance(0.6)) return;
  await simulation.clock.sleep(dice.scale(10, 5000));
  simulation.note(node, `Unbinds ${binding.address}.`);
  await simulation.ask(node, unbind, binding).catch(shrug);
}

/** A live client that stays for a while, and then leaves or crashes. */
async function visit(simulation: Simulation, dice: Dice): Promise<void> {
  if (dice.chance(0.7)) await simulation.moment(dice);
  const [{ node }, address] = [dice.pick(simulation.sites), dice.pick([SERVICE, NAME])];
  const { client, kill } = await answer(simulation, dice, node, [address]);
  simulation.note(node, `A client has ${address}.`);
  await simulation.clock.sleep(dice.scale(50, 10_000));
  simulation.note(node, `The client of ${address} goes.`);
  if (dice.chance(0.5)) await client.close();
  else kill(dice.chance(0.3));
}

async function answer(simulation: Simulation, dice: Dice, node: string, queues: readonly string[]) {
  const application = await simulation.launch(node, dice);
  for (const queue of queues) {
    const slowestMs = dice.pick([0, 0, 300]);
    const respond = async (message: Message) => {
      note(simulation, { node, queue }, message);
      if (slowestMs > 0) await simulation.clock.sleep(dice.random() * slowestMs);
      return message.body;
    };
    // A reply can be refused for want of room, and its request then comes again.
    application.client.reply(queue, respond, { concurrency: dice.pick([1, 16]), onError() {} });
  }
  return application;
}

function note(simulation: Simulation, place: Place, message: Message): void {
  const errand = simulation.history.errands.get(serialOf(message.body, undefined));
  record(simulation, place, false, message);
  if (errand && place.queue !== DEAD_LETTERS && message.replyTo)
    errand.begunAtMs.push(simulation.clock.now());
}

async function produce(simulation: Simulation, dice: Dice): Promise<void> {
  const origin = dice.pick(simulation.sites).node;
  const { client } = await simulation.launch(origin, dice, { name: "sender", timeout: Infinity });
  const burst = async (): Promise<void> => {
    await simulation.moment(dice);
    const answers: Promise<void>[] = [];
    for (let ticks = dice.between(1, 5); ticks > 0; ticks--) {
      const address = dice.pick([SERVICE, SERVICE, NAME, NAME, `${SERVICE},${NAME}`]);
      const request = !address.includes(",") && dice.chance(0.3);
      const ttlMs = request || dice.chance(0.2) ? dice.scale(50, 20_000) : undefined;
      for (let count = dice.scale(1, 8); count > 0; count--)
        answers.push(send(simulation, dice, client, { origin, address, request, ttlMs }).then(() => {}));
      await simulation.clock.sleep(dice.scale(1, 1500));
    }
    await Promise.all(answers);
  };
  await Promise.all(Array.from({ length: dice.between(1, 3) }, burst));
  await client.close();
}

async function send(
  simulation: Simulation,
  dice: Dice,
  client: Client,
  plan: Pick<Errand, "origin" | "address" | "request" | "ttlMs">,
): Promise<Errand> {
  const { history, clock } = simulation;
  const [serial, bytes] = [history.postings.length, dice.scale(SERIAL_BYTES, 800)];
  const sent = { sender: "sender", priority: 4, patient: true, sentAtMs: clock.now() };
  const errand: Errand = { ...plan, ...sent, serial, bytes, receipts: [], begunAtMs: [] };
  const body = bodyOf(serial, bytes);
  const options = dice.maybe(0.3, { orderKey: dice.pick(["x", "y", "z"]) });
  history.errands.set(serial, errand);
  if (!plan.request) {
    await post(simulation, errand, client.send(plan.address, body, { ...options, ttl: plan.ttlMs }));
    return errand;
  }
  const asked = client.request(plan.address, body, { ...options, timeout: plan.ttlMs }).then((reply) => {
    if (!reply.body.equals(body)) simulation.violation("garbled", `Request ${serial} got another's reply.`);
    return { id: errand.receipts[0]?.id ?? "", duplicate: false, recipients: 1 };
  });
  const inDoubt = (error: HopmqError): never => {
    // A responder whose reply finds no room says so, if there is room for that.
    const mayHaveRun = error.code === "TIMEOUT" || error.code === "REQUEST_FAILED";
    throw mayHaveRun ? new HopmqError("OUTCOME_UNKNOWN", error.message) : error;
  };
  await post(simulation, errand, asked.catch(inDoubt));
  return errand;
}

/** Gives the service and the name one home each. All that has waited must find it, and so must a last round. */
async function settle(simulation: Simulation, dice: Dice): Promise<void> {
  const { sites, history } = simulation;
  const [home, provider] = [dice.pick(sites).node, dice.pick(sites).node];
  simulation.note("all", `The name settles at ${home}, and the service at ${provider}.`);
  for (const { node } of sites) simulation.spawn(readDeadLetters(simulation, dice.fork(node), node));
  await answer(simulation, dice, provider, [SERVICE]);
  const ask = <Result>(call: () => Promise<Result>) => simulation.insist(call);
  // Until the links are up and the dead are noticed, a drain or a claim may yet come back.
  await simulation.waitOut(async () => {
    await ask(() => simulation.ask(provider, unbind, DRAIN));
    const binding = { address: NAME, queue: BOUND_QUEUES[NAME] };
    if ((await ask(() => simulation.ask(home, bind, { binding }))).changed) return "The name has moved.";
    for (const { node } of sites) {
      const { entries } = await ask(() => simulation.ask(node, listDirectory, {}));
      const known = entries.flatMap(({ address, members, state }) =>
        members.map((each) => `${address} ${each} ${state}`),
      );
      const claims = known.filter((line) => line.startsWith(NAME));
      if (
        claims.join() !== `${NAME} u@${home} bound` ||
        !known.includes(`${SERVICE} ${SERVICE}@${provider} up`)
      )
        return `${node} knows of ${known.join(", ")}.`;
    }
    return (await simulation.unlinked()) ?? undelivered(simulation);
  });

  for (const { node: origin } of sites) {
    const { client } = await simulation.launch(origin, dice, { name: "sender", timeout: Infinity });
    const errand = await send(simulation, dice, client, {
      origin,
      address: NAME,
      request: false,
      ttlMs: undefined,
    });
    history.lastErrands.set(errand, home);
    await client.close();
  }
  for (const { node } of sites) {
    await ask(() => simulation.ask(node, unbind, DRAIN));
    await answer(simulation, dice, node, [SERVICE]);
  }
}

/** Undefined once nothing is left but what a provider has seen, which waits for another at the same node. */
function undelivered({ sites }: Simulation): string | undefined {
  for (const { node, disk } of sites) {
    for (const [key, value] of disk.contents) {
      const entry = key.startsWith(PREFIX.entry) ? readEntry(key, value) : undefined;
      const seen = [...(entry?.offsets ?? [])].every(
        ({ start, end }) => entry?.attempts[start] && entry.attempts[end - 1],
      );
      if (entry && !(seen && key.includes(`${SERVICE}@${node}`))) return `${node} still holds ${key}.`;
    }
  }
  return undefined;
}

async function readDeadLetters(simulation: Simulation, dice: Dice, node: string): Promise<void> {
  const { client } = await simulation.launch(node, dice);
  client.consume(DEAD_LETTERS, (message) => {
    if (!message.address.startsWith("tmp.")) note(simulation, { node, queue: DEAD_LETTERS }, message);
  });
}

function shrug(error: unknown): void {
  if (!isPassing(error) && !(error instanceof HopmqError && error.code === "NOT_FOUND")) throw error;
}
