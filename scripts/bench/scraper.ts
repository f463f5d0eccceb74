import { once } from "node:events";
import { connect } from "node:net";
import type { Socket } from "node:net";

/**
 * Reads a node's metrics as Prometheus does, on a connection that it keeps. It speaks HTTP by hand, because `fetch`
 * costs as much as the node's answer, and would run on the thread that sends and receives what is being timed.
 */
export class Scraper {
  readonly #port: number;
  #socket: Socket | undefined;

  constructor(port: number) {
    this.#port = port;
  }

  async scrape(): Promise<void> {
    if (!this.#socket?.writable) this.#socket = connect(this.#port, "127.0.0.1").setEncoding("latin1");
    this.#socket.write(`GET /metrics HTTP/1.1\r\nHost: 127.0.0.1:${this.#port}\r\n\r\n`);
    let response = "";
    while (!isWhole(response)) {
      await once(this.#socket, "readable");
      const text: string | null = this.#socket.read();
      if (text === null) throw new Error("The node hung up on a scrape.");
      response += text;
    }
    if (!response.includes("hopmq_")) throw new Error(`/metrics answered ${response.split("\r\n")[0]}.`);
  }

  close(): void {
    this.#socket?.destroy();
  }
}

function isWhole(response: string): boolean {
  const [head, length] = /^.*?content-length: (\d+).*?\r\n\r\n/is.exec(response) ?? [];
  return head !== undefined && response.length >= head.length + Number(length);
}
