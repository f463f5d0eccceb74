import { withCommas } from "../../../src/model/text.js";
import { formatSize, KiB } from "../../../src/model/units.js";
import type { Broker } from "../broker.js";
import { atLeast, median, perSecond } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const ROUNDS = 3;

const LOADS = [
  { size: KiB, count: 100_000, ratio: 0.75 },
  { size: 256, count: 200_000, ratio: 1 },
];

/** The rate over three nodes. The brokers take turns, so that a noisy spell falls on both. */
export const chain: Section = async (stage, brokers) => {
  const figures: Figure[] = [];
  for (const { size, count, ratio } of LOADS) {
    const runners = [];
    for (const broker of brokers) runners.push(await warmUp(stage, broker, size, stage.scaled(count)));
    for (let round = 0; round < ROUNDS; round++) for (const runner of runners) await runner.run();
    await stage.clear();
    figures.push(
      {
        measure: `Chain, ${formatSize(size)}: messages`,
        values: runners.map(({ rates }) => median(rates)),
        unit: "perSecond",
        target: { ...atLeast(ratio), ratio: true },
      },
      {
        measure: `Chain, ${formatSize(size)}: CPU a message, all four processes`,
        values: runners.map(({ costs }) => median(costs)),
        unit: "microseconds",
      },
    );
  }
  return figures;
};

async function warmUp(stage: Stage, broker: Broker, size: number, count: number) {
  const traffic = new Traffic(size);
  const { servers, send } = await broker.startChain(traffic.check);
  await traffic.carry(send, count);

  const rates: number[] = [];
  const costs: number[] = [];
  const names = [...servers.map(({ name }) => name), "clients"];
  const cpuMs = () => [...servers.map((server) => server.cpuMs), ownCpuMs()];
  const run = async () => {
    const before = cpuMs();
    const rate = perSecond(count, await traffic.carry(send, count));
    const spent = cpuMs().map((ms, index) => ((ms - before[index]!) * 1000) / count);
    rates.push(rate);
    costs.push(spent.reduce((sum, cost) => sum + cost));
    const each = spent.map((cost, index) => `${names[index]} ${cost.toFixed(1)}`).join(", ");
    console.error(
      `  ${broker.name}, ${formatSize(size)}: ${withCommas(Math.round(rate))}/s. CPU µs a message: ${each}`,
    );
  };
  return { rates, costs, run };
}

function ownCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
