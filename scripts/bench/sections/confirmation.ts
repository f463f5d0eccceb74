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

/** Before and after the statement of a new flow, and then until after the origin has closed it. */
const ARRIVED_MS = 1000;
const CONFIRMED_MS = 3000;
const IDLE_MS = 35_000;

/** The chain with confirmation, without it and with keep_at_origin, and meanwhile the bytes on a line that is idle. */
export const confirmation: Section = async (stage) => {
  const line = await watchLine(stage);
  const count = stage.scaled(COUNT);
  const preload = import.meta.resolve("../no-confirmation.js");
  const variants: NetworkOptions[] = [
    { flags: [`--import=${preload}`] },
    { flags: [`--import=${preload}?apply`] },
    { flags: [`--import=${preload}`], nodes: { mq3: { queues: { orders: { keep_at_origin: "1h" } } } } },
  ];
  const chains = [];
  for (const options of variants) {
    const traffic = new Traffic(KiB);
    const { send } = await startChain(stage, traffic.check, options);
    await traffic.carry(send, 4 * count);
    chains.push({ traffic, send, rates: [] as number[] });
  }
  for (let round = 0; round < (stage.quick ? 1 : ROUNDS); round++) {
    for (const { traffic, send, rates } of [...chains.slice(round % 3), ...chains.slice(0, round % 3)])
      rates.push(perSecond(count, await traffic.carry(send, count)));
  }
  const [usual = [], without = [], keeping = []] = chains.map(({ rates }) => rates);
  const ratio = (rates: number[], base: number[]) => median(rates.map((rate, round) => rate / base[round]!));
  return [
    {
      measure: "Confirmation: the chain's rate, against the same without it",
      values: [ratio(usual, without)],
      unit: "times",
      target: atLeast(0.97),
    },
    {
      measure: "Confirmation: the rate with keep_at_origin, against the same without it",
      values: [ratio(keeping, usual)],
      unit: "times",
    },
    {
      measure: "Confirmation: one statement and its answer",
      values: [line.confirmingBytes],
      unit: "fewBytes",
    },
    {
      measure: "Confirmation: an idle line",
      values: [await line.idleBytes()],
      unit: "fewBytes",
      target: atMost(0),
    },
  ];
};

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
  const idle = sleep(stage.quick ? 0 : IDLE_MS);
  return {
    confirmingBytes: confirmed - arrived,
    idleBytes: () => idle.then(() => bytes.up + bytes.down - confirmed),
  };
}
