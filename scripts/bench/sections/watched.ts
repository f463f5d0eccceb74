import { KiB } from "../../../src/model/units.js";
import { freePorts } from "../../../test/support/processes.js";
import { atLeast, median, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { startChain } from "../hopmq.js";
import { Scraper } from "../scraper.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

/** Many short rounds in turn, since the difference is smaller than the machine's noise from one minute to the next. */
const ROUNDS = 33;
const COUNT = 10_000;

/** The ratio of one pair of chains varies by more than the target allows, so several are started afresh, each kind first in turn. */
const PAIRS = 8;

/** For messages that are each a bundle, and so each have lines of their own. */
const LONE_COUNT = 100;

const NODES = ["mq1", "mq2", "mq3"];

/** The chain with its logbooks and with every node's metrics read in each round, against one with neither. */
export const watched: Section = async (stage) => {
  const ratios = { bursts: [] as number[], lone: [] as number[] };
  for (let pair = 0; pair < (stage.quick ? 1 : PAIRS); pair++) {
    const first = await startVariant(stage, pair % 2 === 0);
    const second = await startVariant(stage, pair % 2 === 1);
    const chains = pair % 2 === 0 ? ([first, second] as const) : ([second, first] as const);
    for (let round = 0; round < (stage.quick ? 1 : ROUNDS); round++)
      for (const chain of round % 2 ? chains : chains.toReversed()) await chain.round();
    for (const shape of ["bursts", "lone"] as const)
      ratios[shape].push(
        ...chains[0].rates[shape].map((rate, round) => rate / chains[1].rates[shape][round]!),
      );
    console.error(`  Pair ${pair + 1}: ${median(ratios.bursts.slice(-ROUNDS)).toFixed(3)}`);
    await stage.clear();
  }
  return [
    {
      measure: "Logbooks and metrics: the chain's rate, against the same without",
      values: [median(ratios.bursts)],
      unit: "times",
      target: atLeast(0.95),
    },
    { measure: "Logbooks: the same for one message at a time", values: [median(ratios.lone)], unit: "times" },
  ];
};

async function startVariant(stage: Stage, isWatched: boolean) {
  const ports = await freePorts(NODES.length);
  const settings = ports.map((port) => (isWatched ? { http: `127.0.0.1:${port}` } : { logbook: false }));
  const scrapers = isWatched ? ports.map((port) => new Scraper(port)) : [];
  for (const scraper of scrapers) stage.onClear(() => scraper.close());
  const nodes = Object.fromEntries(NODES.map((name, index) => [name, settings[index]!]));
  const traffic = new Traffic(KiB);
  const { send } = await startChain(stage, traffic.check, { nodes });
  const count = stage.scaled(COUNT);
  await traffic.carry(send, 4 * count);
  const rates = { bursts: [] as number[], lone: [] as number[] };
  const oneAtATime = async (): Promise<void> => {
    for (let left = LONE_COUNT; left > 0; left--) await traffic.carry(send, 1);
  };
  const round = async (): Promise<void> => {
    const [ms] = await Promise.all([
      traffic.carry(send, count),
      ...scrapers.map((scraper) => scraper.scrape()),
    ]);
    rates.bursts.push(perSecond(count, ms));
    rates.lone.push(perSecond(LONE_COUNT, await timed(oneAtATime)));
  };
  return { rates, round };
}
