import type { Client } from "../client/index.js";
import { toHopmqError } from "../model/errors.js";
import type { ErrorCode, HopmqError } from "../model/errors.js";
import { MAX_REASON_LENGTH } from "../model/limits.js";
import { Changes } from "./changes.js";
import { backOff, stayConnected } from "./connection.js";
import type { Connection, Context } from "./connection.js";
import { MAX_BRIDGE_HELD_BYTES } from "./limits.js";
import type { Arrival, Mapping } from "./mapping.js";

/** What a broker's connection hands its messages to. */
export interface Taker {
  /** `acknowledge` is called once the node has the message on disk, and in the order of taking. */
  take(arrival: Arrival, acknowledge: () => void): void;
  /** While it is, no more should be read. */
  readonly isFull: boolean;
  room(): Promise<void>;
}

export interface Source {
  readonly purpose: string;
  dial(taker: Taker): Promise<Connection>;
}

export interface InflowSettings {
  readonly mapping: Mapping;
  readonly window: number;
  /** The queue for what the node will not take at its address. */
  readonly refused: string;
}

interface Entry {
  readonly arrival: Arrival;
  readonly acknowledge: () => void;
  state: "waiting" | "sent" | "stored";
}

/** Refusals that are about the message, wherever it is going. */
const FAULTS_OF_A_MESSAGE: readonly ErrorCode[] = [
  "BAD_ADDRESS",
  "BAD_ARGUMENT",
  "TOO_LARGE",
  "NO_MATCH",
  "HOP_LIMIT",
];

/** Carries messages from a broker to the node. Nothing is acknowledged that is not stored, or known to be an echo. */
export class Inflow implements Taker {
  readonly counts = { carried: 0, duplicates: 0, echoes: 0, refused: 0 };
  readonly #mq: Client;
  readonly #settings: InflowSettings;
  readonly #context: Context;
  readonly #changes: Changes;
  /** All that is not yet acknowledged, oldest first. */
  readonly #entries: Entry[] = [];
  #bytes = 0;
  #sending = 0;
  /** The node has refused a message for now, and later ones wait behind it. */
  #isHeldUp = false;

  constructor(mq: Client, settings: InflowSettings, context: Context) {
    this.#mq = mq;
    this.#settings = settings;
    this.#context = context;
    this.#changes = new Changes(context.stop);
  }

  run(source: Source): Promise<void> {
    const { stop } = this.#context;
    const use = async ({ lost }: Connection): Promise<void> => {
      let isLost = false;
      void lost.then(() => {
        isLost = true;
        this.#changes.notify();
      });
      // What was taken is stored even if it can no longer be acknowledged, since a broker that crashed may not have
      // it any more. To connect again meanwhile would be to take a further copy each time.
      await this.#changes.until(() =>
        stop.aborted ? this.#sending === 0 : isLost && this.#entries.length === 0,
      );
    };
    return stayConnected({ purpose: source.purpose, dial: () => source.dial(this) }, use, this.#context);
  }

  get isFull(): boolean {
    return this.#entries.length > this.#settings.window || this.#bytes >= MAX_BRIDGE_HELD_BYTES;
  }

  room(): Promise<void> {
    return this.#changes.until(() => !this.isFull || this.#context.stop.aborted);
  }

  take(arrival: Arrival, acknowledge: () => void): void {
    if (this.#context.stop.aborted) return;
    const entry: Entry = { arrival, acknowledge, state: "waiting" };
    this.#entries.push(entry);
    this.#bytes += arrival.body.length;
    if (!this.#isHeldUp) void this.#send(entry);
  }

  /** Resolves with whether the message is stored. */
  async #send(entry: Entry): Promise<boolean> {
    entry.state = "sent";
    this.#sending++;
    try {
      await this.#store(entry.arrival);
      entry.state = "stored";
    } catch (error) {
      entry.state = "waiting";
      const { code, message } = toHopmqError(error);
      this.#context.log.warn({ code }, `Messages wait at the broker, since the node refuses one: ${message}`);
      if (!this.#isHeldUp) void this.#holdUp();
    }
    this.#sending--;
    this.#acknowledgeStored();
    return entry.state === "stored";
  }

  async #store(arrival: Arrival): Promise<void> {
    try {
      const mapped = this.#settings.mapping.inward(arrival);
      const sent = mapped && (await this.#mq.send(mapped.address, arrival.body, mapped.options));
      if (sent) this.counts[sent.duplicate ? "duplicates" : "carried"]++;
      else this.counts.echoes++;
    } catch (thrown) {
      const error = toHopmqError(thrown);
      if (!this.#isFaultOfMessage(error)) throw error;
      await this.#setAside(arrival, error);
    }
  }

  /** If the only address is refused, so is every message. They are better left where they are until that is mended. */
  #isFaultOfMessage({ code, retryable }: HopmqError): boolean {
    if (retryable || code === "OUTCOME_UNKNOWN" || code === "CLOSED") return false;
    return FAULTS_OF_A_MESSAGE.includes(code) || !this.#settings.mapping.hasOneAddress;
  }

  async #setAside({ topic, headers, fields, body }: Arrival, { code, message }: HopmqError): Promise<void> {
    const { refused } = this.#settings;
    const note = {
      "hopmq-refused": `${code}: ${message}`.slice(0, MAX_REASON_LENGTH),
      "hopmq-refused-topic": topic.slice(0, MAX_REASON_LENGTH),
    };
    await this.#mq
      .send(refused, body, { ...fields, ttl: undefined, headers: { ...headers, ...note } })
      .catch((error: unknown) => {
        if (!FAULTS_OF_A_MESSAGE.includes(toHopmqError(error).code)) throw error;
        // It may be the headers that the node will not take.
        return this.#mq.send(refused, body, { headers: note });
      });
    this.counts.refused++;
    this.#context.log.error({ code }, `A message was put in the queue ${refused}: ${message}`);
  }

  /** Tries the oldest message again and again, and then lets the others follow. */
  async #holdUp(): Promise<void> {
    const { stop } = this.#context;
    this.#isHeldUp = true;
    for (let failures = 0; ; failures++) {
      await backOff(failures, stop);
      await this.#changes.until(() => this.#sending === 0);
      if (stop.aborted) return;
      const [oldest] = this.#entries;
      if (!oldest || (await this.#send(oldest))) break;
    }
    this.#isHeldUp = false;
    for (const entry of this.#entries.filter(({ state }) => state === "waiting")) void this.#send(entry);
  }

  #acknowledgeStored(): void {
    for (let oldest = this.#entries[0]; oldest?.state === "stored"; oldest = this.#entries[0]) {
      this.#entries.shift();
      this.#bytes -= oldest.arrival.body.length;
      oldest.acknowledge();
    }
    this.#changes.notify();
  }
}
