import { formatAddress, parseQueueReference } from "../model/address.js";
import type { Endpoint } from "../model/endpoint.js";
import type { Terms } from "../model/binding.js";
import { parseName } from "../model/names.js";
import { MiB, parseDuration, parseSize } from "../model/units.js";
import { badArgument, checkHeartbeat, checkOptions, checkText, checkWhole } from "./arguments.js";
import { Bindings, checkTerms } from "./bindings.js";
import type { Subscriptions } from "./bindings.js";
import { Checker } from "./checker.js";
import type { CheckHandler, CheckOptions } from "./checker.js";
import { Consumer } from "./consumer.js";
import type { ConsumeOptions, Handler } from "./consumer.js";
import type { Sent } from "./draft.js";
import { Feed } from "./feed.js";
import type { SendOptions } from "./label.js";
import { HEARTBEAT_MS } from "./line.js";
import type { Nodes, World } from "./line.js";
import type { Message } from "./message.js";
import { clientClosed, Producer } from "./producer.js";
import { Receiver } from "./receiver.js";
import type { ProviderOptions, ReceiveOptions } from "./receiver.js";
import { Requester } from "./requester.js";
import type { Gathered, GatherOptions, RequestOptions } from "./requester.js";
import { responding } from "./responder.js";
import type { Responder } from "./responder.js";
import type { TlsOptions } from "./tls.js";
import { Transactions } from "./transactions.js";
import type { HalfMessage, Prepared, PrepareOptions, Transaction } from "./transactions.js";
import { Watch } from "./watch.js";
import type { WatchOptions } from "./watch.js";

export interface ConnectOptions {
  /** The `sender` of this client's messages. Default "client". */
  readonly name?: string;
  /** How long a send waits for a node that is away: "30s", milliseconds or Infinity. Default "60s". */
  readonly timeout?: string | number;
  /** A connection counts as lost after three of these in silence: "2s", or milliseconds. Default "15s". */
  readonly heartbeat?: string | number;
  /** How much may wait to be sent before sends are refused: "64MiB", or bytes. Default "256MiB". */
  readonly maxBuffer?: string | number;
  /** The certificate to show, to a network that has `tls:`. */
  readonly tls?: TlsOptions;
}

/** A responder waits for the disk with each reply, so one at a time would be slow. */
const REPLY_CONCURRENCY = 16;

/** `connect`, in a world of the caller's choosing. */
export async function openClient(
  world: World,
  endpoints: readonly Endpoint[],
  options: ConnectOptions = {},
): Promise<Client> {
  checkOptions(options, ["name", "timeout", "heartbeat", "maxBuffer", "tls"], "connect");
  if (endpoints.length === 0) throw badArgument("The list of nodes is empty. Give at least one HOST:PORT.");
  const { name = "client", timeout = 60_000, heartbeat = HEARTBEAT_MS, maxBuffer = 256 * MiB } = options;
  const timeoutMs = typeof timeout === "string" ? parseDuration(timeout) : timeout;
  const nodes: Nodes = { ...world, endpoints, preferred: 0, heartbeatMs: checkHeartbeat(heartbeat) };
  const producer = new Producer(nodes, {
    name: parseName(checkText(name, "name"), "client"),
    timeoutMs: timeoutMs === Infinity ? timeoutMs : checkWhole(timeoutMs, "timeout", 0),
    maxBufferBytes: checkWhole(
      typeof maxBuffer === "string" ? parseSize(maxBuffer) : maxBuffer,
      "maxBuffer",
      1,
    ),
  });
  await producer.connect();
  return new Client(nodes, producer);
}

/** An application's connection to its node. */
export class Client {
  /** The durable subscriptions of the node's queues. */
  readonly subscriptions: Subscriptions;
  readonly #bindings: Bindings;
  readonly #nodes: Nodes;
  readonly #producer: Producer;
  readonly #requester: Requester;
  readonly #transactions: Transactions;
  readonly #feeds = new Set<Feed>();
  readonly #consumers = new Set<Consumer | Checker>();
  #closed: Promise<void> | undefined;

