import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { AdminService, Source } from "../gen/hopmq/v1/admin_pb.js";
import type { ListSubscriptionsResponse } from "../gen/hopmq/v1/admin_pb.js";
import { redialDelayMs } from "../model/backoff.js";
import { bindingName, parseTerms, TOPIC_PREFIX } from "../model/binding.js";
import type { Binding, Terms } from "../model/binding.js";
import { DEFAULT_ENDPOINT } from "../model/endpoint.js";
import { toHopmqError } from "../model/errors.js";
import { call } from "../transport/unary.js";
import { checkOptions, checkText, checkWhole } from "./arguments.js";
import type { Nodes } from "./line.js";
import { clientClosed } from "./producer.js";
import type { ProviderOptions } from "./receiver.js";

export interface SubscriptionOptions {
  /** A CEL expression. Only the publications that pass it enter the queue. */
  readonly where?: string;
  /** Subscriptions of one group get one copy between them, across the network. */
  readonly group?: string;
}

export interface Subscription {
  /** Such as `prices@store-001`. */
  readonly queue: string;
  readonly pattern: string;
  readonly where: string | null;
  readonly group: string | null;
  /** Declared in the topology, added at run time, or lasting as long as a client. */
  readonly source: "topology" | "durable" | "live";
  /** Whether every node of the network knows of it, so that a publication anywhere will reach it. */
  readonly learned: boolean;
  /** Until then, the neighbours that have yet to confirm it, for themselves or for a node beyond them. */
  readonly waitingFor: readonly string[];
}

export interface Subscriptions {
  /** Creates the queue if need be, and replaces its earlier options for the pattern. Resolves with whether that is a change. */
  add(queue: string, pattern: string, options?: SubscriptionOptions): Promise<boolean>;
  /** The queue keeps its messages. Resolves with whether there was such a subscription. */
  remove(queue: string, pattern: string): Promise<boolean>;
  list(): Promise<Subscription[]>;
}

export interface BindingsOwner {
  readonly closing: boolean;
  readonly timeoutMs: number;
}

type Named = Pick<Binding, "address" | "queue">;

const { method } = AdminService;

const CALL_MS = 30_000;

/** The node takes only so many calls at once, from all of its clients together. */
const MAX_CALLS = 8;

/** The library's calls about subscriptions, lists, services and names. All can be repeated safely, so they wait out a restart. */
export class Bindings {
  readonly #nodes: Nodes;
  readonly #owner: BindingsOwner;
  readonly #waiting: (() => void)[] = [];
  /** By queue and address, the last change that is under way. It never rejects. */
  readonly #changes = new Map<string, Promise<unknown>>();
  #calls = 0;

  readonly subscriptions: Subscriptions = {
    add: async (queue, pattern, options = {}) => {
      checkOptions(options, ["where", "group"], "subscriptions.add");
      const { where = "", group = "" } = options;
      const filtered = { where: checkText(where, "where"), group: checkText(group, "group") };
      const binding = { ...named(TOPIC_PREFIX + checkText(pattern, "A pattern"), queue), ...filtered };
      return this.#change(binding, () => this.#ask(method.bind, { binding }));
    },
    remove: async (queue, pattern) => this.unbind(TOPIC_PREFIX + checkText(pattern, "A pattern"), queue),
    list: async () => {
      if (this.#owner.closing) throw clientClosed();
      return listSubscriptions((cursor) => this.#ask(method.listSubscriptions, { cursor }));
    },
  };

  constructor(nodes: Nodes, owner: BindingsOwner) {
    this.#nodes = nodes;
    this.#owner = owner;
  }

  async bind(address: string, queue: string, options: ProviderOptions): Promise<boolean> {
    checkOptions(options, ["weight", "priority"], "bind");
    const binding = { ...named(address, queue), ...checkTerms(address, options) };
    return this.#change(binding, () => this.#ask(method.bind, { binding }));
  }

  async unbind(address: string, queue: string): Promise<boolean> {
    const binding = named(address, queue);
    return this.#change(binding, () => this.#ask(method.unbind, binding));
  }

  /** Resolves once the changes that were asked for have been answered. */
  async settled(): Promise<void> {
    await Promise.all(this.#changes.values());
  }

  /** Calls travel side by side, so a change waits for the one before it to the same binding, or could overtake it. */
  async #change(binding: Named, ask: () => Promise<{ changed: boolean }>): Promise<boolean> {
    if (this.#owner.closing) throw clientClosed();
    const name = bindingName(binding);
    const answer = (this.#changes.get(name) ?? Promise.resolve()).then(ask);
    const done = answer.catch(() => {});
    this.#changes.set(name, done);
    await done;
    if (this.#changes.get(name) === done) this.#changes.delete(name);
    return (await answer).changed;
  }

  async #ask<In extends DescMessage, Out extends DescMessage>(
    asked: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ): Promise<MessageShape<Out>> {
    if (++this.#calls > MAX_CALLS) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const { network, clock, random, endpoints } = this.#nodes;
    const deadline = clock.now() + this.#owner.timeoutMs;
    try {
      for (let failures = 0; ; failures++) {
        const endpoint = endpoints[this.#nodes.preferred] ?? DEFAULT_ENDPOINT;
        try {
          return await call({ network, clock, endpoint, timeoutMs: CALL_MS }, asked, request);
        } catch (error) {
          const away = ["UNREACHABLE", "STORE_FAILED"].includes(toHopmqError(error).code);
          if (!away || this.#owner.closing || clock.now() >= deadline) throw error;
        }
        await new Promise<void>((resolve) => clock.after(redialDelayMs(failures, random()), resolve));
      }
    } finally {
      this.#calls--;
      this.#waiting.shift()?.();
    }
  }
}

export async function listSubscriptions(
  readPage: (cursor: string) => Promise<ListSubscriptionsResponse>,
): Promise<Subscription[]> {
  const subscriptions: Subscription[] = [];
  let cursor = "";
  do {
    const page = await readPage(cursor);
    for (const { binding, source, learned } of page.subscriptions) {
      const { queue = "", address = "", where, group } = binding ?? {};
      subscriptions.push({
        queue,
        pattern: address.slice(TOPIC_PREFIX.length),
        where: where || null,
        group: group || null,
        source: sourceName(source),
        learned,
        waitingFor: learned ? [] : page.waitingFor,
      });
    }
    ({ cursor } = page);
  } while (cursor !== "");
  return subscriptions;
}

export function sourceName(source: Source): Subscription["source"] {
  return source === Source.TOPOLOGY ? "topology" : source === Source.LIVE ? "live" : "durable";
}

/** Only those that were given, so that the node's defaults apply. */
export function checkTerms(address: string, { weight, priority }: ProviderOptions): Terms {
  const terms = {
    weight: weight === undefined ? undefined : checkWhole(weight, "weight", 1),
    priority: priority === undefined ? undefined : checkWhole(priority, "priority", 0),
  };
  parseTerms(address, terms);
  return terms;
}

function named(address: string, queue: string): Named {
  return { address: checkText(address, "An address"), queue: checkText(queue, "A queue's name") };
}
