import { withCommas } from "../../src/model/text.js";
import type { BrokerServer } from "./broker.js";
import { median, perSecond, sum } from "./figures.js";
import type { Stage } from "./stage.js";

const ROUNDS = 3;

/** Running servers, and the work that they do in each round. */
export interface Runner {
  readonly name: string;
  readonly servers: readonly BrokerServer[];
  readonly count: number;
  /** Gets `count` messages through, and returns the time that it took. */
  readonly carry: (count: number) => Promise<number>;
}

/** Each is the median of the rounds. */
export interface Result {
  readonly rate: number;
  /** CPU time for a message, in each server and last in the clients. */
  readonly eachMicroseconds: readonly number[];
  readonly totalMicroseconds: number;
}

/** After a round to warm up, the runners take turns, so that a noisy spell falls on all. */
export async function race(stage: Stage, runners: readonly Runner[]): Promise<Result[]> {
  for (const { carry, count } of runners) await carry(count);
  const rounds = runners.map((): Result[] => []);
  for (let round = 0; round < (stage.quick ? 1 : ROUNDS); round++)
    for (const [index, runner] of runners.entries()) rounds[index]!.push(await runRound(runner));
  return rounds.map((results) => ({
    rate: median(results.map(({ rate }) => rate)),
    eachMicroseconds: results[0]!.eachMicroseconds.map((_, index) =>
      median(results.map(({ eachMicroseconds }) => eachMicroseconds[index]!)),
    ),
    totalMicroseconds: median(results.map(({ totalMicroseconds }) => totalMicroseconds)),
  }));
}

async function runRound({ name, servers, count, carry }: Runner): Promise<Result> {
  const cpuMs = () => [...servers.map((server) => server.cpuMs), ownCpuMs()];
  const before = cpuMs();
  const rate = perSecond(count, await carry(count));
  const eachMicroseconds = cpuMs().map((ms, index) => ((ms - before[index]!) * 1000) / count);
  const costs = eachMicroseconds.map(
    (cost, index) => `${servers[index]?.name ?? "clients"} ${cost.toFixed(1)}`,
  );
  console.error(`  ${name}: ${withCommas(Math.round(rate))}/s. CPU µs a message: ${costs.join(", ")}`);
  return { rate, eachMicroseconds, totalMicroseconds: sum(eachMicroseconds) };
}

function ownCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