  constructor(nodes: Nodes, producer: Producer) {
    this.#nodes = nodes;
    this.#producer = producer;
    this.#requester = new Requester(nodes, producer, () =>
      Promise.allSettled(Array.from(this.#feeds, ({ opened }) => opened)),
    );
    this.#transactions = new Transactions(producer);
    this.#bindings = new Bindings(nodes, producer);
    this.subscriptions = this.#bindings.subscriptions;
  }

  /** Sends bytes, a string, a stream, a Blob, or any other value as JSON. Resolves once the message is on the node's disk. */
  send(address: string, body: unknown, options?: SendOptions): Promise<Sent> {
    return this.#producer.send(address, body, options);
  }

  /** Sends to `topic:TOPIC`, and so to every queue in the network that subscribes to it. */
  publish(topic: string, body: unknown, options?: SendOptions): Promise<Sent> {
    return this.#producer.publish(topic, body, options);
  }

  /**
   * Acknowledges and sends all that `work` asks for once it has returned, in one write, or nothing. Resolves with what
   * became of each send. After a rejection, the application still has to give its messages a verdict.
   */
  transaction(work: (transaction: Transaction) => unknown): Promise<Sent[]> {
    return this.#transactions.run(work);
  }

  /** Stores messages on the node, where nobody gets them until they are committed. Whatever could refuse them does so now. */
  prepare(messages: HalfMessage | readonly HalfMessage[], options: PrepareOptions = {}): Promise<Prepared> {
    return this.#transactions.prepare(messages, options);
  }

  /** Sends the messages of a prepared transaction. It can be repeated, and rejects with ALREADY_DECIDED after a rollback. */
  commit(id: string): Promise<void> {
    return this.#transactions.decide(id, "commit");
  }

  /** Drops the messages of a prepared transaction. It can be repeated, and rejects with ALREADY_DECIDED after a commit. */
  rollback(id: string): Promise<void> {
    return this.#transactions.decide(id, "rollback");
  }

  /** Answers the node when it asks about a prepared transaction of that producer name, until it is stopped. */
  onCheck(producer: string, handle: CheckHandler, options: CheckOptions = {}): Checker {
    if (this.#closed) throw clientClosed();
    const owner = {
      decide: this.#transactions.decide.bind(this.#transactions),
      stopped: () => void this.#consumers.delete(checker),
    };
    const checker: Checker = new Checker(this.#nodes, owner, producer, handle, options);
    this.#consumers.add(checker);
    return checker;
  }

  /** What is published from now on, for `for await`. The subscription ends with the loop, and needs no `ack`. */
  watch(pattern: string, options: WatchOptions = {}): Watch {
    if (this.#closed) throw clientClosed();
    return new Watch((watch) => this.#open(new Feed(this.#nodes, { watch })), pattern, options);
  }

  /** Sends a request, and resolves with the first reply. Rejects with NO_RESPONDER, TIMEOUT or REQUEST_FAILED. */
  request(address: string, body: unknown, options: RequestOptions = {}): Promise<Message> {
    return this.#requester.request(address, body, options);
  }

  /** Sends a request to a list, a wildcard or a topic, and gathers replies until all have answered or time is up. */
  requestAll(address: string, body: unknown, options: GatherOptions = {}): Promise<Gathered> {
    return this.#requester.requestAll(address, body, options);
  }

  /** Answers the requests for a queue on the node, a `service:` or a `user:`, until it is stopped. */
  reply(address: string, respond: Responder, options: ConsumeOptions = {}): Consumer {
    if (typeof respond !== "function") throw badArgument("The handler of reply() must be a function.");
    return this.#consume(address, responding(this.#producer, address, respond), options, {
      method: "reply",
      concurrency: REPLY_CONCURRENCY,
    });
  }

  /**
   * Durably makes a queue on the node a member of a `list:`, a provider of a `service:` or the `user:` of a name.
   * Resolves with whether that is a change.
   */
  bind(address: string, queue: string, options: ProviderOptions = {}): Promise<boolean> {
    return this.#bindings.bind(address, queue, options);
  }

  /** Undoes `bind`. Resolves with whether that is a change. */
  unbind(address: string, queue: string): Promise<boolean> {
    return this.#bindings.unbind(address, queue);
  }

  /** Resolves when the send buffer has room. It paces a sender that does not await each send. */
  ready(): Promise<void> {
    return this.#producer.ready();
  }

  /**
   * The messages of a queue on the node, for `for await`. Each is delivered again unless it is acknowledged.
   * With `service:NAME` or `user:NAME`, the client provides that service or has that name while the loop lasts.
   */
  receive(queue: string, options: ReceiveOptions = {}): AsyncIterableIterator<Message, undefined> {
    return this.#receive(queue, options);
  }

  /** Calls `handle` with each message that `receive` would give. Returning acknowledges, and throwing retries. */
  consume(queue: string, handle: Handler, options: ConsumeOptions = {}): Consumer {
    return this.#consume(queue, handle, options, { method: "consume", concurrency: 1 });
  }

  /** Waits for running handlers, transactions, requests, sends, acknowledgements and changes of subscriptions, and gives back the messages still held. */
  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    // Handlers may still send, so they finish first.
    const stopping = Array.from(this.#consumers, (consumer) => consumer.stop());
    if (stopping.length > 0) await Promise.allSettled(stopping);
    // They acknowledge messages that closing would give back.
    if (this.#transactions.idle) await this.#transactions.idle;
    if (this.#requester.isOpen) await this.#requester.close();
    await Promise.all([
      this.#producer.close(),
      this.#bindings.settled(),
      ...Array.from(this.#feeds, (feed) => feed.close()),
    ]);
    // A consumer that failed on its way out is the caller's to hear of.
    await Promise.all(stopping);
  }

  #receive(queue: string, options: ReceiveOptions): Receiver {
    if (this.#closed) throw clientClosed();
    const name = formatAddress(parseQueueReference(checkText(queue, "A queue's name")));
    // The receiver checks that `options` is an object, so it comes first. It opens its feed only when it is read.
    const receiver = new Receiver(() => this.#feedOf(name, where, terms), options);
    const where = checkText(options.where ?? "", "where");
    const terms = checkTerms(name, options);
    return receiver;
  }

  #consume(
    queue: string,
    handle: Handler,
    options: ConsumeOptions,
    kind: { method: string; concurrency: number },
  ): Consumer {
    const source = {
      ...kind,
      receive: (receiveOptions: ReceiveOptions) => this.#receive(queue, receiveOptions),
      stopped: () => void this.#consumers.delete(consumer),
    };
    const consumer: Consumer = new Consumer(source, handle, options);
    this.#consumers.add(consumer);
    return consumer;
  }

  /** A loop that was left with a message in hand has the next ones too, so the next loop carries on from it. */
  #feedOf(queue: string, where: string, terms: Terms): Feed {
    if (this.#closed) throw clientClosed();
    const source = { queue, where, ...terms };
    for (const feed of this.#feeds) if (feed.isVacantFor(source)) return feed;
    return this.#open(new Feed(this.#nodes, source));
  }

  #open(feed: Feed): Feed {
    this.#feeds.add(feed);
    void feed.ended.then(() => this.#feeds.delete(feed));
    return feed;
  }
}
