import { KiB } from "../../../src/model/units.js";
import { inTurn, median, percentile } from "../figures.js";
import type { Section } from "../figures.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const SAMPLES = 2000;

/** From a send at the first node to its arrival at the last, with nothing else on the way. */
export const latency: Section = async (stage, brokers) => {
  const samples = await inTurn(stage, brokers, async (broker) => {
    const traffic = new Traffic(KiB);
    const { send } = await broker.startChain(traffic.check);
    await oneAtATime(traffic, send, stage.scaled(SAMPLES));
    return oneAtATime(traffic, send, stage.scaled(SAMPLES));
  });
  return [
    { measure: "Latency: median", values: samples.map(median), unit: "milliseconds" },
    {
      measure: "Latency: 99th percentile",
      values: samples.map((times) => percentile(times, 0.99)),
      unit: "milliseconds",
    },
  ];
};

export async function oneAtATime(traffic: Traffic, send: Send, count: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < count) times.push(await traffic.carry(send, 1));
  return times;
}
