import { KiB } from "../../../src/model/units.js";
import { atLeast, atMost, mean, median, ratioFigure } from "../figures.js";
import type { Section } from "../figures.js";
import { restart, startRow } from "../hopmq.js";
import { race } from "../race.js";
import type { Result, Runner } from "../race.js";
import { peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const RESTARTS = 7;

/** Whether a node costs more in a chain of ten than in one of three. */
export const longChain: Section = async (stage) => {
  const [short, long] = [await startRunner(stage, 3), await startRunner(stage, stage.quick ? 5 : 10)];
  const [inShort, inLong] = (await race(stage, [short, long])) as [Result, Result];
  const peaks = { short: Math.max(...short.peaks), long: Math.max(...long.peaks) };
  const crowded = await hopsAtOnce(stage, short, long);
  for (let round = 0; round < (stage.quick ? 1 : RESTARTS); round++)
    for (const { sites, restarts } of [short, long]) restarts.push(await restart(sites[1]!));

  const hop = ({ eachMicroseconds }: Result) => hopMicroseconds(eachMicroseconds.slice(0, -1));
  const against = (what: string) => `Chain of 10: ${what}, against a chain of 3`;
  return [
    { measure: "Chain of 10: messages", values: [inLong.rate], unit: "perSecond" },
    // All the nodes share the same cores, so a message that passes more of them must take longer.
    ratioFigure(
      against("messages times nodes"),
      (inLong.rate * long.sites.length) / (inShort.rate * short.sites.length),
      atLeast(0.8),
    ),
    { measure: "Chain of 10: CPU a message a hop", values: [hop(inLong)], unit: "microseconds" },
    ratioFigure(against("CPU a message a hop"), hop(inLong) / hop(inShort), atMost(1.2)),
    {
      measure: `${against("CPU a message a hop")} that runs at the same time`,
      values: [crowded],
      unit: "times",
    },
    ratioFigure(against("peak memory of any node"), peaks.long / peaks.short, atMost(1.2)),
    ratioFigure(against("restart"), median(long.restarts) / median(short.restarts), atMost(1.2)),
  ];
};

async function startRunner(stage: Stage, length: number) {
  const traffic = new Traffic(KiB);
  const { sites, servers, send } = await startRow(stage, length, traffic.check);
  const [peaks, restarts]: [number[], number[]] = [[], []];
  const carry = async (count: number): Promise<number> => {
    const carried = traffic.carry(send, count);
    peaks.push(...(await peakMemory(servers, () => carried)));
    return carried;
  };
  return { name: `${length} nodes`, sites, servers, count: stage.scaled(100_000), carry, peaks, restarts };
}

/** A hop's cost in one chain against its cost in another, while the nodes of both compete for the same cores. */
async function hopsAtOnce(stage: Stage, short: Runner, long: Runner): Promise<number> {
  const both: Runner = {
    name: "both at once",
    servers: [...short.servers, ...long.servers],
    count: long.count,
    carry: async (count) => Math.max(...(await Promise.all([short.carry(count), long.carry(count)]))),
  };
  const [{ eachMicroseconds }] = (await race(stage, [both])) as [Result];
  const split = short.servers.length;
  return (
    hopMicroseconds(eachMicroseconds.slice(split, -1)) / hopMicroseconds(eachMicroseconds.slice(0, split))
  );
}

/** Leaves out the two ends. Shared among more hops, their cost would flatter the longer chain. */
function hopMicroseconds(nodes: readonly number[]): number {
  return mean(nodes.slice(1, -1));
}
