import type { Caller } from "../../access/caller.js";
import { parseTerms, TOPIC_PREFIX } from "../../model/binding.js";
import type { Binding, Terms } from "../../model/binding.js";
import { HopmqError } from "../../model/errors.js";
import { isReplyQueue, TEMPORARY_PREFIX, USER_PREFIX } from "../../model/names.js";
import { randomToken } from "../../model/random.js";
import type { Random } from "../../model/random.js";
import { parsePattern } from "../../model/topic.js";
import type { QueueContext } from "../../queues/context.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import type { Queues } from "../../queues/queues.js";
import type { Announcer } from "./announcer.js";
import type { Claims } from "./claims.js";
import type { LocalBindings } from "./local-bindings.js";

export interface LiveParts {
  readonly context: QueueContext;
  readonly random: Random;
  readonly queues: Queues;
  readonly local: LocalBindings;
  readonly announcer: Announcer;
  readonly claims: Claims;
  readonly inherited: readonly Lodger[];
}

/** A live binding, as one run leaves it to the next across a change of topology. */
export interface Lodger {
  readonly binding: Binding;
  /** Set for a watch. */
  readonly owner?: string;
}

/** What a client has for as long as its stream lasts. */
export interface Tenancy {
  readonly queue: LocalQueue;
  readonly binding?: Binding;
  /** To be called once the client's consumer has been detached. */
  end(): void;
}

/** How long the queues for replies and the bindings that an earlier run left wait for their clients to connect again. */
const RETURN_MS = 10_000;

/** The bindings and the temporary queues that end with their clients. */
export class LiveBindings {
  readonly #parts: LiveParts;
  /** By service or name, what each of its clients has asked for, oldest first. */
  readonly #clients = new Map<string, Set<Binding>>();
  /** By queue for replies, who has it, and how to end that stream. */
  readonly #requesters = new Map<LocalQueue, { owner: string; displace: () => void }>();
  /** By queue. */
  readonly #watches = new Map<string, Lodger>();
  /** By queue, how to end each inherited binding whose client has not come back. */
  readonly #vacant = new Map<string, () => void>();

  constructor(parts: LiveParts) {
    this.#parts = parts;
    for (const lodger of parts.inherited) this.#inherit(lodger);
    parts.context.clock.after(RETURN_MS, () =>
      [...this.#vacant.keys()].forEach((queue) => this.#vacate(queue)),
    );
    for (const queue of parts.queues) {
      if (queue.kind !== "local" || !queue.target.queue.startsWith(TEMPORARY_PREFIX)) continue;
      if (isReplyQueue(queue.target.queue)) parts.context.clock.after(RETURN_MS, () => this.#discard(queue));
      else if (!this.#watches.has(queue.target.queue)) this.#discard(queue);
    }
  }

  get lodgers(): Lodger[] {
    const serving = [...this.#clients.values()].flatMap((clients) => foremostOf(clients) ?? []);
    return [...this.#watches.values(), ...serving.map((binding) => ({ binding }))];
  }

  /** Subscribes a new temporary queue, unless the caller's `queue` has been kept for it. */
  watch(
    { pattern, where, queue }: Record<"pattern" | "where" | "queue", string>,
    { owner }: Caller,
  ): Tenancy {
    const address = TOPIC_PREFIX + parsePattern(pattern);
    const kept = this.#vacant.has(queue) ? this.#watches.get(queue) : undefined;
    if (kept?.owner === owner && kept.binding.address === address) {
      this.#vacant.delete(queue);
      return this.#tenancyOfWatch(kept.binding);
    }
    const name = TEMPORARY_PREFIX + randomToken(this.#parts.random);
    return this.#watch({ address, queue: name, group: "", where: where.trim() }, owner);
  }

  /** A requester that connects again takes its queue from the earlier stream, by calling what that gave as `displace`. */
  awaitReplies(name: string, caller: Caller, displace: () => void): Tenancy {
    const queue = this.#provide(name);
    const earlier = this.#requesters.get(queue);
    // Every responder is told the queue's name.
    if (earlier && earlier.owner !== caller.owner)
      throw caller.refuse("That queue for replies belongs to another client. Draw a name at random.");
    this.#requesters.set(queue, { owner: caller.owner, displace });
    earlier?.displace();
    const end = (): void => {
      if (this.#requesters.get(queue)?.displace !== displace) return;
      this.#requesters.delete(queue);
      this.#discard(queue);
    };
    return { queue, end };
  }

  /** Makes a client a provider of a service, or gives it a name. The clients of one node share one queue. */
  serve(address: string, terms: Terms, earlierClaim: number): Tenancy {
    const { local, claims } = this.#parts;
    const claim = address.startsWith(USER_PREFIX) ? earlierClaim || claims.next(address) : undefined;
    const binding = { address, queue: address, group: "", where: "", ...parseTerms(address, terms), claim };
    local.check(binding);
    const queue = this.#provide(address);
    const clients = this.#clients.get(address) ?? new Set();
    this.#clients.set(address, clients.add(binding));
    this.#vacate(address);
    this.#bind(address, clients);
    const end = (): void => {
      clients.delete(binding);
      this.#bind(address, clients);
    };
    return { queue, binding, end };
  }

  #watch(binding: Binding, owner: string): Tenancy {
    const { local, announcer } = this.#parts;
    local.check(binding);
    const tenancy = this.#tenancyOfWatch(binding);
    this.#watches.set(binding.queue, { binding, owner });
    local.add(binding, "live");
    announcer.changed();
    return tenancy;
  }

  #tenancyOfWatch(binding: Binding): Tenancy {
    const { local, announcer } = this.#parts;
    const queue = this.#provide(binding.queue);
    const end = (): void => {
      this.#watches.delete(binding.queue);
      local.remove(binding);
      announcer.changed();
      this.#discard(queue);
    };
    return { queue, end };
  }

  /** Nothing is published past a watch, or refused for want of a provider, while the client connects again. */
  #inherit({ binding, owner }: Lodger): void {
    try {
      const tenancy =
        owner === undefined
          ? this.serve(binding.address, binding, binding.claim ?? 0)
          : this.#watch(binding, owner);
      this.#vacant.set(binding.queue, () => tenancy.end());
    } catch (error) {
      // The new topology leaves no room for it. The client is told so when it comes back.
      if (!(error instanceof HopmqError)) throw error;
    }
  }

  #vacate(queue: string): void {
    const end = this.#vacant.get(queue);
    this.#vacant.delete(queue);
    end?.();
  }

  #bind(address: string, clients: ReadonlySet<Binding>): void {
    const { local, announcer } = this.#parts;
    const foremost = foremostOf(clients);
    if (foremost) {
      local.add(foremost, "live");
    } else {
      local.remove({ address, queue: address });
      this.#clients.delete(address);
    }
    announcer.changed();
  }

  #provide(name: string): LocalQueue {
    const queue = this.#parts.queues.provide(name);
    if (queue instanceof HopmqError) throw queue;
    return queue;
  }

  #discard(queue: LocalQueue): void {
    const { queues, context } = this.#parts;
    if (this.#requesters.has(queue)) return;
    // A message that was matched before the end may still come after it, and a requester may be back by then.
    const again = (): void =>
      queue.depth > 0 || this.#requesters.has(queue) ? this.#discard(queue) : queues.delete(queue);
    void queue.purge().then(() => context.clock.soon(again));
  }
}

/** The strongest claim stands for all the clients, or else the terms of the latest. */
function foremostOf(clients: ReadonlySet<Binding>): Binding | undefined {
  return [...clients].sort((a, b) => (a.claim ?? 0) - (b.claim ?? 0)).at(-1);
}
