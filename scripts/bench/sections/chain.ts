import { KiB } from "../../../src/model/units.js";
import type { Broker } from "../broker.js";
import { atLeast } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { race } from "../race.js";
import type { Runner } from "../race.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

/** Work that every broker is given. By default one client sends messages of 1 KiB over the chain. */
interface Load {
  readonly name: string;
  readonly count: number;
  readonly against: Figure["against"];
  readonly start?: "startChain" | "startAlone";
  readonly size?: number;
  readonly senders?: number;
  /** What each sender may have unconfirmed. */
  readonly window?: number;
}

export const chain: Section = async (stage, brokers) => [
  ...(await compare(stage, brokers, {
    name: "Chain, 1 KiB",
    count: 100_000,
    against: { NATS: atLeast(1.2), RabbitMQ: atLeast(4) },
  })),
  ...(await compare(stage, brokers, {
    name: "Chain, 256 B",
    size: 256,
    count: 200_000,
    against: { NATS: atLeast(1.5) },
  })),
];

/** Each client has a connection of its own and awaits every send, so none can gather its messages into bundles. */
export const clients: Section = (stage, brokers) =>
  compare(stage, brokers, {
    name: "Chain, 100 clients that await each send",
    senders: 100,
    window: 1,
    count: 30_000,
    against: { RabbitMQ: atLeast(1) },
  });

export const oneNode: Section = (stage, brokers) =>
  compare(stage, brokers, {
    name: "One node, 1 KiB",
    start: "startAlone",
    count: 200_000,
    against: { NATS: atLeast(1) },
  });

async function compare(stage: Stage, brokers: readonly Broker[], load: Load): Promise<Figure[]> {
  const runners: Runner[] = [];
  for (const broker of brokers) runners.push(await startRunner(stage, broker, load));
  const results = await race(stage, runners);
  await stage.clear();
  const { name, against } = load;
  return [
    { measure: `${name}: messages`, values: results.map(({ rate }) => rate), unit: "perSecond", against },
    {
      measure: `${name}: CPU a message`,
      values: results.map(({ totalMicroseconds }) => totalMicroseconds),
      unit: "microseconds",
    },
  ];
}

async function startRunner(stage: Stage, broker: Broker, load: Load): Promise<Runner> {
  const { start = "startChain", size = KiB, senders = 1, window } = load;
  const traffic = new Traffic(size);
  const { servers, send, addSender } = await broker[start](traffic.check);
  const sends = [send];
  while (sends.length < senders) sends.push(await addSender());
  return {
    name: `${load.name}, ${broker.name}`,
    servers,
    count: stage.scaled(load.count * (broker.roundShare ?? 1)),
    carry: (count) => traffic.carry(sends, count, window),
  };
}
