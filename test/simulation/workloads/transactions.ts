import type { CheckAnswer, Client, Message, Undecided } from "../../../src/client/index.js";
import { TransactionService } from "../../../src/gen/hopmq/v1/transaction_pb.js";
import { HopmqError } from "../../../src/model/errors.js";
import { DEAD_LETTERS } from "../../../src/model/names.js";
import { writeAnswer } from "../../../src/model/transaction.js";
import type { Decision } from "../../../src/model/transaction.js";
import { PREFIX } from "../../../src/store/keys.js";
import { bodyOf, SERIAL_BYTES, serialOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Simulation, Workload } from "../simulation.js";

/** One business transaction, and all that applications saw of it. */
export interface Deal {
  readonly serial: number;
  readonly origin: string;
  /** The node that each of its messages is for. */
  readonly items: readonly string[];
  /** Whether those who are asked about it can never tell, or a second party decides against the first. */
  readonly trait: "plain" | "mute" | "disputed";
  /** What the business's database says. It is written once, by the service or by a check. */
  outcome?: Decision;
  /** Whether its database transaction is open. */
  isOpen: boolean;
  prepare: "asked" | "accepted" | "refused";
  /** From `prepare`, and from checks. */
  readonly ids: Set<string>;
  /** When each decision was first given to the node, and which of them the node has confirmed or refused. */
  readonly toldAtMs: { [Key in Decision]?: number };
  readonly confirmed: Set<Decision>;
  readonly refused: Set<Decision>;
  /** The `checks` that each check gave. */
  readonly checks: number[];
  /** Each item goes to the first stage, where a local transaction replaces it with one message for each of the others. */
  readonly arrivals: { item: number; stage: string; id: string; atMs: number; isDead: boolean }[];
}

/** By serial. */
export const DEALS = new WeakMap<Simulation, Deal[]>();

export const STAGES = ["deals", "debits", "credits"] as const;

const { listPrepared, decidePrepared } = TransactionService.method;
const PRODUCER = "shop";

/** Services that decide late, twice, against each other or never, checks that cross them, and consumers that send. */
export const transactions: Workload = async (simulation, dice) => {
  const { sites } = simulation;
  const deals: Deal[] = [];
  DEALS.set(simulation, deals);
  for (const { node } of sites) simulation.spawn(consume(simulation, dice.fork(node), node, deals));
  const origins = Array.from({ length: dice.between(1, 3) }, () => dice.leaning(sites).node);
  for (const [index, node] of origins.entries())
    simulation.spawn(answerChecks(simulation, dice.fork(`checks ${index}`), node, deals));
  await Promise.all([
    ...origins.map((node, index) => serve(simulation, dice.fork(index), node, deals)),
    simulation.healed.promise,
  ]);
  await simulation.waitOut(async () => {
    for (const node of origins) await decideParked(simulation, node, deals).catch(shrug);
    const site = sites.find(({ disk }) =>
      [...disk.contents.keys()].some((key) => key.startsWith(PREFIX.undecided)),
    );
    return site && `${site.host} has undecided transactions.`;
  });
};

async function serve(simulation: Simulation, dice: Dice, origin: string, deals: Deal[]): Promise<void> {
  const { clock, sites } = simulation;
  const { client } = await simulation.launch(origin, dice, { timeout: dice.pick([300, 5000, Infinity]) });
  const { client: second } = await simulation.launch(origin, dice, { timeout: 5000 });
  const conclude = async (deal: Deal, own: Dice, checkAfter: number): Promise<void> => {
    const body = bodyOf(deal.serial, own.scale(SERIAL_BYTES, 2000));
    const messages = deal.items.map((node, item) => ({
      to: `${STAGES[0]}@${node}`,
      body,
      type: String(item),
    }));
    const prepared = await client.prepare(messages, { producer: PRODUCER, checkAfter }).catch((error) => {
      shrug(error);
      if (error.code !== "OUTCOME_UNKNOWN") deal.prepare = "refused";
    });
    if (!prepared) return;
    deal.prepare = "accepted";
    deal.ids.add(prepared.id);
    const dawdle = () => (own.chance(0.5) ? undefined : clock.sleep(own.scale(1, 3 * checkAfter)));
    await dawdle();
    deal.isOpen = true;
    await dawdle();
    deal.isOpen = false;
    const outcome = (deal.outcome ??= own.chance(0.75) ? "commit" : "rollback");
    const tell = async (by: Client, decision: Decision): Promise<void> => {
      await dawdle();
      await note(simulation, deal, decision, () => by[decision](prepared.id));
    };
    const tellers = deal.trait === "mute" ? [] : [client, second, client].filter(() => own.chance(0.5));
    const rival = deal.trait === "disputed" && tell(second, outcome === "commit" ? "rollback" : "commit");
    await Promise.all([...tellers.map((by) => tell(by, outcome)), rival]);
  };

  const concluding: Promise<void>[] = [];
  await simulation.moment(dice);
  for (let bursts = dice.scale(1, 12); bursts > 0; bursts--) {
    const checkAfter = dice.scale(10, 400);
    for (let count = dice.scale(1, 6); count > 0; count--) {
      const deal: Deal = {
        serial: deals.length,
        origin,
        items: Array.from({ length: dice.between(1, 3) }, () => dice.pick(sites).node),
        trait: dice.chance(0.04) ? "mute" : dice.chance(0.2) ? "disputed" : "plain",
        isOpen: false,
        prepare: "asked",
        ids: new Set(),
        toldAtMs: {},
        confirmed: new Set(),
        refused: new Set(),
        checks: [],
        arrivals: [],
      };
      deals.push(deal);
      concluding.push(conclude(deal, dice.fork(`deal ${deal.serial}`), checkAfter));
    }
    await clock.sleep(dice.scale(1, 400));
  }
  await Promise.all(concluding);
  await Promise.all([client.close(), second.close()]);
}

