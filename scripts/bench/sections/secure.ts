import { KiB } from "../../../src/model/units.js";
import { atLeast, median, perSecond } from "../figures.js";
import type { Section } from "../figures.js";
import { startChain } from "../hopmq.js";
import type { NetworkOptions } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const ROUNDS = 5;

const ACCESS = {
  nodes: { mq1: { send: ["orders@mq3"] } },
  clients: { bench: { send: ["orders@mq3"], receive: ["orders@mq3"] } },
};

/** The chain with TLS and access rules, and without. They take turns, so that a noisy spell falls on both. */
export const secure: Section = async (stage) => {
  const count = stage.scaled(100_000);
  // What a leaf sends is checked again by its neighbour.
  const nodes = { mq1: { transit: false } };
  const warmChain = async (options: NetworkOptions) => {
    const traffic = new Traffic(KiB);
    const { send } = await startChain(stage, traffic.check, options);
    await traffic.carry(send, count);
    return async () => perSecond(count, await traffic.carry(send, count));
  };
  const [plainRate, securedRate] = [await warmChain({ nodes }), await warmChain({ nodes, access: ACCESS })];
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push({ plain: await plainRate(), secured: await securedRate() });

  const measure = "Chain, 1 KiB, with TLS and access rules";
  return [
    {
      measure: `${measure}: messages`,
      values: [median(rounds.map(({ secured }) => secured))],
      unit: "perSecond",
    },
    {
      measure: `${measure}: rate against plain`,
      values: [median(rounds.map(({ plain, secured }) => secured / plain))],
      unit: "times",
      target: atLeast(0.75),
    },
  ];
};
