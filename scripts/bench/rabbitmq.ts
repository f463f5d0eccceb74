import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { ConfirmChannel } from "amqplib";
import { RabbitMq, SYSTEM_RABBITMQ } from "../../test/support/rabbitmq.js";
import type { Arrived, Broker, BrokerServer, Chain, Row } from "./broker.js";
import { cpuMsOf, memoryOf } from "./server.js";
import type { Stage } from "./stage.js";
import { orThrow, WINDOW } from "./traffic.js";
import type { Send } from "./traffic.js";

const QUEUE = "orders";

/** conda-forge's is years newer than Debian's, and so the fairer rival. */
const CONDA_PREFIX = "/opt/rabbitmq";
const FROM_CONDA = {
  program: join(CONDA_PREFIX, "lib/rabbitmq/sbin/rabbitmq-server"),
  path: `${CONDA_PREFIX}/bin:${process.env.PATH}`,
};
const INSTALLATION = existsSync(FROM_CONDA.program) ? FROM_CONDA : SYSTEM_RABBITMQ;

/** Undefined if RabbitMQ is not installed. */
export function rabbitMqVersion(): string | undefined {
  if (!INSTALLATION) return undefined;
  const plugins = join(realpathSync(INSTALLATION.program), "../../plugins");
  const names = existsSync(plugins) ? readdirSync(plugins) : [];
  return /^rabbit-(\d+\.\d+\.\d+)/m.exec(names.join("\n"))?.[1] ?? "of an unknown version";
}

export function rabbitMq(stage: Stage): Broker {
  return {
    name: "RabbitMQ",
    roundShare: 1 / 4,
    startChain: (arrived) => startChain(stage, arrived),
    startAlone: (arrived) => startAlone(stage, arrived),
  };
}

export function senderOn(channel: ConfirmChannel, queue: string): Send {
  return (body, confirmed) => channel.sendToQueue(queue, body, { persistent: true }, orThrow(confirmed));
}

export async function consumeOn(
  channel: ConfirmChannel,
  queue: string,
  arrived: (body: Buffer) => void,
): Promise<void> {
  await channel.prefetch(WINDOW);
  await channel.consume(queue, (delivery) => {
    arrived(delivery!.content);
    channel.ack(delivery!);
  });
}

/** Three nodes that form no cluster. The last starts first, so that each shovel finds its destination. */
async function startChain(stage: Stage, arrived: Arrived): Promise<Chain> {
  const last = await startNode(stage);
  const middle = await startNode(stage, last);
  const first = await startNode(stage, middle);
  return {
    servers: [asServer("first", first), asServer("middle", middle), asServer("last", last)],
    ...(await attach(first, last, arrived)),
  };
}

async function startAlone(stage: Stage, arrived: Arrived): Promise<Row> {
  const node = await startNode(stage);
  return { servers: [asServer("only", node)], ...(await attach(node, node, arrived)) };
}

async function attach(first: RabbitMq, last: RabbitMq, arrived: Arrived) {
  await consumeOn(await last.channel(), QUEUE, arrived);
  const addSender = async () => senderOn(await first.channel(), QUEUE);
  return { send: await addSender(), addSender };
}

/** A node with a quorum queue, which syncs before it confirms, and a shovel from that to `next`. */
async function startNode(stage: Stage, next?: RabbitMq): Promise<RabbitMq> {
  const queue = { durable: true, auto_delete: false, arguments: { "x-queue-type": "quorum" } };
  const node = await RabbitMq.configure({
    installation: INSTALLATION,
    plugins: next ? ["rabbitmq_shovel"] : [],
    definitions: {
      queues: [{ vhost: "/", name: QUEUE, ...queue }],
      parameters: next ? [{ vhost: "/", name: "onward", component: "shovel", value: shovelTo(next) }] : [],
    },
  });
  stage.onClear(() => node.destroy());
  stage.onDestroy(() => node.destroy());
  await node.start();
  return node;
}

function shovelTo(next: RabbitMq): object {
  return {
    // With no host, the shovel reads inside its own node, which is faster than through a socket.
    "src-uri": "amqp://",
    "src-queue": QUEUE,
    "src-prefetch-count": WINDOW,
    "dest-uri": next.url,
    "dest-queue": QUEUE,
    "ack-mode": "on-confirm",
    "reconnect-delay": 1,
  };
}

function asServer(name: string, node: RabbitMq): BrokerServer {
  return {
    name,
    get cpuMs() {
      return cpuMsOf(node.pid);
    },
    get memoryBytes() {
      return node.pid ? memoryOf(node.pid) : 0;
    },
    start: () => node.start(),
    stop: (signal) => (signal === "SIGKILL" ? node.kill() : node.stop()),
  };
}