/** One process after another. Some begin only once all is healed. */
async function answerChecks(simulation: Simulation, dice: Dice, node: string, deals: Deal[]): Promise<void> {
  const { clock } = simulation;
  const answer = async ({ id, checks, messages }: Undecided): Promise<CheckAnswer> => {
    const deal = deals[serialOf(messages[0]!.body, undefined)]!;
    if (messages.map(({ to }) => to.split("@")[1]).join() !== deal.items.join())
      simulation.violation("garbled", `A check on ${id} has other messages than were prepared.`);
    deal.ids.add(id);
    deal.checks.push(checks);
    if (deal.isOpen || deal.trait === "mute" || dice.chance(0.2)) return "unknown";
    const outcome = (deal.outcome ??= "rollback");
    if (dice.chance(0.5)) await clock.sleep(dice.scale(1, 1000));
    deal.toldAtMs[outcome] ??= clock.now();
    return outcome;
  };
  if (dice.chance(0.2)) await simulation.healed.promise;
  for (let lives = dice.between(1, 3); lives > 0; lives--) {
    const { client, kill } = await simulation.launch(node, dice);
    client.onCheck(PRODUCER, answer, { onError: (error) => simulation.threw(error) });
    if (lives === 1) return;
    await simulation.moment(dice);
    await clock.sleep(dice.scale(1, 1000));
    if (dice.chance(0.3)) await client.close();
    else kill(dice.chance(0.3));
  }
}

async function decideParked(simulation: Simulation, node: string, deals: readonly Deal[]): Promise<void> {
  const { transactions: parked } = await simulation.ask(node, listPrepared, { parkedOnly: true });
  for (const { id } of parked) {
    const deal = deals.find(({ ids }) => ids.has(id))!;
    const decision = (deal.outcome ??= "rollback");
    await note(simulation, deal, decision, async () => {
      const decisions = { ids: [id], decisions: [writeAnswer(decision)] };
      const [ruling] = (await simulation.ask(node, decidePrepared, { decisions })).rulings;
      if (ruling?.refusal) throw new HopmqError("REFUSED", ruling.refusal.message);
    });
  }
}

async function note({ clock }: Simulation, deal: Deal, decision: Decision, tell: () => Promise<void>) {
  deal.toldAtMs[decision] ??= clock.now();
  try {
    await tell();
    deal.confirmed.add(decision);
  } catch (error) {
    shrug(error);
    if ((error as HopmqError).code === "ALREADY_DECIDED") deal.refused.add(decision);
  }
}

async function consume(simulation: Simulation, dice: Dice, node: string, deals: Deal[]): Promise<void> {
  const { clock, sites } = simulation;
  const [first, ...later] = STAGES;
  const record = (message: Message): void => {
    const { body, type, address, id, reason } = message;
    const arrival = { item: Number(type), stage: address.split("@")[0]!, id, atMs: clock.now() };
    deals[serialOf(body, undefined)]?.arrivals.push({ ...arrival, isDead: reason !== undefined });
  };
  const { client: reader } = await simulation.launch(node, dice);
  for (const queue of [...later, DEAD_LETTERS]) reader.consume(queue, record, { concurrency: 100 });

  for (let lives = dice.between(1, 3); lives > 0; lives--) {
    const { client, kill } = await simulation.launch(node, dice, { timeout: dice.pick([300, Infinity]) });
    const pass = async (message: Message): Promise<void> => {
      record(message);
      // Now and then for longer than its lease.
      if (dice.chance(0.3)) await clock.sleep(dice.chance(0.03) ? 35_000 : dice.scale(1, 300));
      const step = client.transaction((tx) => {
        tx.ack(message);
        for (const stage of later)
          tx.send(`${stage}@${dice.pick(sites).node}`, message.body, { type: message.type });
      });
      await step.finally(() => void message.retry({ delay: 500 }));
    };
    const consumer = client.consume(first, pass, { concurrency: dice.pick([3, 50]), onError: shrug });
    if (lives === 1) return consumer.done;
    await simulation.moment(dice);
    kill(dice.chance(0.3));
  }
}

/** Whatever is refused or interrupted is judged by where its messages end. */
function shrug(error: unknown): void {
  if (!(error instanceof HopmqError) || ["INTERNAL", "PROTOCOL_ERROR", "BAD_ARGUMENT"].includes(error.code))
    throw error;
}
