import type { Message, Sent } from "../../../src/client/index.js";
import { readDelivery } from "../../../src/client/read-delivery.js";
import { AdminService } from "../../../src/gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../../src/gen/hopmq/v1/cleaning_pb.js";
import { HopmqError } from "../../../src/model/errors.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../../src/model/names.js";
import { bodyOf, SERIAL_BYTES, serialOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Simulation, Workload } from "../simulation.js";

/** One piece of work, which is sent under one idempotency key however often it is sent. */
export interface Order {
  readonly serial: number;
  readonly node: string;
  readonly answers: Sent[];
  /** Whether a send of it may have been accepted without an answer. */
  inDoubt: boolean;
  readonly deliveries: { readonly id: string; readonly place: string; ack: "none" | "sent" | "confirmed" }[];
  /** Whether an operator asked for it to be dropped. */
  dropped: boolean;
}

/** By serial. */
export const ORDERS = new WeakMap<Simulation, Order[]>();

/** Orders are sent to the first. The operator moves some to the second, on any node. */
export const [WORK, MOVED] = ["work", "moved"];

const BINS = [DEAD_LETTERS, INVALID_MESSAGES];
const { moveMessages, removeMessages } = CleaningService.method;

/** Senders that repeat themselves, consumers that give up on messages, and an operator who retries, drops and moves. */
export const letters: Workload = async (simulation, dice) => {
  const { sites } = simulation;
  const orders: Order[] = [];
  ORDERS.set(simulation, orders);
  let isCalm = false;
  for (const { node } of sites) {
    for (const queue of [WORK, MOVED])
      simulation.spawn(
        consume(simulation, dice.fork(`${queue}@${node}`), { node, queue }, orders, () => isCalm),
      );
  }
  const several = (name: string, most: number, act: typeof produce) =>
    Array.from({ length: dice.between(2, most) }, (_, index) =>
      act(simulation, dice.fork(`${name} ${index}`), orders),
    );
  await Promise.all([
    ...several("sender", 5, produce),
    ...several("operator", 10, intervene),
    simulation.healed.promise,
  ]);
  isCalm = true;
  await simulation.waitOut(async () => {
    for (const { node } of sites)
      for (const queue of BINS) await simulation.ask(node, moveMessages, { queue }).catch(shrug);
    return simulation.undrained();
  });
};

/** Sends one burst several times, each time as a new client, and some of its orders twice within it. */
async function produce(simulation: Simulation, dice: Dice, orders: Order[]): Promise<void> {
  const [origin, { node }] = [dice.pick(simulation.sites).node, dice.pick(simulation.sites)];
  const burst = Array.from({ length: dice.scale(1, 25) }, () => {
    const order: Order = {
      serial: orders.length,
      node,
      answers: [],
      inDoubt: false,
      deliveries: [],
      dropped: false,
    };
    orders.push(order);
    return order;
  });
  const attempt = async (own: Dice): Promise<void> => {
    const { client } = await simulation.launch(origin, own, { timeout: own.pick([300, 5000]) });
    await simulation.moment(own);
    const sends = [...burst.filter(() => own.chance(0.8)), own.pick(burst)].map(async (order) => {
      const body = bodyOf(order.serial, SERIAL_BYTES + 7 * order.serial);
      try {
        order.answers.push(
          await client.send(`${WORK}@${node}`, body, { idempotencyKey: `order ${order.serial}` }),
        );
      } catch (error) {
        shrug(error);
        order.inDoubt ||= (error as HopmqError).code === "OUTCOME_UNKNOWN";
      }
    });
    await Promise.all(sends);
    await client.close();
  };
  await Promise.all([0, 1, 2].map((index) => attempt(dice.fork(index))));
}

async function consume(
  simulation: Simulation,
  dice: Dice,
  { node, queue }: { node: string; queue: string },
  orders: readonly Order[],
  isCalm: () => boolean,
): Promise<void> {
  if (dice.chance(0.4)) await simulation.healed.promise;
  const { client } = await simulation.launch(node, dice);
  const decide = async (message: Message): Promise<void> => {
    const delivery: Order["deliveries"][number] = { id: message.id, place: `${queue}@${node}`, ack: "none" };
    orders[serialOf(message.body, undefined)]?.deliveries.push(delivery);
    if (!isCalm() && dice.chance(0.5))
      return dice.chance(0.5) ? message.deadLetter("no") : message.invalid("no");
    delivery.ack = "sent";
    await message.ack();
    delivery.ack = "confirmed";
  };
  for await (const message of client.receive(queue, { prefetch: dice.pick([1, 100]) }))
    decide(message).catch(shrug);
}

async function intervene(simulation: Simulation, dice: Dice, orders: Order[]): Promise<void> {
  const { sites, clock } = simulation;
  await simulation.moment(dice);
  await clock.sleep(dice.scale(1, 2000));
  const [{ node }, bin, chore] = [
    dice.pick(sites),
    dice.pick(BINS),
    dice.pick(["retries", "retries", "drops", "moves"]),
  ];
  simulation.note(node, `An operator ${chore} messages.`);
  if (chore === "moves") {
    const selection = { count: BigInt(dice.scale(1, 50)), where: dice.pick(["", "size(body) % 3 != 0"]) };
    const to = `${MOVED}@${dice.pick(sites).node}`;
    await simulation.ask(node, moveMessages, { queue: WORK, to, selection }).catch(shrug);
    return;
  }
  const page = await simulation
    .ask(node, AdminService.method.peekQueue, { queue: bin, count: 100 })
    .catch(shrug);
  const chosen = (page?.deliveries ?? []).flatMap(readDelivery).filter(() => dice.chance(0.6));
  if (chosen.length === 0) return;
  const request = { queue: bin, selection: { ids: chosen.map(({ id }) => id) } };
  for (const order of chosen.flatMap(({ body }) => orders[serialOf(body, undefined)] ?? []))
    order.dropped ||= chore === "drops";
  if (chore === "drops") await simulation.ask(node, removeMessages, request).catch(shrug);
  else await simulation.ask(node, moveMessages, request).catch(shrug);
}

/** Whatever is refused or interrupted is judged by where its messages end. */
function shrug(error: unknown): undefined {
  if (!(error instanceof HopmqError) || ["INTERNAL", "PROTOCOL_ERROR"].includes(error.code)) throw error;
  return undefined;
}
