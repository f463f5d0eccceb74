import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../src/client/index.js";
import { KiB } from "../../src/model/units.js";
import type { Dice } from "../../test/simulation/dice.js";

/** An application that sends numbered messages to one address, in small bursts. */
export class Sender {
  /** By number, what each send returned. */
  readonly ids: string[] = [];
  bytes = 0;
  readonly #mq: Client;
  readonly #address: string;
  readonly #dice: Dice;
  readonly #halt: AbortController;
  #stop = new AbortController();
  #running: Promise<void> | undefined;

  /** No send may fail. One that does aborts `halt`. */
  constructor(mq: Client, address: string, dice: Dice, halt: AbortController) {
    this.#mq = mq;
    this.#address = address;
    this.#dice = dice;
    this.#halt = halt;
  }

  /** The seed and the number decide every byte, so a body can be checked without having been kept. */
  body(number: number): Buffer {
    const dice = this.#dice.fork(number);
    const outputLength = dice.chance(0.002) ? dice.scale(16 * KiB, 512 * KiB) : dice.scale(16, 2 * KiB);
    const filler = createHash("shake256", { outputLength }).update(String(dice.random())).digest();
    return Buffer.concat([Buffer.from(`${number} `), filler]);
  }

  start(): void {
    this.#stop = new AbortController();
    this.#running = this.#run(this.#stop.signal).catch((error) => this.#halt.abort(error));
  }

  /** Resolves once every send has been answered. */
  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#running;
  }

  /** Returns the numbers. It is for a sender that is stopped. */
  async burst(count: number): Promise<number[]> {
    const numbers = Array.from({ length: count }, (_, index) => this.ids.length + index);
    const bodies = numbers.map((number) => this.body(number));
    const sent = await Promise.all(bodies.map((body) => this.#mq.send(this.#address, body)));
    this.ids.push(...sent.map(({ id }) => id));
    for (const { length } of bodies) this.bytes += length;
    return numbers;
  }

  async #run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.burst(this.#dice.between(1, 10));
      await sleep(this.#dice.between(100, 900), undefined, { signal }).catch(() => {});
    }
  }
}

export function numberOf(body: Buffer): number {
  return Number.parseInt(body.toString("latin1", 0, 16));
}
