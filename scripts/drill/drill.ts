import { setTimeout as sleep } from "node:timers/promises";
import { plural, withCommas } from "../../src/model/text.js";
import { formatSize } from "../../src/model/units.js";
import { Dice } from "../../test/simulation/dice.js";
import { audit } from "./audit.js";
import type { Balance } from "./audit.js";
import type { Book } from "./books.js";
import type { Estate } from "./estate.js";
import type { Layout } from "./layout.js";
import { drawRound, FEWEST_ROUNDS } from "./rounds.js";
import { Trade } from "./trade.js";

export interface Plan {
  readonly seed: number;
  readonly forMs: number;
  readonly layout: Layout;
}

/** Trades through round after round of faults, and then judges. Returns the violations. */
export async function drill(estate: Estate, plan: Plan, halt: AbortController): Promise<string[]> {
  const { seed, forMs, layout } = plan;
  const dice = new Dice(seed);
  for (const name of estate.names) await estate.start(name);
  const trade = await Trade.open(estate, layout, dice.fork("trade"), halt);
  await trade.catchUp();
  say("Sales and readings go up, and prices come down. Origins keep no copy of a reading.");

  const endMs = performance.now() + forMs;
  let rounds = 0;
  for (; rounds < FEWEST_ROUNDS || performance.now() < endMs; rounds++) {
    const { disaster, mishaps } = drawRound(layout, rounds, dice.fork(rounds));
    say(`${disaster.story}.\n       Meanwhile: ${mishaps.map(({ blow }) => blow.story).join(", ")}.`);
    await Promise.all([
      disaster.strike(estate, trade),
      ...mishaps.map(({ blow, afterMs }) => sleep(afterMs).then(() => blow.strike(estate, trade))),
    ]);
    await trade.catchUp();
  }

  say("The shops close, and every queue is reconciled.");
  await Promise.all(trade.senders.map((sender) => sender.stop()));
  const books = [...trade.books.keys()];
  const balances = new Map<string, Balance[]>();
  for (const book of books)
    if (!balances.has(book.address)) balances.set(book.address, await reconcile(estate, book));
  for (const name of estate.names)
    await estate.until(`the queues of ${name} to empty`, async () => (await estate.depth(name)) === 0);
  await estate.until("the answers to all acknowledgements", () =>
    books.every(({ deliveries }) => deliveries.every(({ acknowledged }) => acknowledged !== undefined)),
  );

  const verdicts = books.map((book) => audit(book, balances.get(book.address) ?? []));
  say(`${describeLoad(trade)}, through ${plural(rounds, "round")} of faults.`);
  for (const queue of new Set(books.map((book) => book.queue))) {
    const rows = [...balances].flatMap(([address, each]) => (address.startsWith(`${queue}@`) ? each : []));
    const [accepted, arrived, lost] = (["accepted", "arrived", "lost"] as const).map((figure) =>
      withCommas(sum(rows.map((row) => row[figure]))),
    );
    console.log(`       hopmq reconcile ${queue}: ${accepted} accepted, ${arrived} arrived, ${lost} lost.`);
  }
  console.log("\nLost, as the guarantees allow:");
  for (const loss of verdicts.flatMap(({ losses }) => losses)) console.log(`  ${loss}`);
  return [...verdicts.flatMap(({ violations }) => violations), ...loggedErrors(estate)];
}

/** Asks until every origin has answered and nothing is on the way. The status is 1 if anything is lost. */
async function reconcile(estate: Estate, { queue, node, address }: Book): Promise<Balance[]> {
  let rows: Balance[] = [];
  const unsettled = (): Balance[] => rows.filter(({ answered, onTheWay }) => !answered || onTheWay > 0);
  await estate.until(
    () => `reconcile to settle ${address}: ${JSON.stringify(unsettled())}`,
    async () => {
      rows = await estate.hopmq<Balance[]>(`-n ${node} reconcile ${queue}`, [0, 1]);
      return unsettled().length === 0;
    },
  );
  return rows;
}

/** A loss is the only error that these faults give a node cause to log. */
function loggedErrors({ runs }: Estate): string[] {
  return [...runs].flatMap(([name, each]) =>
    each
      .flatMap(({ log }) => log)
      .filter(({ level, code }) => level === "error" && code !== "MESSAGES_LOST")
      .map(({ msg }) => `${name} logged an error: ${msg}`),
  );
}

function describeLoad({ senders, books }: Trade): string {
  const sent = plural(sum(senders.map(({ ids }) => ids.length)), "message");
  const size = formatSize(sum(senders.map(({ bytes }) => bytes)));
  const deliveries = withCommas(sum(Array.from(books.keys(), (book) => book.deliveries.length)));
  return `${sent} of ${size} in all were sent, and there were ${deliveries} deliveries`;
}

function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** After the minutes and seconds since the drill began. */
export function say(text: string): void {
  const seconds = Math.floor(performance.now() / 1000);
  const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  console.log(`${time.padStart(5)}  ${text}`);
}
