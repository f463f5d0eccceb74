import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { AckPolicy, connect, createInbox, StorageType } from "nats";
import type { NatsConnection } from "nats";
import { freePorts, until } from "../../test/support/processes.js";
import type { Arrived, Broker, Chain, Row } from "./broker.js";
import { Server } from "./server.js";
import type { Stage } from "./stage.js";
import { WINDOW } from "./traffic.js";
import type { Send } from "./traffic.js";

const SUBJECT = "orders";

/** Debian puts it where only root's PATH looks. */
const PROGRAM = ["nats-server", "/usr/sbin/nats-server"].find((path) => !spawnSync(path, ["-v"]).error);

/** Undefined if NATS is not installed. */
export function natsVersion(): string | undefined {
  return PROGRAM && /[\d.]+/.exec(spawnSync(PROGRAM, ["-v"], { encoding: "utf8" }).stdout)?.[0];
}

export function nats(stage: Stage): Broker {
  return {
    name: "NATS",
    startChain: (arrived) => startChain(stage, arrived),
    startAlone: (arrived) => startAlone(stage, arrived),
  };
}

/** Three JetStream domains joined by leaf nodes. Each has a file stream, whose source is the one before. */
async function startChain(stage: Stage, arrived: Arrived): Promise<Chain> {
  const [firstPort, middlePort, lastPort, firstLeaf, lastLeaf] = await freePorts(5);
  const remotes = [firstLeaf, lastLeaf].map((port) => ({ url: `nats://127.0.0.1:${port}` }));
  const first = configure(stage, "first", firstPort!, { listen: `127.0.0.1:${firstLeaf}` });
  const middle = configure(stage, "middle", middlePort!, { remotes });
  const last = configure(stage, "last", lastPort!, { listen: `127.0.0.1:${lastLeaf}` });
  await Promise.all([first.start(), last.start()]);
  await middle.start();

  const [producer, consumer] = await Promise.all([open(stage, firstPort!), open(stage, lastPort!)]);
  // A source that finds no link waits for seconds before it tries again, so each link is asked across first.
  await manage(producer, "middle");
  const stream = (name: string, source: string) => ({
    name,
    storage: StorageType.File,
    sources: [{ name: source, external: { api: `$JS.${source}.API` } }],
  });
  const [atFirst, atMiddle, atLast] = await Promise.all([
    manage(producer, "first"),
    manage(consumer, "middle"),
    manage(consumer, "last"),
  ]);
  await atFirst.streams.add(entrance("first"));
  await atMiddle.streams.add(stream("middle", "first"));
  await atLast.streams.add(stream("last", "middle"));
  return { servers: [first, middle, last], ...(await attach(stage, firstPort!, consumer, "last", arrived)) };
}

async function startAlone(stage: Stage, arrived: Arrived): Promise<Row> {
  const [port] = await freePorts(1);
  const server = configure(stage, "only", port!);
  await server.start();
  const consumer = await open(stage, port!);
  await (await manage(consumer, "only")).streams.add(entrance("only"));
  return { servers: [server], ...(await attach(stage, port!, consumer, "only", arrived)) };
}

/** Plain subscriptions with callbacks are faster than the client's JetStream API, and so the fairer rival. */
async function attach(
  stage: Stage,
  firstPort: number,
  consumer: NatsConnection,
  last: string,
  arrived: Arrived,
) {
  const deliveries = createInbox();
  consumer.subscribe(deliveries, {
    callback(_, message) {
      arrived(message.data);
      message.respond();
    },
  });
  const manager = await manage(consumer, last);
  await manager.consumers.add(last, {
    durable_name: "bench",
    deliver_subject: deliveries,
    ack_policy: AckPolicy.Explicit,
    max_ack_pending: WINDOW,
  });
  const addSender = async () => senderOn(await open(stage, firstPort));
  return { send: await addSender(), addSender };
}

function senderOn(connection: NatsConnection): Send {
  const options = { reply: createInbox() };
  const unconfirmed: (() => void)[] = [];
  connection.subscribe(options.reply, { callback: () => unconfirmed.shift()?.() });
  return (body, confirmed) => {
    unconfirmed.push(confirmed);
    connection.publish(SUBJECT, body, options);
  };
}

function entrance(name: string) {
  return { name, storage: StorageType.File, subjects: [SUBJECT] };
}

function manage(connection: NatsConnection, domain: string) {
  return until(() => connection.jetstreamManager({ domain }).catch(() => undefined));
}

function configure(stage: Stage, name: string, port: number, leafnodes?: object): Server {
  const directory = stage.directory();
  const file = join(directory, "nats.conf");
  const jetstream = { store_dir: directory, domain: name };
  writeFileSync(
    file,
    JSON.stringify({ server_name: name, listen: `127.0.0.1:${port}`, jetstream, leafnodes }, null, 2),
  );
  return new Server(name, [PROGRAM!, "-c", file], "Server is ready");
}

async function open(stage: Stage, port: number): Promise<NatsConnection> {
  const connection = await connect({ servers: `127.0.0.1:${port}` });
  stage.onClear(() => connection.close());
  return connection;
}
