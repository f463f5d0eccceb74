import { randomBytes } from "node:crypto";
import { connect } from "../../src/client/index.js";
import type { Client, Message } from "../../src/client/index.js";

const NUMBER_BYTES = 4;

/** Numbered messages from one node to one queue, and an account of what became of each. */
export class Traffic {
  readonly accepted = new Set<number>();
  /** By number, the code of the error. */
  readonly refused = new Map<number, string>();
  readonly arrived = new Set<number>();
  /** Random, so that nothing on the way can compress it. Each body is its number and then this. */
  readonly filler: Buffer;
  readonly #violations: string[] = [];
  readonly #closed = new AbortController();
  #sender: Promise<Client> | undefined;
  #receiver: Promise<Client> | undefined;
  #streaming: Promise<void> | undefined;
  #stopping = false;
  #next = 0;
  #last = -1;

  constructor(
    private readonly origin: string,
    private readonly destination: string,
    readonly queue: string,
    bodyBytes: number,
  ) {
    this.filler = randomBytes(bodyBytes - NUMBER_BYTES);
  }

  get missing() {
    return [...this.accepted].filter((number) => !this.arrived.has(number));
  }

  get violations() {
    const unwanted = [...this.refused].filter(
      ([number, code]) => code !== "OUTCOME_UNKNOWN" && this.arrived.has(number),
    );
    return [...this.#violations, ...unwanted.map(([number, code]) => `${number} arrived despite ${code}`)];
  }

  body(number: number) {
    const body = Buffer.allocUnsafe(NUMBER_BYTES + this.filler.length);
    this.filler.copy(body, body.writeUInt32BE(number));
    return body;
  }

  /** Sends in batches, each a bundle and a commit of its own, and resolves once all are answered. */
  async send(count: number, batch = 100) {
    const mq = await (this.#sender ??= connect(this.origin, { timeout: "30s" }));
    for (let left = count; left > 0; left -= batch) {
      const numbers = Array.from({ length: Math.min(left, batch) }, () => this.#next++);
      const sendOne = (number: number) =>
        mq.send(this.queue, this.body(number)).then(
          () => this.accepted.add(number),
          ({ code }) => this.refused.set(number, code),
        );
      await Promise.all(numbers.map(sendOne));
    }
  }

  /** Keeps sending until `stopSending`, and stays at most `ahead` messages ahead of the consumer. */
  async stream(ahead = 2000) {
    await this.consume();
    await this.send(1);
    this.#streaming = (async () => {
      while (!this.#stopping) {
        if (this.accepted.size - this.arrived.size < ahead) await this.send(25);
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    })();
  }

  async stopSending() {
    this.#stopping = true;
    await this.#streaming;
  }

  /** Takes and acknowledges all that comes from now on, through restarts of the node. */
  async consume() {
    if (this.#receiver) return;
    const mq = await (this.#receiver = connect(this.destination));
    const take = async () => {
      for await (const message of mq.receive(this.queue, { prefetch: 1000, signal: this.#closed.signal })) {
        this.#check(message);
        void message.ack();
      }
    };
    take().catch((error) => this.#violations.push(`the consumer failed: ${error.message}`));
  }

  async close() {
    this.#stopping = true;
    this.#closed.abort();
    await Promise.allSettled([this.#sender, this.#receiver].map(async (mq) => (await mq)?.close()));
  }

  #check({ body, redelivered }: Message) {
    const number = body.length >= NUMBER_BYTES ? body.readUInt32BE() : 0;
    if (number >= this.#next || !body.equals(this.body(number))) {
      this.#violations.push(`a body that was never sent came after ${this.#last}`);
    } else if (this.arrived.has(number)) {
      // An acknowledgement can die with the node. The repeat must then say what it is.
      if (!redelivered) this.#violations.push(`${number} came twice`);
    } else {
      if (number < this.#last) this.#violations.push(`${number} came after ${this.#last}`);
      this.arrived.add(number);
      this.#last = number;
    }
  }
}
