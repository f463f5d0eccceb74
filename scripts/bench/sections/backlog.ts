import { KiB } from "../../../src/model/units.js";
import { atLeast, inTurn, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { peakMemory } from "../server.js";
import { Traffic } from "../traffic.js";

/** Messages wait at the first node while the middle one is stopped, and then drain. */
export const backlog: Section = async (stage, brokers) => {
  const count = stage.scaled(200_000);
  const results = await inTurn(stage, brokers, async (broker) => {
    const traffic = new Traffic(KiB);
    const { servers, send } = await broker.startChain(traffic.check);
    const [first, middle] = servers;
    await middle.stop();
    const [memory = NaN] = await peakMemory([first], () => traffic.send(send, count));
    await middle.start();
    // The wait for the link is measured with the crashes.
    await traffic.arrival(1);
    const drainMs = await timed(() => traffic.arrival());
    traffic.audit();
    return { memory, rate: perSecond(count, drainMs) };
  });
  return [
    {
      measure: "Backlog of 200,000: peak memory",
      values: results.map(({ memory }) => memory),
      unit: "bytes",
    },
    {
      measure: "Backlog of 200,000: drain",
      values: results.map(({ rate }) => rate),
      unit: "perSecond",
      against: { NATS: atLeast(0.8), RabbitMQ: atLeast(4) },
    },
  ];
};
