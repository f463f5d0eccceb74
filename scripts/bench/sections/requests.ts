import { randomBytes } from "node:crypto";
import { KiB } from "../../../src/model/units.js";
import { atMost, median, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { startChain } from "../hopmq.js";
import { Traffic } from "../traffic.js";
import { oneAtATime } from "./latency.js";

const SAMPLES = 400;
const ROUNDS = 5;
const ASKERS = 100;

/** A request to a service at the far end of the chain and its reply, against one message on the same nodes. */
export const requests: Section = async (stage) => {
  const traffic = new Traffic(KiB);
  const { sites, send } = await startChain(stage, traffic.check);
  await (await sites[2].connect()).reply("service:echo", ({ body }) => body).ready;
  const mq = await sites[0].connect();
  const ask = async (): Promise<void> => {
    const body = randomBytes(KiB);
    if (!body.equals((await mq.request("service:echo", body)).body))
      throw new Error("A reply is not its request's.");
  };
  const askInTurn = async (count: number): Promise<number[]> => {
    const times: number[] = [];
    while (times.length < count) times.push(await timed(ask));
    return times;
  };

  const count = stage.scaled(SAMPLES);
  const [oneWay, roundTrip]: [number[], number[]] = [[], []];
  for (let round = -ROUNDS; round < ROUNDS; round++) {
    const times = [await oneAtATime(traffic, send, count), await askInTurn(count)] as const;
    if (round < 0) continue;
    oneWay.push(...times[0]);
    roundTrip.push(...times[1]);
  }
  const elapsedMs = await timed(() => Promise.all(Array.from({ length: ASKERS }, () => askInTurn(count))));
  return [
    { measure: "Request over two hops and back: median", values: [median(roundTrip)], unit: "milliseconds" },
    {
      measure: "Request over two hops and back: against one way",
      values: [median(roundTrip) / median(oneWay)],
      unit: "times",
      target: atMost(2.5),
    },
    {
      measure: `Requests, ${ASKERS} at a time`,
      values: [perSecond(ASKERS * count, elapsedMs)],
      unit: "perSecond",
    },
  ];
};
