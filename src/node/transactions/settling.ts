import { HopmqError } from "../../model/errors.js";
import { Ranges } from "../../model/ranges.js";
import type { Consumer } from "../../queues/consumer.js";

/** A consumer whose messages a transaction may acknowledge. */
export interface Holder {
  /** `orders@mq3` */
  readonly queue: string;
  /** The identity that it belongs to, as `Caller` has it. */
  readonly owner: string;
  readonly consumer: Consumer;
}

/** A message that a transaction acknowledges. It has no holder if its consumer has gone. */
export interface Acknowledgement {
  readonly holder: Holder | undefined;
  readonly tag: number;
}

/** Gathers the acknowledgements of a group's transactions, so that each message has at most one. It lasts for one tick. */
export class Settling {
  readonly #tags = new Map<Consumer, Ranges>();

  /** Adds all of them if their messages are still held and `admit` then has no refusal. Otherwise none, and says why. */
  addIf(
    acknowledgements: readonly Acknowledgement[],
    admit: () => HopmqError | undefined,
  ): HopmqError | undefined {
    const added: [tags: Ranges, tag: number][] = [];
    for (const { holder, tag } of acknowledgements) {
      const tags = holder?.consumer.holds(tag) ? this.#tagsOf(holder.consumer) : undefined;
      if (!tags || tags.has(tag)) break;
      tags.add(tag);
      added.push([tags, tag]);
    }
    const refusal = added.length === acknowledgements.length ? admit() : leaseLost();
    if (refusal) for (const [tags, tag] of added) tags.delete(tag);
    return refusal;
  }

  /** Makes room for what `send` adds. Their queues deal only once that is in, or an order key would be free too soon. */
  acknowledgeAnd<Result>(send: () => Result): Result {
    const resumptions = [...this.#tags].flatMap(([consumer, tags]) =>
      tags.size > 0 ? consumer.acknowledge(tags) : [],
    );
    const result = send();
    for (const resume of resumptions) resume();
    return result;
  }

  #tagsOf(consumer: Consumer): Ranges {
    const tags = this.#tags.get(consumer) ?? new Ranges();
    this.#tags.set(consumer, tags);
    return tags;
  }
}

function leaseLost(): HopmqError {
  return new HopmqError(
    "LEASE_LOST",
    "The transaction has had no effect: a message that it acknowledges is no longer held. Its lease ran out or its " +
      "connection was lost, so it is delivered again. Call extend() in time, or raise the queue's lease.",
  );
}
