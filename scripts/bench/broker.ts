import type { Server } from "./server.js";
import type { Send } from "./traffic.js";

export type Rival = "NATS" | "RabbitMQ";

export type BrokerServer = Pick<Server, "name" | "cpuMs" | "memoryBytes" | "start" | "stop">;

/** Servers in a row, each of which stores before it forwards, with a client at each end. */
export interface Row {
  readonly servers: readonly BrokerServer[];
  /** Sends at the first server, to the last. */
  readonly send: Send;
  /** The same through one more client, with a connection of its own. */
  readonly addSender: () => Promise<Send>;
}

export interface Chain extends Row {
  readonly servers: readonly [first: BrokerServer, middle: BrokerServer, last: BrokerServer];
}

/** It is given each body that the last server delivers, which is then acknowledged. */
export type Arrived = (body: Uint8Array) => void;

export interface Broker {
  readonly name: "hopmq" | Rival;
  /** The share of a round's messages that a much slower broker is given, so that its rounds take about as long. */
  readonly roundShare?: number;
  startChain(arrived: Arrived): Promise<Chain>;
  startAlone(arrived: Arrived): Promise<Row>;
}
