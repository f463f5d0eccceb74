import { KiB } from "../../../src/model/units.js";
import { atMost, mean, ratioFigure } from "../figures.js";
import type { Section } from "../figures.js";
import { startRow } from "../hopmq.js";
import { race } from "../race.js";
import type { Result, Runner } from "../race.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

/** Whether a hop costs more in a chain of ten nodes than in one of three. */
export const longChain: Section = async (stage) => {
  const runners = [await startRunner(stage, 3), await startRunner(stage, stage.quick ? 5 : 10)];
  const [short, long] = (await race(stage, runners)) as [Result, Result];
  return [
    { measure: "Chain of 10: messages", values: [long.rate], unit: "perSecond" },
    { measure: "Chain of 10: CPU a message a hop", values: [hopMicroseconds(long)], unit: "microseconds" },
    ratioFigure(
      "Chain of 10: CPU a message a hop, against a chain of 3",
      hopMicroseconds(long) / hopMicroseconds(short),
      atMost(1.2),
    ),
  ];
};

async function startRunner(stage: Stage, length: number): Promise<Runner> {
  const traffic = new Traffic(KiB);
  const { servers, send } = await startRow(stage, length, traffic.check);
  const carry = (count: number) => traffic.carry(send, count);
  return { name: `${length} nodes`, servers, count: stage.scaled(100_000), carry };
}

/** Leaves out the two ends and the clients. Shared among more hops, their cost would flatter the longer chain. */
function hopMicroseconds({ eachMicroseconds }: Result): number {
  return mean(eachMicroseconds.slice(1, -2));
}
