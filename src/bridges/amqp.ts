import { connect, credentials } from "amqplib";
import type { Channel, ChannelModel, ConsumeMessage, Message as AmqpMessage } from "amqplib";
import type { Message } from "../client/index.js";
import { coalesce, systemClock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import { checkShortText, readDelivery, writeOptions } from "./amqp-message.js";
import type { Bridge } from "./bridge.js";
import { brokerBridge } from "./broker-bridge.js";
import type { BrokerOptions, Publisher } from "./broker-bridge.js";
import { CONNECT_TIMEOUT_MS, HEARTBEAT_SECONDS } from "./connection.js";
import type { Connection, Context } from "./connection.js";
import { codeOf, explain, judgeCertificate, loginRefused } from "./failures.js";
import type { Taker } from "./inflow.js";
import { MAX_BRIDGE_WINDOW } from "./limits.js";
import { ID_HEADER } from "./mapping.js";
import type { Departure } from "./mapping.js";
import type { Outcome } from "./outflow.js";
import type { Remote, Scheme } from "./remote.js";

export const AMQP_SCHEMES: readonly Scheme[] = ["amqp", "amqps"];

export interface AmqpOptions extends BrokerOptions {
  /** By default the nameless one, at which a routing key is the name of a queue. */
  readonly exchange?: string | undefined;
  /** Keys by which each queue of `in` is bound to the exchange. */
  readonly bind?: readonly string[] | undefined;
}

const ACCESS_REFUSED = 403;
const NOT_FOUND = 404;

export function amqpBridge(remote: Remote, options: AmqpOptions): Bridge {
  const { in: queues = [], exchange = "", bind = [] } = options;
  [...queues, exchange, ...bind].forEach(checkShortText);
  if (queues.includes("")) throw new HopmqError("BAD_ARGUMENT", "--in is empty. Name a queue of the broker.");
  if (bind.length > 0 && exchange === "")
    throw new HopmqError("BAD_ARGUMENT", "--bind needs something to bind to. Add --exchange.");
  return brokerBridge(remote, options, {
    separator: ".",
    checkTopic: checkShortText,
    subscribe: (taker, window) => open(remote, options, (amqp) => subscribe(amqp, options, taker, window)),
    openPublisher: (context) => open(remote, options, (amqp) => openPublisher(amqp, exchange, context)),
  });
}

async function subscribe(
  amqp: AmqpConnection,
  options: AmqpOptions,
  taker: Taker,
  window: number,
): Promise<Connection> {
  const { in: queues = [], exchange = "", bind = [] } = options;
  const channel = amqp.use(await amqp.model.createChannel());
  await channel.prefetch(window);
  for (const queue of bind.length > 0 ? queues : []) {
    if (!(await exists(amqp.model, queue))) await channel.assertQueue(queue, { durable: true });
    for (const key of bind) await channel.bindQueue(queue, exchange, key);
  }

  // They are stored in order, so the latest stands for all before it.
  let latest: ConsumeMessage | undefined;
  const acknowledgeSoon = coalesce(systemClock, () => latest && amqp.isOpen && channel.ack(latest, true));
  for (const queue of queues) {
    await channel.consume(queue, (delivery) => {
      if (delivery === null) return amqp.end(`The broker has cancelled the consumer of ${quote(queue)}.`);
      taker.take(readDelivery(delivery), () => {
        latest = delivery;
        acknowledgeSoon();
      });
    });
  }
  return amqp.connection;
}

/** To declare a queue that is there fails unless every setting is repeated. To look for one that is not costs the channel. */
async function exists(model: ChannelModel, queue: string): Promise<boolean> {
  const channel = (await model.createChannel()).on("error", () => {});
  try {
    await channel.checkQueue(queue);
  } catch (error) {
    if (codeOf(error) === NOT_FOUND) return false;
    throw error;
  }
  await channel.close();
  return true;
}

async function openPublisher(amqp: AmqpConnection, exchange: string, { log }: Context): Promise<Publisher> {
  const channel = amqp.use(await amqp.model.createConfirmChannel());
  if (exchange !== "") await channel.checkExchange(exchange);
  amqp.model.on("blocked", (why: string) =>
    log.warn({}, `The broker takes nothing for now: ${explain(why)}.`),
  );

  // A message that reaches no queue is returned, and then confirmed like any other. Returns are counted, since the
  // copies of one publication in several queues of `out` look the same.
  const returns = new Map<string, number>();
  channel.on("return", ({ fields, properties }: AmqpMessage) => {
    const key = `${properties.headers?.[ID_HEADER]} ${fields.routingKey}`;
    returns.set(key, (returns.get(key) ?? 0) + 1);
  });
  const takeReturn = (key: string): boolean => {
    const count = returns.get(key) ?? 0;
    if (count > 1) returns.set(key, count - 1);
    else returns.delete(key);
    return count > 0;
  };
  const publish = (message: Message, { topic, headers }: Departure): Promise<Outcome> =>
    new Promise((resolve) => {
      if (!amqp.isOpen) return;
      channel.publish(exchange, topic, message.body, writeOptions(message, headers), (error: unknown) => {
        if (!amqp.isOpen) return;
        if (returns.size > 0 && takeReturn(`${message.id} ${topic}`))
          resolve({ retry: `No queue of the broker takes the routing key ${quote(topic)}.` });
        else
          resolve(
            error ? { retry: "The broker has refused it, as it does when a queue is full." } : "confirmed",
          );
      });
    });
  return { ...amqp.connection, window: MAX_BRIDGE_WINDOW, publish };
}

async function open<Opened>(
  remote: Remote,
  { name }: AmqpOptions,
  setUp: (amqp: AmqpConnection) => Promise<Opened>,
): Promise<Opened> {
  const { scheme: protocol, host: hostname, port, user } = remote;
  const socket = new AbortController();
  try {
    const model = await connect(
      {
        protocol,
        hostname,
        port,
        username: user ?? "guest",
        password: remote.password() ?? (user === undefined ? "guest" : ""),
        vhost: remote.path().slice(1),
        heartbeat: HEARTBEAT_SECONDS,
      },
      {
        ...remote.tls(),
        credentials: user === undefined && remote.tls().cert ? credentials.external() : undefined,
        clientProperties: { connection_name: `hopmq bridge ${name}` },
        timeout: CONNECT_TIMEOUT_MS,
        noDelay: true,
        // Its types do not say that it hands every option to the socket.
        ...({ signal: socket.signal } as object),
      },
    );
    return await setUp(new AmqpConnection(model, socket));
  } catch (error) {
    socket.abort();
    throw judge(error, remote);
  }
}

/** A connection with one channel in use. The end of either is the end of both. */
class AmqpConnection {
  readonly model: ChannelModel;
  readonly connection: Connection;
  isOpen = true;
  readonly #socket: AbortController;
  #channel: Channel | undefined;
  #lose: (reason: unknown) => void = () => {};

  constructor(model: ChannelModel, socket: AbortController) {
    this.model = model;
    this.#socket = socket;
    this.connection = { lost: new Promise((resolve) => (this.#lose = resolve)), close: () => this.#close() };
    model.on("error", (error: unknown) => this.end(error));
    model.on("close", (error: unknown) => this.end(error ?? "The broker hung up."));
  }

  use<Kind extends Channel>(channel: Kind): Kind {
    this.#channel = channel;
    channel.on("error", (error: unknown) => this.end(error));
    // The library's own listener fails all that is unconfirmed, which must not look like the broker's refusal.
    channel.prependListener("close", () => (this.isOpen = false));
    return channel;
  }

  end(reason: unknown): void {
    this.isOpen = false;
    this.#lose(reason);
  }

  async #close(): Promise<void> {
    // Acknowledgements that are due go first.
    await new Promise<void>((resolve) => systemClock.soon(resolve));
    this.isOpen = false;
    const politely = async (): Promise<void> => {
      await this.#channel?.close().catch(() => {});
      await this.model.close().catch(() => {});
    };
    await Promise.race([politely(), this.connection.lost]);
    this.#socket.abort();
  }
}

function judge(error: unknown, { name }: Remote): unknown {
  const text = explain(error);
  if (codeOf(error) === NOT_FOUND)
    return new HopmqError(
      "NOT_FOUND",
      `${name} lacks a queue or an exchange. Declare it there first. ${text}`,
    );
  // The library gives these two no code.
  if (codeOf(error) === ACCESS_REFUSED || text.includes("ACCESS-REFUSED")) return loginRefused(name, error);
  if (text.startsWith("Expected ConnectionOpenOk"))
    return loginRefused(name, "it will not open the virtual host");
  return judgeCertificate(error, name);
}
