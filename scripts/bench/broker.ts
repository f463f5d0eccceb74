import type { Server } from "./server.js";
import type { Send } from "./traffic.js";

/** Three servers in a row, each of which stores before it forwards, with a client at each end. */
export interface Chain {
  readonly servers: readonly [first: Server, middle: Server, last: Server];
  /** Sends at the first server, to the last. */
  readonly send: Send;
}

export interface Broker {
  readonly name: "hopmq" | "NATS";
  /** `arrived` is given each body that the last server delivers, which is then acknowledged. */
  startChain(arrived: (body: Uint8Array) => void): Promise<Chain>;
}
