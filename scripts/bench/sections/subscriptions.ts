import { atMost, median } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, startSites } from "../hopmq.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const ROUNDS = 3;
const TOPICS = 100;

/** What routing a publication costs must not follow the number of subscriptions. */
export const subscriptions: Section = async (stage) => {
  const runs = [await prepare(stage, TOPICS), await prepare(stage, stage.scaled(100_000))];
  const costs: number[][] = [[], []];
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, run] of runs.entries()) costs[index]!.push(await run());
  }
  const [few = NaN, many = NaN] = costs.map((rounds) => median(rounds.slice(1)));
  return [
    {
      measure: "100 subscriptions: CPU a lone publication, at both ends",
      values: [few],
      unit: "microseconds",
    },
    {
      measure: "100,000 subscriptions: against that",
      values: [many / few],
      unit: "times",
      target: atMost(2),
    },
  ];
};

/** Returns what measures one round. */
async function prepare(stage: Stage, patterns: number): Promise<() => Promise<number>> {
  const subscribe = Array.from(
    { length: patterns },
    (_, index) => `sku.${index}.${["*", "**", "price"][index % 3]}`,
  );
  const { sites } = await startSites(stage, ["mq1", "mq2", "mq3"], {
    nodes: { mq3: { queues: { prices: { subscribe } } } },
  });
  const [first, , last] = sites;
  const traffic = new Traffic(256);
  await consume(last, "prices", traffic.check);
  const client = await first.connect();
  // Each publication has a bundle to itself, and so is routed by itself: a stated priority and none never share one.
  const send = (body: Buffer, confirmed: () => void) => {
    const topic = `sku.${(traffic.sent % TOPICS) * Math.floor(patterns / TOPICS)}.price`;
    const priority = Math.floor(traffic.sent / TOPICS) % 2 === 0 ? 4 : undefined;
    void client.publish(topic, body, { priority }).then(confirmed);
  };
  const count = stage.scaled(10_000);
  const cpuMs = () => first.server.cpuMs + last.server.cpuMs;
  return async () => {
    const before = cpuMs();
    await traffic.carry(send, count);
    return ((cpuMs() - before) * 1000) / count;
  };
}
