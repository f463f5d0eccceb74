import { withCommas } from "../../../src/model/text.js";
import { KiB } from "../../../src/model/units.js";
import { atMost, percentile } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 10;
const COUNT = 200;

/** By then Node has compiled nearly all that it is going to, in the nodes and in the client. */
const LONG_RUN = 10_000;

interface Chain {
  readonly traffic: Traffic;
  readonly send: Send;
}

/** From a send at the first node to its arrival at the last, with nothing else on the way. */
export const latency: Section = async (stage, brokers) => {
  const count = stage.scaled(COUNT);
  const chains: Chain[] = [];
  for (const broker of brokers) {
    const traffic = new Traffic(KiB);
    const { send } = await broker.startChain(traffic.check);
    await oneAtATime(traffic, send, ROUNDS * count);
    chains.push({ traffic, send });
  }
  const early = await figuresOf("Latency", chains, count);
  for (const { traffic, send } of chains)
    await oneAtATime(traffic, send, stage.scaled(LONG_RUN) - traffic.sent);
  const late = await figuresOf(`Latency after ${withCommas(LONG_RUN)} messages`, chains, count);
  return [...early.map((figure) => ({ ...figure, against: { RabbitMQ: atMost(1) } })), ...late];
};

/** The brokers take turns. */
async function figuresOf(measure: string, chains: readonly Chain[], count: number): Promise<Figure[]> {
  const samples = chains.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, { traffic, send }] of chains.entries())
      samples[index]?.push(...(await oneAtATime(traffic, send, count)));
  }
  return Object.entries({ median: 0.5, "99th percentile": 0.99 }).map(([name, share]) => ({
    measure: `${measure}: ${name}`,
    values: samples.map((times) => percentile(times, share)),
    unit: "milliseconds",
  }));
}

export async function oneAtATime(traffic: Traffic, send: Send, count: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < count) times.push(await traffic.carry(send, 1));
  return times;
}
