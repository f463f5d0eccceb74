import type { Socket } from "node:net";
import { join } from "node:path";
import { KiB } from "../../../src/model/units.js";
import { Mosquitto, WITHOUT_MOSQUITTO } from "../../../test/support/mosquitto.js";
import { MAIN } from "../../../test/support/processes.js";
import { RabbitMq, WITHOUT_RABBITMQ } from "../../../test/support/rabbitmq.js";
import { atLeast, median, perSecond } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { consumeOn, senderOn } from "../rabbitmq.js";
import { Server } from "../server.js";
import type { Stage } from "../stage.js";
import { orThrow, Traffic, WINDOW } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 3;
const LEAST_SHARE = 0.5;

/** A broker, through its usual client. `place` is a topic or a queue. */
interface Peer {
  readonly name: string;
  readonly command: readonly [kind: string, url: string];
  readonly count: number;
  sender(place: string): Promise<Send>;
  consume(place: string, arrived: (body: Buffer) => void): Promise<void>;
}

export const mqttBridge: Section = async (stage) => {
  if (WITHOUT_MOSQUITTO) return leftOut("Mosquitto");
  const broker = await Mosquitto.create();
  stage.onDestroy(() => broker.destroy());
  const connect = async () => {
    const client = await broker.connect({ properties: { receiveMaximum: WINDOW } });
    (client.stream as Socket).setNoDelay();
    return client;
  };
  return compare(stage, {
    name: "Mosquitto",
    command: ["mqtt", broker.url],
    count: 30_000,
    async sender(topic) {
      const client = await connect();
      return (body, confirmed) => client.publish(topic, body, { qos: 1 }, orThrow(confirmed));
    },
    async consume(topic, arrived) {
      await (await connect()).on("message", (_, body) => arrived(body)).subscribeAsync(topic, { qos: 1 });
    },
  });
};

export const amqpBridge: Section = async (stage) => {
  if (WITHOUT_RABBITMQ) return leftOut("RabbitMQ");
  const broker = await RabbitMq.create();
  stage.onDestroy(() => broker.destroy());
  const open = async (queue: string) => {
    const channel = await broker.channel();
    await channel.assertQueue(queue, { durable: true });
    return channel;
  };
  return compare(stage, {
    name: "RabbitMQ",
    command: ["amqp", broker.url],
    count: 15_000,
    sender: async (queue) => senderOn(await open(queue), queue),
    consume: async (queue, arrived) => consumeOn(await open(queue), queue, arrived),
  });
};

/** The broker alone, then into a node, then out of one. They take turns in each round, as the machine's speed wanders. */
async function compare(stage: Stage, peer: Peer): Promise<Figure[]> {
  const [site] = (await startSites(stage, ["mq1"])).sites;
  const [alone, inward, outward] = [new Traffic(KiB), new Traffic(KiB), new Traffic(KiB)];
  await peer.consume("alone", alone.check);
  await consume(site, "in", inward.check);
  await peer.consume("out", outward.check);
  const ways = [
    { traffic: alone, send: await peer.sender("alone") },
    { traffic: inward, send: await peer.sender("in") },
    { traffic: outward, send: await senderTo(site, "out") },
  ].map((way) => ({ ...way, rates: [] as number[] }));
  const flags = "--name bench --in in --to in --out out".split(" ");
  const profile = stage.profiles ? ["--cpu-prof", `--cpu-prof-dir=${join(stage.profiles, "bridge")}`] : [];
  const command = [MAIN, "--node", site.address, "bridge", ...peer.command, ...flags];
  const bridge = new Server("bridge", [process.execPath, ...profile, ...command], "to take messages");
  await bridge.start();
  stage.onClear(() => bridge.stop());

  const count = stage.scaled(peer.count);
  for (let round = 0; round <= ROUNDS; round++)
    for (const { traffic, send, rates } of ways)
      rates.push(perSecond(count, await traffic.carry(send, count)));
  for (const { rates } of ways) console.error(`  ${rates.map(Math.round).join("/s, ")}/s`);
  // The first round warms up.
  const [own, ...bridged] = ways.map(({ rates }) => median(rates.slice(1)));
  return [
    { measure: `${peer.name} alone, 1 KiB`, values: [own!], unit: "perSecond" },
    ...[`from ${peer.name}`, `to ${peer.name}`].flatMap((way, index): Figure[] => [
      { measure: `Bridge ${way}`, values: [bridged[index]!], unit: "perSecond" },
      {
        measure: `Bridge ${way}, against it alone`,
        values: [bridged[index]! / own!],
        unit: "times",
        target: atLeast(LEAST_SHARE),
      },
    ]),
  ];
}

function leftOut(broker: string): Figure[] {
  console.error(`  ${broker} is not installed, so this is left out.`);
  return [];
}
