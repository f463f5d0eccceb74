import type { Client } from "../../../src/client/client.js";
import { KiB } from "../../../src/model/units.js";
import { jsonOf } from "../bodies.js";
import type { Dice } from "../dice.js";
import type { Publication } from "../history.js";
import { drawAddress, keepsLatest, priorityOf, reachOf, TOPICS } from "../routing.js";
import type { Facts } from "../routing.js";
import type { Simulation } from "../simulation.js";
import { post } from "./record.js";

/** The shortest body that has room for its JSON. */
const LEAST_BYTES = 12;

/** One patient client at each node that publishes. */
export class Publishers {
  /** Set once the directories agree, and nothing will change any more. */
  last = false;
  readonly #simulation: Simulation;
  readonly #dice: Dice;
  readonly #largestBytes: number;
  readonly #clients = new Map<string, Promise<{ client: Client }>>();

  constructor(simulation: Simulation, dice: Dice) {
    this.#simulation = simulation;
    this.#dice = dice;
    this.#largestBytes = dice.pick([100, 100, 3 * KiB, 40 * KiB]);
  }

  /** At some moment of the storm, a few ticks of messages from one node, mostly to one address. */
  async burst(dice: Dice): Promise<void> {
    const { clock, routing } = this.#simulation;
    const origin = dice.leaning(routing.nodes.toReversed());
    const answers: Promise<void>[] = [];
    await this.#simulation.moment(dice);
    let address = drawAddress(dice, routing.nodes);
    for (let ticks = dice.between(1, 4); ticks > 0; ticks--) {
      for (let count = dice.scale(1, 6); count > 0; count--) answers.push(this.publish(origin, address));
      if (dice.chance(0.3)) address = drawAddress(dice, routing.nodes);
      await clock.sleep(dice.scale(1, 300));
    }
    await Promise.all(answers);
  }

  /** From one node, topics of which only the latest is kept, close enough together for some to wait side by side. */
  async ticker(dice: Dice): Promise<void> {
    const { clock, routing } = this.#simulation;
    const origin = dice.pick(routing.nodes);
    const answers: Promise<void>[] = [];
    await this.#simulation.moment(dice);
    for (let count = dice.between(3, 10); count > 0; count--) {
      answers.push(this.publish(origin, `topic:${dice.pick(TOPICS.filter(keepsLatest))}`));
      if (dice.chance(0.6)) await clock.sleep(dice.scale(1, 500));
    }
    await Promise.all(answers);
  }

  async publish(origin: string, address: string): Promise<void> {
    const { history, clock, routing } = this.#simulation;
    const dice = this.#dice;
    const sender = `publisher-${origin}`;
    const launched =
      this.#clients.get(origin) ?? this.#simulation.launch(origin, dice, { name: sender, timeout: Infinity });
    this.#clients.set(origin, launched);
    const { client } = await launched;

    const colour = dice.pick(["red", "blue", undefined] as const);
    const facts: Facts = { origin, colour, size: dice.between(0, 3), type: dice.pick(["paid", "due"]) };
    const topic = /^topic:([^,]*)$/.exec(address)?.[1];
    const publication: Publication = {
      serial: history.postings.length,
      sender,
      origin,
      address,
      priority: topic ? priorityOf(topic) : 4,
      bytes: dice.scale(LEAST_BYTES, this.#largestBytes),
      patient: true,
      sentAtMs: clock.now(),
      receipts: [],
      facts,
      reach: reachOf(routing, address, facts),
      last: this.last,
      undisturbed: false,
    };
    history.publications.push(publication);
    const sent = client.send(address, jsonOf(facts.size, publication.bytes), {
      correlationId: String(publication.serial),
      type: facts.type,
      headers: colour ? { colour } : {},
      ...(!topic && { priority: publication.priority }),
    });
    await post(this.#simulation, publication, sent);
  }

  async close(): Promise<void> {
    await Promise.all(
      Array.from(this.#clients.values(), async (launched) => (await launched).client.close()),
    );
  }
}
