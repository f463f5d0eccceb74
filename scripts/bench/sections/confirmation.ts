import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../../src/model/units.js";
import { atLeast, atMost, median, perSecond } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startChain, startSites } from "../hopmq.js";
import type { NetworkOptions } from "../hopmq.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

/** Many short rounds in turn, since the difference is smaller than the machine's noise from one minute to the next. */
const ROUNDS = 33;
const COUNT = 10_000;

/** The ratio within one set of chains varies by more than the target allows, so several are started afresh. */
const SETS = 6;

const PRELOAD = `--import=${import.meta.resolve("../no-confirmation.js")}`;

const VARIANTS = {
  usual: { flags: [PRELOAD] },
  without: { flags: [`${PRELOAD}?apply`] },
  keeping: { flags: [PRELOAD], nodes: { mq3: { queues: { orders: { keep_at_origin: "1h" } } } } },
} satisfies Record<string, NetworkOptions>;

type Variant = keyof typeof VARIANTS;
type Rates = Record<Variant, number>;

/** Before and after the statement of a new flow, and then until after the origin has closed it. */
const ARRIVED_MS = 1000;
const CONFIRMED_MS = 3000;
const IDLE_MS = 35_000;

/** The chain with confirmation, without it and with keep_at_origin, and then the bytes on a line that is idle. */
export const confirmation: Section = async (stage) => {
  const rounds: Rates[] = [];
  for (let set = 0; set < (stage.quick ? 1 : SETS); set++) {
    rounds.push(...(await runSet(stage, set)));
    await stage.clear();
  }
  const line = await watchLine(stage);
  return [
    {
      measure: "Confirmation: the chain's rate, against the same without it",
      values: [median(rounds.map(({ usual, without }) => usual / without))],
      unit: "times",
      target: atLeast(0.97),
    },
    {
      measure: "Confirmation: the rate with keep_at_origin, against the same without it",
      values: [median(rounds.map(({ keeping, usual }) => keeping / usual))],
      unit: "times",
    },
    {
      measure: "Confirmation: one statement and its answer",
      values: [line.confirmingBytes],
      unit: "fewBytes",
    },
    {
      measure: "Confirmation: an idle line",
      values: [line.idleBytes],
      unit: "fewBytes",
      target: atMost(0),
    },
  ];
};

/** Starts a chain of each variant, and returns their rates in each round. Each goes first in its turn. */
async function runSet(stage: Stage, set: number): Promise<Rates[]> {
  const count = stage.scaled(COUNT);
  const chains = [];
  for (const variant of rotated(Object.keys(VARIANTS) as Variant[], set)) {
    const traffic = new Traffic(KiB);
    const { send } = await startChain(stage, traffic.check, VARIANTS[variant]);
    await traffic.carry(send, 4 * count);
    chains.push({ variant, traffic, send });
  }
  const rounds: Rates[] = [];
  while (rounds.length < (stage.quick ? 1 : ROUNDS)) {
    const rates = { usual: 0, without: 0, keeping: 0 };
    for (const { variant, traffic, send } of rotated(chains, rounds.length))
      rates[variant] = perSecond(count, await traffic.carry(send, count));
    rounds.push(rates);
  }
  console.error(
    `  Set ${set + 1}: ${median(rounds.map(({ usual, without }) => usual / without)).toFixed(3)}`,
  );
  return rounds;
}

function rotated<Item>(items: readonly Item[], by: number): Item[] {
  return items.map((_, index) => items[(index + by) % items.length]!);
}

/** One kept message over a link whose heartbeat is too slow to be counted. */
async function watchLine(stage: Stage) {
  const { sites, proxies } = await startSites(stage, ["store", "hq"], {
    shape: {},
    nodes: { hq: { queues: { sales: { keep_at_origin: "1h" } } } },
    pairs: [["store", "hq", { heartbeat: "1h" }]],
  });
  const [store, hq] = sites;
  const { bytes } = proxies[0]!;
  const traffic = new Traffic(200);
  await consume(hq, "sales", traffic.check);
  await traffic.carry(await senderTo(store, "sales@hq"), 1);
  await sleep(ARRIVED_MS);
  const arrived = bytes.up + bytes.down;
  await sleep(CONFIRMED_MS);
  const confirmed = bytes.up + bytes.down;
  await sleep(stage.quick ? 0 : IDLE_MS);
  return { confirmingBytes: confirmed - arrived, idleBytes: bytes.up + bytes.down - confirmed };
}
