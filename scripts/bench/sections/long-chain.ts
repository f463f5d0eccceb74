import { KiB } from "../../../src/model/units.js";
import { atLeast, atMost, mean, median, ratioFigure } from "../figures.js";
import type { Section } from "../figures.js";
import { restart, startRow } from "../hopmq.js";
import { race } from "../race.js";
import type { Result } from "../race.js";
import { peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const RESTARTS = 7;

/** Whether a node costs more in a chain of ten than in one of three. */
export const longChain: Section = async (stage) => {
  const [short, long] = [await startRunner(stage, 3), await startRunner(stage, stage.quick ? 5 : 10)];
  const [inShort, inLong] = (await race(stage, [short, long])) as [Result, Result];
  for (let round = 0; round < (stage.quick ? 1 : RESTARTS); round++)
    for (const { sites, restarts } of [short, long]) restarts.push(await restart(sites[1]!));

  const against = (what: string) => `Chain of 10: ${what}, against a chain of 3`;
  return [
    { measure: "Chain of 10: messages", values: [inLong.rate], unit: "perSecond" },
    // All the nodes share the same cores, so a message that passes more of them must take longer.
    ratioFigure(
      against("messages times nodes"),
      (inLong.rate * long.sites.length) / (inShort.rate * short.sites.length),
      atLeast(0.8),
    ),
    { measure: "Chain of 10: CPU a message a hop", values: [hopMicroseconds(inLong)], unit: "microseconds" },
    ratioFigure(
      against("CPU a message a hop"),
      hopMicroseconds(inLong) / hopMicroseconds(inShort),
      atMost(1.2),
    ),
    ratioFigure(
      against("peak memory of any node"),
      Math.max(...long.peaks) / Math.max(...short.peaks),
      atMost(1.2),
    ),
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

/** Leaves out the two ends and the clients. Shared among more hops, their cost would flatter the longer chain. */
function hopMicroseconds({ eachMicroseconds }: Result): number {
  return mean(eachMicroseconds.slice(1, -2));
}
