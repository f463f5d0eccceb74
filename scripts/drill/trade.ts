import assert from "node:assert";
import { connect } from "../../src/client/index.js";
import type { Client } from "../../src/client/index.js";
import { someOf } from "../../src/model/text.js";
import type { Dice } from "../../test/simulation/dice.js";
import { Book } from "./books.js";
import type { Estate } from "./estate.js";
import { HQ } from "./layout.js";
import type { Layout } from "./layout.js";
import { numberOf, Sender } from "./sender.js";

/** The applications: each store sends sales and meter readings to the head office, which publishes prices to all. */
export class Trade {
  /** Each book, with the sender of its messages. */
  readonly books = new Map<Book, Sender>();
  readonly #estate: Estate;

  static async open(estate: Estate, { stores }: Layout, dice: Dice, halt: AbortController): Promise<Trade> {
    const trade = new Trade(estate);
    const enter = (origin: string, queue: string, node: string, sender: Sender): void =>
      void trade.books.set(new Book(origin, queue, node, queue !== "readings", sender.ids), sender);
    const consume = (mq: Client, queue: string, node: string): void =>
      void trade.#consume(mq, queue, node).catch((error) => halt.abort(error));
    // A send waits for as long as its node is away, so that none has an unknown outcome.
    const connectTo = (node: string): Promise<Client> =>
      connect(estate.sites.address(node), { timeout: Infinity });

    const office = await connectTo(HQ);
    const prices = new Sender(office, "topic:prices", dice.fork("prices"), halt);
    for (const { name } of stores) {
      const shop = await connectTo(name);
      for (const queue of ["sales", "readings"])
        enter(name, queue, HQ, new Sender(shop, `${queue}@${HQ}`, dice.fork(name).fork(queue), halt));
      enter(HQ, "prices", name, prices);
      consume(shop, "prices", name);
    }
    for (const queue of ["sales", "readings"]) consume(office, queue, HQ);
    for (const sender of trade.senders) sender.start();
    return trade;
  }

  private constructor(estate: Estate) {
    this.#estate = estate;
  }

  get senders(): Sender[] {
    return [...new Set(this.books.values())];
  }

  /**
   * Waits until something newer has arrived in each book. Where copies are kept, all before it has to be there too.
   * Nobody helps: the nodes have to find out by themselves what to send again.
   */
  async catchUp(): Promise<void> {
    const marks = Array.from(this.books.keys(), (book) => ({ book, next: book.ids.length }));
    const behind = (): Book[] =>
      marks.flatMap(({ book, next }) => {
        const hasNewer = book.deliveries.findLast(({ number, disk }) => number >= next && disk === book.disk);
        const isOwed = (number: number): boolean => number < next && !book.wiped.has(number);
        return hasNewer && !(book.guarded && book.missing.some(isOwed)) ? [] : book;
      });
    await this.#estate.until(
      () => `the messages ${someOf(behind().map(({ origin, address }) => `from ${origin} to ${address}`))}`,
      () => behind().length === 0,
    );
  }

  async #consume(mq: Client, queue: string, node: string): Promise<void> {
    const own = [...this.books].filter(([book]) => book.queue === queue && book.node === node);
    for await (const message of mq.receive(queue, { prefetch: 1000 })) {
      const { id, origin, body, redelivered } = message;
      const [book, sender] = own.find(([each]) => each.origin === origin) ?? [];
      assert(book && sender, `${queue}@${node} delivered ${id}, but ${origin} sends nothing there.`);
      const number = numberOf(body);
      const delivery = book.enter({ number, id, redelivered, intact: body.equals(sender.body(number)) });
      message.ack().then(
        () => (delivery.acknowledged = true),
        () => (delivery.acknowledged = false),
      );
    }
  }
}
