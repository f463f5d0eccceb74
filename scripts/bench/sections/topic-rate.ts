import { KiB } from "../../../src/model/units.js";
import { atLeast, median } from "../figures.js";
import type { Section } from "../figures.js";
import { senderTo, startChain } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const ROUNDS = 5;

/** A topic with one subscriber takes the same way as its queue's name does, and should cost little more. */
export const topicRate: Section = async (stage) => {
  const count = stage.scaled(60_000);
  const traffic = new Traffic(KiB);
  const nodes = { mq3: { queues: { orders: { subscribe: "orders.*" } } } };
  const { sites, send } = await startChain(stage, traffic.check, { nodes });
  const publish = await senderTo(sites[0], "topic:orders.new");
  const shares: number[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    shares.push((await traffic.carry(send, count)) / (await traffic.carry(publish, count)));
  }
  const measure = "A topic over the chain: rate against a queue's";
  return [{ measure, values: [median(shares.slice(1))], unit: "times", target: atLeast(0.8) }];
};
