import { KiB } from "../../../src/model/units.js";
import { atMost, percentile } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 10;
const COUNT = 200;

/** From a send at the first node to its arrival at the last, with nothing else on the way. The brokers take turns. */
export const latency: Section = async (stage, brokers) => {
  const count = stage.scaled(COUNT);
  const chains = [];
  for (const broker of brokers) {
    const traffic = new Traffic(KiB);
    const { send } = await broker.startChain(traffic.check);
    await oneAtATime(traffic, send, ROUNDS * count);
    chains.push({ traffic, send, times: [] as number[] });
  }
  for (let round = 0; round < ROUNDS; round++)
    for (const { traffic, send, times } of chains) times.push(...(await oneAtATime(traffic, send, count)));
  const samples = chains.map(({ times }) => times);
  const figure = (name: string, share: number): Figure => ({
    measure: `Latency: ${name}`,
    values: samples.map((times) => percentile(times, share)),
    unit: "milliseconds",
    against: { RabbitMQ: atMost(1) },
  });
  return [figure("median", 0.5), figure("99th percentile", 0.99)];
};

export async function oneAtATime(traffic: Traffic, send: Send, count: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < count) times.push(await traffic.carry(send, 1));
  return times;
}
